// A route file, as it is written.
#pragma once

#include <string>
#include <vector>

#include "contracts/signature.h"
#include "contracts/sources.h"

namespace tenon {

// The version of the format. A file without `version` is of version 1.
inline constexpr int kRouteFormatVersion = 1;
inline constexpr size_t kMaxRoutes = 1024;

struct Located {
  std::string text;
  Location location;
};

// `E: [f16, bf16]`, by a type parameter or an operand.
struct TypeFilter {
  Located name;
  std::vector<Expr> types;
};

// Some requests: an entry of `admits`, or those that a route is wanted for.
struct Condition {
  Location location;
  std::vector<TypeFilter> types = {};
  std::vector<Expr> predicates = {};
};

struct Route {
  Located kernel;
  Condition when;
  Values tuning = {};
};

struct RouteTable {
  Located op;
  std::vector<Located> sources = {};
  std::vector<Condition> admits = {};
  std::vector<Route> routes = {};
};

// Throws a syntax error that names the place.
RouteTable readRoutes(Sources& sources, const std::string& path);

}  // namespace tenon
