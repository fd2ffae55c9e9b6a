// The lowerings of each family of nodes, and the parts of them that fusions share.
#pragma once

#include <functional>
#include <map>

#include "integrations/ggml/lowering/understood.h"

namespace tenon::ggml {

using Role = Operand::Role;
using Node = const Tensor&;

struct Lowering {
  Lowering(Understood understood, Requests (*lower)(Node)) : understood(std::move(understood)), lower(lower) {}
  Lowering(Understood understood, Request (*lower)(Node))
      : understood(std::move(understood)), lower([lower](Node node) { return Requests{lower(node)}; }) {}

  Understood understood;
  std::function<Requests(Node)> lower;
};
using Lowerings = std::map<std::string_view, Lowering>;

Lowerings formulaLowerings();
Lowerings moveLowerings();
Lowerings productLowerings();
Lowerings recurrentLowerings();
Lowerings rowLowerings();
Lowerings sparseLowerings();

inline Operand input(Node node, int index, Role role = Role::Input) { return {*node.sources.at(index), role}; }
inline Operand output(Node node) { return {node, Role::Output}; }
inline Operand noFloats() { return {"f32", {0}}; }

// The operands of `unary` and `binary` that say what they compute.
struct Formula {
  int64_t function = 0;
  int64_t operation = 0;
  std::array<float, 4> coefficients = {};

  void appendCoefficients(Request& request) const;
};
bool isUnary(Node node);
bool isGatedUnit(Node node);
// Of such a node, or of an operation on two values. A function's operation is the product.
Formula formulaOf(Node node);
// b repeats over the others.
Requests combine(const Formula& formula, const Operand& a, const Operand& b, const Operand& y);

// Any two views of one shape, unless `from` repeats.
Requests copyRequests(const Operand& from, const Operand& to);

// If the last two operands are x and y of a product with one matrix, their batch becomes more tokens where it can.
Request withFlatBatch(Request product);

// What all heads of a ROPE turn by.
struct Rotation {
  explicit Rotation(Node node);

  Operand positions, frequencies, divisors, mode, magnitude, axes, morePositions;
};
Requests rope(Node node);

// Of a GATED_DELTA_NET, with its operand `states` last.
Request deltaRule(Node node);

}  // namespace tenon::ggml
