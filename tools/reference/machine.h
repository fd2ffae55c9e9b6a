// Runs a reference on all cores.
#pragma once

#include <functional>

#include "tools/reference/array.h"
#include "tools/reference/routine.h"

namespace tenon::reference {

struct Inputs {
  // By the name of a dimension or a scalar, or by the spelling of a variable.
  std::function<int64_t(const Routine::Argument& argument)> argument;
  // The array must outlive the run.
  std::function<Array&(const HostCall& operand, const Shape& extents)> operand;
};

// Gives the first fault, in the order of the source. What `print` says goes to standard error.
std::optional<Diagnostic> run(const Routine& routine, const Inputs& inputs);

}  // namespace tenon::reference
