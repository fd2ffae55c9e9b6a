// A function of one tensor, times another.
#include <algorithm>

#include "integrations/ggml/fusion/patterns.h"

namespace tenon::ggml {

bool mayRoundToF16(Node product) {
  const Precision least = precisionAt(product, kActivationPrecision);
  return product.parameters[kProductHint] == 0 && (least == Precision::Any || least >= Precision::F16);
}

Match gatedProducts(Run& run) {
  const Tensor* first = run.take("MUL_MAT", mayRoundToF16);
  const Tensor* second = first != nullptr ? run.take("MUL_MAT", mayRoundToF16) : nullptr;
  const Tensor* result = second != nullptr ? run.take("SWIGLU") : nullptr;
  if (result == nullptr || result->parameters[1] != 0) return std::nullopt;
  const Tensor* gate = result->sources[0];
  const Tensor* up = result->sources[1];
  if (!std::ranges::is_permutation(std::array{first, second}, std::array{gate, up}) ||
      gate->sources[1] != up->sources[1])
    return std::nullopt;
  return withFlatBatch(
      {"mul_mat_swiglu",
       {input(*gate, 0, Role::Stable), input(*up, 0, Role::Stable), input(*gate, 1), output(*result)}});
}

// A narrower type would round the function's result first.
Match gatedValues(Run& run) {
  const Tensor* gate = run.take(run.rest().front()->op, isUnary);
  const Tensor* result = gate != nullptr && gate->type == "f32" ? run.take("MUL") : nullptr;
  const Tensor* other = result != nullptr ? otherThan(*gate, *result) : nullptr;
  if (other == nullptr) return std::nullopt;
  Requests requests = combine(formulaOf(*gate), input(*gate, 0), *other, output(*result));
  return requests.size() == 1 ? Match(std::move(requests.front())) : std::nullopt;
}

}  // namespace tenon::ggml
