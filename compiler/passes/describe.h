// Reads off an inlined kernel what the dispatcher must check before it launches it.
#pragma once

#include "contracts/contract.h"
#include "dialect/dialect.h"

namespace tenon {

// Throws the type errors that show only once the motifs are inlined, such as a shared array whose size is no constant.
KernelContract describeKernel(mlir::func::FuncOp kernel);

}  // namespace tenon
