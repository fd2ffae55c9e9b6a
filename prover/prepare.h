// Rewrites an inlined kernel into an equivalent one of which more can be proved.
#pragma once

#include "dialect/dialect.h"

namespace tenon::prover {

// Unrolls short loops that carry an `int`, moves tests and bit fields of element integers into `int`, and gives equal
// values one name, the loads of read-only operands among them.
void prepare(mlir::func::FuncOp kernel);

}  // namespace tenon::prover
