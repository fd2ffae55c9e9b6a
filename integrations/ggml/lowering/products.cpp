// The products.
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

// Every kernel sums in f32 and takes activations of any size, which satisfies all flags but one.
void checkPrecision(Node product) {
  precisionAt(product, kSumPrecision);
  const bool isExact = product.sources[0]->type == "f32" && product.sources[1]->type == "f32";
  if (precisionAt(product, kActivationPrecision) == Precision::F32 && !isExact)
    throw Inexpressible("GGML_PREC_F32 forbids rounding the activations, which only f32 × f32 avoids");
}

Request mulMat(Node node) {
  checkPrecision(node);
  // The one hint says that the weights are a Hadamard matrix, which they then hold.
  constexpr int32_t kHadamard = 1;
  if (const int32_t hint = node.parameters[kProductHint]; hint != 0 && hint != kHadamard)
    throw Inexpressible("Tenon does not know the hint " + std::to_string(hint));
  return withFlatBatch({"mul_mat", {input(node, 0, Role::Stable), input(node, 1), output(node)}});
}

Request mulMatId(Node node) {
  checkPrecision(node);
  return {"mul_mat_id", {input(node, 0, Role::Stable), input(node, 1), input(node, 2), output(node)}};
}

}  // namespace

Request withFlatBatch(Request product) {
  const std::vector<int64_t>& weights = product.operands.front().shape;
  const auto x = product.operands.end() - 2;
  const std::optional<Operand> flatX = x[0].matrix();
  const std::optional<Operand> flatY = x[1].matrix();
  if (weights[0] == 1 && weights[1] == 1 && flatX && flatY) {
    x[0] = *flatX;
    x[1] = *flatY;
  }
  return product;
}

Lowerings productLowerings() {
  return {{"MUL_MAT", {{{0, 1}, {kSumPrecision, kProductHint, kActivationPrecision}}, mulMat}},
          {"MUL_MAT_ID", {{{0, 1, 2}, {kSumPrecision, kActivationPrecision}}, mulMatId}}};
}

}  // namespace tenon::ggml
