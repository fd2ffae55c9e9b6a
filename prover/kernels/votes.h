// Counts of a ballot's bits, as the scans that they are.
#pragma once

#include "dialect/dialect.h"

namespace tenon::prover {

// Replaces the count of all votes, and those of the lanes below a lane or up to it.
void countVotesByScans(mlir::func::FuncOp kernel);

}  // namespace tenon::prover
