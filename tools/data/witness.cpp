// FNV-1a 64.
#include "tools/data/witness.h"

#include <llvm/ADT/StringExtras.h>

namespace tenon {

std::string witnessOf(std::span<const HostTensor> tensors) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const HostTensor& tensor : tensors) {
    for (const std::byte byte : tensor.bytes) hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001b3;
  }
  return llvm::utohexstr(hash, /*LowerCase=*/true, /*Width=*/16);
}

}  // namespace tenon
