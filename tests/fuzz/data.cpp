// Fuzzes the GGUF and `.npy` readers, and the decoding of what they accept.
#include <cstdlib>

#include "tools/data/gguf.h"
#include "tools/data/npy.h"

namespace tenon {
namespace {

// An Error is the right answer to bad input. Anything else that goes wrong is a finding.
template <class Step>
void attempt(Step step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.diagnostic().message.empty()) std::abort();
  }
}

void decode(const HostTensor& tensor) {
  if (std::ssize(tensor.bytes) != byteSize(*tensor.format, tensor.shape)) std::abort();
  if (std::ssize(decodeTensor(tensor)) != valueCount(tensor.shape)) std::abort();
}

void readData(std::span<const std::byte> bytes) {
  attempt([&] { decode(parseNpy(bytes)); });
  attempt([&] {
    const GgufFile file(bytes, "fuzzed.gguf");
    for (const GgufTensor& tensor : file.tensors()) attempt([&] { decode(file.tensor(tensor.name)); });
    file.tensor("no such tensor");
  });
}

}  // namespace
}  // namespace tenon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenon::readData(std::as_bytes(std::span(data, size)));
  return 0;
}
