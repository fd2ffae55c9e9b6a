// Reads `--in`.
#include "tools/cli/request/inputs.h"

#include <llvm/ADT/StringRef.h>

#include "tools/data/model.h"

namespace tenon::cli {

HostTensor readInput(const std::string& source, RawPairs raw) {
  const llvm::StringRef text = source;
  if (text.ends_with_insensitive(".npy")) return readNpy(source, raw);
  const size_t marked = text.rfind_insensitive(".gguf:");
  if (marked == llvm::StringRef::npos) {
    if (text.ends_with_insensitive(".npz")) return readNpz(source, std::nullopt, raw);
    if (const size_t end = text.rfind_insensitive(".npz:"); end != llvm::StringRef::npos)
      return readNpz(source.substr(0, end + 4), source.substr(end + 5), raw);
  }
  const size_t colon = marked != llvm::StringRef::npos ? marked + 5 : text.rfind(':');
  if (colon != llvm::StringRef::npos) return readModelTensor(source.substr(0, colon), source.substr(colon + 1));
  if (!text.ends_with_insensitive(".gguf")) return readNpy(source, raw);
  const GgufFile file(source);
  if (file.tensors().size() == 1) return file.tensor(file.tensors().front().name);
  if (file.tensors().empty()) failUsage(source, " has no tensors");
  failUsage(source, " has ", file.tensors().size(), " tensors; name one after a colon, such as ",
            quote(file.tensors().front().name));
}

HostTensor convertInput(const std::string& name, const HostTensor& tensor, const Format& format) {
  if (tensor.format == &format) return tensor;
  HostTensor result = convert(tensor, format);
  if (format.element && !isFloat(*format.element) && decodeTensor(result) != decodeTensor(tensor)) {
    failUsage("the file of ", name, " has values that ", format.name, " cannot hold");
  }
  return result;
}

}  // namespace tenon::cli
