// A compiler that reads contracts off slices, which is far quicker where thousands are wanted and none is compiled.
#pragma once

#include "compiler/compiler.h"
#include "prover/kernels/fingerprint.h"

namespace tenon {

// `fingerprints` are those of the program. Each catalog serves one thread.
std::unique_ptr<Catalog> makeSlicedCatalog(const Program& program, Fingerprints fingerprints);

}  // namespace tenon
