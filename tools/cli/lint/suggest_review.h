// Judges a loosening by what no proof of safety sees: the values of newly admitted shapes, and the routes.
#pragma once

#include "dispatcher/routes.h"
#include "prover/suggest/suggest.h"

namespace tenon::cli {

// For the op of one route file. Values are checked in the simulator, and only if the op has a reference.
Review reviewLoosening(const RouteTable& table, const Draft& before, const Draft& after,
                       const std::set<std::string>& kernels);

}  // namespace tenon::cli
