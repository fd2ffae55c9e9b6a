// The shape of one of a request's tensors, from those of the others.
#pragma once

#include "api/served_op.h"

namespace tenon::api {

std::vector<int64_t> inferShape(const ServedOp& served, const TensorList& tensors, size_t index);

}  // namespace tenon::api
