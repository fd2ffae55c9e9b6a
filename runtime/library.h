// The files of motifs/ and kernels/, embedded at build time.
#pragma once

#include "contracts/sources.h"

namespace tenon {

std::span<const EmbeddedFile> builtinLibrary();

}  // namespace tenon
