// The residual with its norm, and the products that follow it.
#include "integrations/ggml/fusion/patterns.h"

namespace tenon::ggml {
namespace {

// As `add_rms_norm` has them.
constexpr size_t kNormed = 5;
constexpr std::array<size_t, 4> kRows{0, 1, 4, kNormed};

Operand rowsOf(const Operand& operand) {
  const std::optional<Operand> matrix = operand.matrix();
  if (!matrix) throw Inexpressible("the rows are not evenly spaced");
  return matrix->inner(2);
}

// A request of that op, with the operands of the norm so far.
Match takeNorm(Run& run, const char* op) {
  Match request = run.rest().front()->op == "ADD" ? residualNorm(run) : twoNorms(run);
  if (!request || request->operands[0].shape != request->operands[1].shape) return std::nullopt;
  request->op = op;
  for (const size_t i : kRows) request->operands[i] = rowsOf(request->operands[i]);
  return request;
}

bool multiplies(Node product, Node normed) {
  Node weights = *product.sources[0];
  return mayRoundToF16(product) && weights.op == "NONE" && weights.extents[2] * weights.extents[3] == 1 &&
         isAllOf(product.sources[1], normed) && weights.extents[0] == normed.extents[0];
}

}  // namespace

Match normedGates(Run& run) {
  Match request = takeNorm(run, "norm_swiglu");
  if (!request || run.rest().empty() || run.rest().front()->op != "MUL_MAT" ||
      !multiplies(*run.rest().front(), *request->operands[kNormed].tensor))
    return std::nullopt;
  const Match gated = gatedProducts(run);
  if (!gated) return std::nullopt;
  request->operands.insert(request->operands.end(),
                           {gated->operands[0], gated->operands[1], rowsOf(gated->operands[3])});
  return request;
}

Match normedProducts(Run& run) {
  Match request = takeNorm(run, "norm_mul_mats");
  if (!request) return std::nullopt;
  std::array<const Tensor*, 3> products{};
  for (const Tensor*& each : products)
    each = run.take("MUL_MAT", [&](Node node) { return multiplies(node, *request->operands[kNormed].tensor); });
  if (products[0] == nullptr) return std::nullopt;
  // A lone product of floats is a router, which belongs with its experts. The logits take the place of the norm's
  // inputs, so they would have to be copied there.
  if (products[1] == nullptr && (products[0]->sources[0]->blockValues == 1 || products[0]->isOutput))
    return std::nullopt;

  // Only the last may have a format of its own in one launch.
  const auto typeAt = [&](size_t i) { return products[products[i] != nullptr ? i : 0]->sources[0]->type; };
  if (typeAt(0) != typeAt(1)) std::swap(products[typeAt(1) == typeAt(2) ? 0 : 1], products[2]);
  const Operand none = input(*products[0], 0, Role::Stable).slice(2, 0, 0);
  for (const Tensor* each : products)
    request->operands.push_back(each != nullptr ? input(*each, 0, Role::Stable) : none);
  const int64_t tokens = request->operands[kNormed].shape[0];
  for (const Tensor* each : products)
    request->operands.push_back(each != nullptr ? rowsOf(output(*each)) : Operand("f32", {tokens, 0}));
  return request;
}

}  // namespace tenon::ggml
