// A digest is the start of a BLAKE3 hash.
#include "prover/smt/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace tenon {

Digest Hasher::finish() const { return llvm::BLAKE3::hash<sizeof(Digest)>(llvm::arrayRefFromStringRef(bytes_)); }

}  // namespace tenon
