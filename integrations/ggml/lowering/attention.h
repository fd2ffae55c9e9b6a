// Says ggml's attention in the terms of Tenon's.
#pragma once

#include "integrations/ggml/request.h"

namespace tenon::ggml {

// As ggml has them: the tokens are inside the heads in q, and outside them in y.
struct AttentionOperands {
  Operand q, k, v, mask, y;
};

// ALiBi: the bias with which a lone head has the slope of this one, which is 2 to the minus that.
float ownBias(float maxBias, int64_t head, int64_t heads);

// These throw Inexpressible.
Request attentionRequest(const AttentionOperands& operands, float factor, bool isTransposed);
std::vector<Request> flashAttention(const Tensor& node);

// Lets an attention of several sequences divide the GPU among them, which changes its bits. Other requests stay.
void tellSlices(Request& request);

}  // namespace tenon::ggml
