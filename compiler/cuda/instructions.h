// The instructions that CUDA has as functions: one call gives each register of the result.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/cuda/registers.h"
#include "dialect/dialect.h"

namespace tenon::cuda {

struct Called {
  std::string_view noun;  // for a result that has no name in the source
  Registers result;
};

// An address stands in `operands` for each view with its index. Throws `Error` for an instruction that it does not
// know.
Called callOf(ir::Instruction op, const std::vector<Registers>& operands);

}  // namespace tenon::cuda
