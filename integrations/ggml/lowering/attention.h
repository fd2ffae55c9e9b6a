// Says ggml's attention in the terms of Tenon's.
#pragma once

#include "integrations/ggml/request.h"

namespace tenon::ggml {

// As ggml has them: the tokens are inside the heads in q, and outside them in y.
struct AttentionOperands {
  Operand q, k, v, mask, y;
};

// These throw Inexpressible.
Request attentionRequest(const AttentionOperands& operands, float factor, bool isTransposed);
std::vector<Request> flashAttention(const Tensor& node);

}  // namespace tenon::ggml
