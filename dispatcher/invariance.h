// Batch invariance: the routes marked `invariant` serve all small batches, so a token's bits do not depend on its
// batch.
#pragma once

#include "dispatcher/routes.h"

namespace tenon {

// The greatest T that they serve.
inline constexpr int kInvariantTokens = 16;

// The marked routes up to that T, and the others beyond it. Fails if no route is marked.
RouteTable batchInvariant(RouteTable table);

// The part of that which the table's own proof leaves open: the marked routes, for what is admitted up to that T.
RouteTable invariantPart(RouteTable table);

}  // namespace tenon
