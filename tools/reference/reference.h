// Finds the check of a built-in op by the op's name.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tools/data/tensor.h"
#include "tools/reference/comparison.h"

namespace tenon {

// An op's inputs and the outputs to be judged, under the op's names for them.
using NamedTensors = std::map<std::string, HostTensor>;
// The name of an operand that is read and written, as it was before the op.
inline std::string nameBefore(const std::string& operand) { return operand + ".before"; }
using Reference = Comparison (*)(const NamedTensors& operands);

// Fails if there is none of that name.
const HostTensor& operand(const NamedTensors& operands, const std::string& name);

// Null if the op has none.
Reference findReference(std::string_view op);

}  // namespace tenon
