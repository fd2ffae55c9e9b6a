// The route file that `tenon tune` writes.
#pragma once

#include "dispatcher/routes.h"
#include "tools/bench/crossovers.h"

namespace tenon {

struct TunedRoute {
  Route route;      // only its steps count
  TypeNames types;  // by operand
  TokenRange range;
  std::vector<std::pair<std::string, int64_t>> extents;  // that it was timed at, each with its spelling
};

// The text of a file at `path`: the tuned routes, each for its types, sizes, range of T and architecture, and then
// those of `general`, which was read from `generalPath`. No tuned route hides another, and inherited ones are judged in
// their own file, so none is dead. `callees` are files for the calls of its routes, if they are not to keep their own.
// Fails if the routes were timed on different GPUs.
std::string spellRouteFile(std::span<const TunedRoute> routes, const RouteTable& general,
                           const std::string& generalPath, const std::string& path, int arch,
                           const std::vector<std::string>& callees = {});

}  // namespace tenon
