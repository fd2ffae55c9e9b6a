// A compiler that reads contracts off slices, which is far quicker where thousands are wanted and none is compiled.
#pragma once

#include "compiler/compiler.h"

namespace tenon {

std::unique_ptr<Catalog> makeSlicedCatalog(const Program& program);

}  // namespace tenon
