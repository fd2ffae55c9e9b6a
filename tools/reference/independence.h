// Finds the loops of a reference whose rounds can run at once.
#pragma once

#include "dialect/dialect.h"

namespace tenon::reference {

// Whether no round can tell in which order they run. Each array that the loop writes must be its own, or have the
// loop's variable on one axis wherever the loop uses it.
bool hasIndependentRounds(mlir::scf::ForOp loop);

}  // namespace tenon::reference
