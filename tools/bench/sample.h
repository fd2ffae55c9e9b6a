// Lets a large product be checked in milliseconds: its weights repeat a few rows, and a few outputs are compared.
#pragma once

#include "tools/data/placed.h"

namespace tenon {

using Indices = std::vector<int64_t>;

// A prime, so that no tile of rows looks like its neighbour.
inline constexpr int64_t kDistinctRows = 37;
inline constexpr int64_t kDistinctExperts = 11;
inline constexpr int64_t kSampledTokens = 16;

// For each of `n` rows, the distinct row that it repeats.
Indices repeatRows(int64_t n);
// One row for each distinct row, in their order, spread from the first of `n` rows to the last.
Indices sampleRows(int64_t n);
// Spread from the first of `t` tokens to the last.
Indices sampleTokens(int64_t t);

// The values at these indices of each axis; null stands for a whole axis. The format must be an element type.
HostTensor takeSample(const PlacedTensor& tensor, std::span<const Indices* const> axes);

// Whether a value is still poison. That shows only in floats of 16 or 32 bits.
bool hasUnwritten(const PlacedTensor& tensor);

}  // namespace tenon
