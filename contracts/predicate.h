// Predicates as values: what was written, where, and the formula that it means.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "contracts/expr.h"
#include "contracts/term.h"

namespace tenon {

// These stand in a `where`, but say something about a kernel's data or memory, and are no conditions on the request.
inline constexpr auto kClauses = std::to_array<std::string_view>({"distinct", "sorted", "in_place", "fits_shared"});

// A quantity that a predicate reads.
struct Variable {
  enum class Kind : uint8_t {
    Value,      // a dimension, an `int` parameter, a tuning value or `arch`
    Extent,     // of one axis of the view `name`
    Stride,     // likewise
    Alignment,  // the largest number of bytes that divides the address of each row of the view; 0 without rows
  };

  Kind kind = Kind::Value;
  std::string name;
  int axis = 0;
  Location location = {};

  // `K`, `extent(x, 1)`, `stride(x, 0)`, `alignment(x)`
  std::string spelling() const;
};

struct Predicate {
  std::string text;
  Location location;
  std::vector<Variable> variables;  // the formula's symbols, in order
  Formula formula;
  std::map<std::string, int64_t> constants = {};  // that the text names, such as `W.BLOCK`; only messages need them
};

// `contract name(parameters) = predicates;`
struct NamedContract {
  std::string name;
  Location location;
  std::vector<std::string> parameters;
  std::vector<Expr> predicates;
};

// What the names in a predicate mean, beyond its variables. That may depend on the file in which each is written.
struct PredicateScope {
  std::function<const NamedContract*(const Expr& name)> findContract = [](const Expr&) { return nullptr; };
  // The value of `sizeof(E)`, of `W.member`, or of a name that is a named constant; none for a variable.
  std::function<std::optional<int64_t>(const Expr&)> findConstant = [](const Expr&) { return std::nullopt; };
  // Whether a name is that of a dimension, a parameter or a tuning value, which comes before a built-in one.
  std::function<bool(const Expr& name)> declares = [](const Expr&) { return false; };
};

// How many nodes a contract may have once its named contracts are written out.
inline constexpr int kMaxContractSize = 4096;

// The predicates of a contract. A named contract gives each of its own, at the line that states it.
std::vector<Predicate> resolveContract(std::span<const Expr> contract, const PredicateScope& scope);

// An integer expression, such as an extent, in a predicate's form.
Predicate resolveInteger(const Expr& expr, const PredicateScope& scope);

// The predicates that a call of a named contract stands for, with the call's arguments for its parameters. Every
// name keeps the place where it is written.
std::vector<Expr> substitute(const NamedContract& contract, const Expr& call);

// One boolean expression without named contracts. Its symbols are `variables`, then any others in order of appearance.
Predicate parsePredicate(std::string_view text, std::span<const std::string> variables = {});

}  // namespace tenon
