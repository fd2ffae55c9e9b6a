// Says in Tenon's terms what a node of ggml does.
#pragma once

#include "integrations/ggml/request.h"

namespace tenon::ggml {

// The node must compute. The requests run in their order, and none reads a result that the node owns.
// Throws Inexpressible.
std::vector<Request> lower(const Tensor& node);

// Any two views of one shape, with up to five axes.
Request copyRequest(const Operand& from, const Operand& to);

// If the last two operands are x and y of a product with one matrix, their batch becomes more tokens where it can.
Request withFlatBatch(Request product);

}  // namespace tenon::ggml
