// What an `op` says of itself, apart from its reference.
#pragma once

#include <functional>

#include "contracts/predicate.h"
#include "contracts/signature.h"

namespace tenon {

// How the tools make up an input: `draw ids = choices(E)`.
struct DrawRule {
  enum class Kind : uint8_t { Normal, Uniform, Choices, Counts, Offsets, Mask };

  std::string operand;
  Kind kind = Kind::Normal;
  std::vector<Expr> arguments = {};
};

// An input that a call reads from memory once. Of a stack with `ids`, it reads only the matrices that those name.
struct Weights {
  std::string operand;
  std::string ids = {};
};

struct OpDeclaration {
  Signature signature;
  std::vector<Expr> contract = {};
  std::string tokens = {};
  std::vector<Weights> weights = {};
  // The outputs at some indices of such a dimension follow from the inputs at those indices.
  std::vector<std::string> separable = {};
  std::vector<DrawRule> draws = {};
  bool hasReference = false;
};

// None if it reads a name that `known` lacks, or has no value.
std::optional<int64_t> evaluateExtent(const Expr& extent, const PredicateScope& scope, const Values& known);

// The value of a default or of a draw's argument: real arithmetic on literals and on the names that `find` knows.
// None if it reads another name. Throws a type error at anything else.
std::optional<double> evaluateReal(const Expr& expr,
                                   const std::function<std::optional<double>(const std::string&)>& find);

}  // namespace tenon
