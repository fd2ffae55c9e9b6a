// The axis that a caller's tensor may leave out.
#pragma once

#include "contracts/signature.h"

namespace tenon {

// Such a dimension is 1 unless the caller says otherwise.
inline bool isOptionalDimension(std::string_view name) { return name.ends_with("_OR_1"); }

// The axis that a tensor of `rank` axes has left out of this parameter's shape; else a number past its axes.
inline int omittedAxis(const Parameter& parameter, int rank) {
  for (int axis = 0; rank + 1 == std::ssize(parameter.shape) && axis < rank; ++axis) {
    if (parameter.shape[axis].isName() && isOptionalDimension(parameter.shape[axis].text)) return axis;
  }
  return INT32_MAX;
}

}  // namespace tenon
