// The ops that the prover understands. A new one must be taught to `KernelModel` before it is listed here.
#pragma once

#include "dialect/dialect.h"

namespace tenon::prover {

// Throws `unproved` at an op that has an effect or a region, unless the model knows what it does.
void expectModelled(mlir::Operation& op);

// Whether all threads that give the op the same operands get the same results.
bool isFunctionOfOperands(mlir::Operation& op);

}  // namespace tenon::prover
