// Says in Tenon's terms what a node of ggml does.
#pragma once

#include "integrations/ggml/request.h"

namespace tenon::ggml {

// The node must compute. The requests run in their order, and none reads a result that the node owns.
// Throws Inexpressible.
Requests lower(const Tensor& node);

// Throws Inexpressible unless Tenon knows the node's op, and all of its sources and parameters that are set.
void expectUnderstood(const Tensor& node);

}  // namespace tenon::ggml
