// Brings ggml's strides and repeats into the forms that Tenon's ops take.
#pragma once

#include "integrations/ggml/request.h"

namespace tenon::ggml {

using Views = std::vector<Operand>;

// For an op on values that takes three axes and a batch. The last view is the output, and the others have its shape or
// repeat over it. Each result is the views of one request. Only with `hasColumn` may the last input keep a value for a
// whole row.
std::vector<Views> inPatches(const Views& views, bool hasColumn = false);

// ggml repeats that operand over the two batch axes in turn. Those of at least three axes count as having a batch.
Requests inTurns(const Request& request, size_t repeated);

}  // namespace tenon::ggml
