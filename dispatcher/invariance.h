// Batch invariance: one route serves all small batches, so a token's bits do not depend on its batch.
#pragma once

#include "dispatcher/routes.h"

namespace tenon {

// The greatest T of a small batch.
inline constexpr int kInvariantTokens = 16;

// The routes marked `invariant` up to that T, and the others beyond it. If none is marked, a small batch is routed as
// one of that T would be.
RouteTable batchInvariant(RouteTable table);

// The part of that which the table's own proof leaves open: the marked routes, for what is admitted up to that T.
RouteTable invariantPart(RouteTable table);

}  // namespace tenon
