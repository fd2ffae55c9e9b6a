// A route file, as it is written.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contracts/op_declaration.h"
#include "contracts/sources.h"

namespace tenon {

// The version of the format. A file without `version` is of version 1.
inline constexpr int kRouteFormatVersion = 1;
inline constexpr size_t kMaxRoutes = 1024;
inline constexpr size_t kMaxSteps = 16;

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

// The name that a route uses for each of a kernel's parameters and type parameters, where that is not its own. For a
// dimension it is an expression.
using Renaming = std::map<std::string, std::string>;

struct RouteTable;

// One launch of a route, or a call of another op.
struct Step {
  Located kernel;  // or the op's name
  Renaming names = {};
  std::shared_ptr<const RouteTable> callee = {};
};

struct Route {
  Located kernel;
  Condition when;
  Values tuning = {};
  std::vector<Step> steps = {};  // in order, `kernel` among them; empty where that is all
  bool isInherited = false;      // from another route file, where it is judged
  bool isInvariant = false;

  std::vector<Step> listSteps() const { return steps.empty() ? std::vector<Step>{{kernel}} : steps; }
  bool hasCalls() const;
  // `stage + product + sum`
  std::string spelling() const;
};

// `T: [B, W]`: where a kernel's operand has T as the first of several axes, the op's has B and W.
struct Merge {
  Located name = {};  // empty if the op has none
  std::array<std::string, 2> axes = {};

  explicit operator bool() const { return !name.text.empty(); }
  std::string product() const { return axes[0] + " * " + axes[1]; }
};

struct RouteTable {
  Located op;
  std::vector<Located> sources = {};
  std::vector<Condition> admits = {};
  std::vector<Route> routes = {};
  std::vector<Located> operands = {};  // without them, those of the kernel `model`
  Located model = {};                  // of the file's first route of one step; without one, of the first route
  std::vector<Located> batch = {};
  std::vector<Located> broadcast = {};
  std::vector<Route> invariantRoutes = {};  // kept out of `routes`; see invariance.h
  Merge merge = {};
  std::shared_ptr<const OpDeclaration> declaration = {};  // once the sources are read, if they have one
  // Whether the routes must fit it. A user's route file only borrows from an op of the library.
  bool isBound = false;
  bool isCalledInvariantly = false;        // by an invariant route, so it is to be invariant too if it has tokens
  std::optional<Diagnostic> warning = {};  // of this file, or of one that it names

  // The dimension that counts tokens, if the op has it.
  std::string tokens() const { return declaration && !declaration->tokens.empty() ? declaration->tokens : "T"; }
};

// A table that is bound, and states nothing in `admits`, gets the op's types and contract there.
void adopt(RouteTable& table, OpDeclaration declaration, bool isBound);

// Leaves the routes that launch `kernel`. Those whose main kernel it is lose their conditions and tunings.
void keepRoutesTo(RouteTable& table, const std::string& kernel);

// Adds a last route for each sequence of steps, with no condition and with all tunings.
void addEveryTuning(RouteTable& table);

// Throws a syntax error that names the place.
RouteTable readRoutes(Sources& sources, const std::string& path);

}  // namespace tenon
