// Reads `--in`.
#include "tools/cli/inputs.h"

#include <llvm/ADT/StringRef.h>

#include "tools/data/gguf.h"
#include "tools/data/npy.h"

namespace tenon::cli {

HostTensor readInput(const std::string& source) {
  const llvm::StringRef text = source;
  if (text.ends_with_insensitive(".npy")) return readNpy(source);
  const size_t marked = text.rfind_insensitive(".gguf:");
  const size_t colon = marked != llvm::StringRef::npos ? marked + 5 : text.rfind(':');
  if (colon != llvm::StringRef::npos) return GgufFile(source.substr(0, colon)).tensor(source.substr(colon + 1));
  if (!text.ends_with_insensitive(".gguf")) return readNpy(source);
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
