// The built-in library: the files of motifs/ and kernels/.
#pragma once

#include "contracts/sources.h"

namespace tenon {

// As they were at build time.
std::span<const EmbeddedFile> embeddedLibrary();

// The embedded ones, or those under the folder that TENON_LIBRARY_DIR names, so that an edit needs no build.
std::span<const EmbeddedFile> builtinLibrary();

}  // namespace tenon
