// The FP64 references of the input projections. docs/projections.md has their operands and their limits.
#pragma once

#include "tools/reference/reference.h"

namespace tenon {

// Each checks every output, and gives the comparison of the one that fares worst.
Comparison checkAttnInputProj(const NamedTensors& operands);
// This also checks every element of the state.
Comparison checkGdnSnapshot(const NamedTensors& operands);
Comparison checkGdnRecord(const NamedTensors& operands);

}  // namespace tenon
