// The rules on which memory an op may touch, and where it may stand. They can be checked only once motifs are inlined.
#pragma once

#include "dialect/dialect.h"

namespace tenon {

// Throws a `type` error at the first op that breaks one.
void checkPlacement(mlir::func::FuncOp kernel);

// Whether it runs a motif alone that needs what only a caller has: shared memory for a parameter, or stable operands.
bool needsCallersMemory(mlir::func::FuncOp kernel);

}  // namespace tenon
