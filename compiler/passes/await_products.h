// To a source, a product of tiles is done when `dot` returns. On Hopper it runs on beside the code that follows.
#pragma once

#include "dialect/dialect.h"

namespace tenon {

// Puts a `tenon.await_product` for each `tenon.tile_product` before the first op of its block that could tell.
void awaitProducts(mlir::func::FuncOp kernel);

}  // namespace tenon
