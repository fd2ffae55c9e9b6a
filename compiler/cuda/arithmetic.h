// The CUDA expressions of the ops that only compute.
#pragma once

#include <vector>

#include <mlir/IR/Operation.h>

#include "compiler/cuda/registers.h"

namespace tenon::cuda {

// The registers of the op's result. Where that is a vector, an operand's text may appear in it more than once.
// Throws `Error` for an op that has no CUDA form.
Registers compute(mlir::Operation* op, const std::vector<Registers>& operands);

// Whether it is the name of one of CUDA's functions that `compute` may call.
bool isFunctionName(std::string_view name);

}  // namespace tenon::cuda
