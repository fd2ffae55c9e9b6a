// The pure ops that are rare enough to be called through a table.
#pragma once

#include <optional>
#include <string_view>

#include "simulator/program.h"

namespace tenon::simulator {

// The `detail` of the call that computes the op of this name.
std::optional<int32_t> findFunction(std::string_view op);

uint64_t callFunction(const Instruction& instruction, int64_t a, int64_t b);

}  // namespace tenon::simulator
