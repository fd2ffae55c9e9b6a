// Rewrites an inlined kernel into an equivalent one of which more can be proved.
#pragma once

#include "contracts/contract.h"
#include "dialect/dialect.h"

namespace tenon::prover {

// Unrolls short loops that carry an `int`, moves tests and bit fields of element integers into `int`, and gives equal
// values one name, the loads of read-only operands among them.
// Gives the contract of the kernel as it was, which is the dispatcher's: afterwards more values follow from the
// request.
// A longer loop that chooses its carried ints is unrolled only with `unrollsChoices`.
KernelContract prepare(mlir::func::FuncOp kernel, bool unrollsChoices = false);
bool couldUnrollMore(mlir::func::FuncOp kernel);

// Whether that contract has this predicate of a prepared kernel.
bool isDispatched(ir::RequireOp require);

// Whether the array stands for a pipeline's slot. It is a new one in each round of the loops around it, and all its
// writes come before all its reads.
bool isSlot(mlir::Operation* root);

}  // namespace tenon::prover
