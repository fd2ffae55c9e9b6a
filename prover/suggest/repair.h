// Finds the predicates that a contract lacks.
#pragma once

#include "prover/suggest/oracle.h"

namespace tenon {

// A revision in which the function's own contract is stricter, and the function is proved. None if a few `range`,
// `multiple_of` and `aligned` do not get there, or only by leaving next to nothing of a dimension.
std::optional<Revision> repairContract(Oracle& oracle, const Revision& from, size_t function);

}  // namespace tenon
