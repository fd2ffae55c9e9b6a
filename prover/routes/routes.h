// Proves that an op's routes serve every request that it admits, and that each of them serves some.
#pragma once

#include "dispatcher/op.h"
#include "prover/kernels/prover.h"

namespace tenon {

// `route-gap` at each entry of `admits` with a request that takes no route, for any types, strides, alignments and
// architecture; `dead-route` at each route that no admitted request takes; `unproved` where either is undecided.
// A gap's counterexample has the op's name as its kernel. Throws `Error` for a type error in a predicate or a kernel.
std::vector<Finding> proveRoutes(const Op& op);

}  // namespace tenon
