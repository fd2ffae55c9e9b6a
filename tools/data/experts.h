// Test data for the ops on experts: the ids that say where each token goes, and stacks of matrices.
#pragma once

#include "tools/data/tensor.h"

namespace tenon {

// An i32 tensor with a row for each token, as an even-handed router would give it: a row names no expert twice before
// it has named them all. It depends only on the seed, on every machine.
HostTensor chooseExperts(const Shape& shape, int64_t experts, uint64_t seed);

// A stack of that many matrices, which repeats those of a stack that is not empty.
HostTensor repeatExperts(const HostTensor& stack, int64_t experts);

// How many of the experts some id names.
int64_t countChosen(const HostTensor& ids, int64_t experts);

}  // namespace tenon
