// Reads off an inlined kernel what the dispatcher must check before it launches it.
#pragma once

#include "compiler/passes/symbols.h"

namespace tenon {

// Throws the type errors that show only once the motifs are inlined, such as a shared array whose size is no constant.
KernelContract describeKernel(mlir::func::FuncOp kernel);
// Likewise, into the contract that `symbols` was made for.
void describeKernel(mlir::func::FuncOp kernel, Symbols& symbols, KernelContract& contract);

}  // namespace tenon
