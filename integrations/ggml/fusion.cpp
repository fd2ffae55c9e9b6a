// The patterns of llama.cpp's layers: the residual and its norm, SwiGLU, and attention without flash attention.
#include "integrations/ggml/fusion.h"

#include <algorithm>

#include "integrations/ggml/attention.h"
#include "integrations/ggml/lowering.h"
#include "integrations/ggml/understood.h"

namespace tenon::ggml {
namespace {

using Nodes = std::span<const Tensor* const>;
using Role = Operand::Role;

// `norm` is an RMS_NORM and the MUL after it.
std::optional<Operand> weightsOf(Nodes norm) {
  const auto& factors = norm[1]->sources;
  if (factors[0] != norm[0] && factors[1] != norm[0]) return std::nullopt;
  return Operand(*factors[factors[0] == norm[0] ? 1 : 0], Role::Stable);
}

std::optional<Request> weightedNorm(Nodes nodes) {
  const std::optional<Operand> weights = weightsOf(nodes);
  if (!weights) return std::nullopt;
  return Request{"rms_norm",
                 {*nodes[0]->sources[0], *weights, Operand::ofFloat(nodes[0]->number(0)), {*nodes[1], Role::Output}}};
}

std::optional<Request> residualNorm(Nodes nodes) {
  const Tensor& total = *nodes[0];
  const std::optional<Operand> weights = weightsOf(nodes.subspan(1));
  if (!weights || nodes[1]->sources[0] != &total) return std::nullopt;
  return Request{"add_rms_norm",
                 {*total.sources[0],
                  *total.sources[1],
                  *weights,
                  Operand::ofFloat(nodes[1]->number(0)),
                  {total, Role::Output},
                  {*nodes[2], Role::Output}}};
}

bool mayRoundToF16(const Tensor& product) {
  const Precision least = precisionAt(product, kActivationPrecision);
  return least == Precision::Any || least >= Precision::F16;
}

std::optional<Request> gatedProducts(Nodes nodes) {
  if (!mayRoundToF16(*nodes[0]) || !mayRoundToF16(*nodes[1])) return std::nullopt;
  const Tensor* gate = nodes[2]->sources[0];
  const Tensor* up = nodes[2]->sources[1];
  if (!std::ranges::is_permutation(nodes.first(2), std::array{gate, up})) return std::nullopt;
  if (gate->sources[1] != up->sources[1]) return std::nullopt;
  return withFlatBatch({"mul_mat_swiglu",
                        {{*gate->sources[0], Role::Stable},
                         {*up->sources[0], Role::Stable},
                         *gate->sources[1],
                         {*nodes[2], Role::Output}}});
}

// The last node copies the heads of each token next to each other.
std::optional<Request> attention(Nodes nodes) {
  const Tensor& logits = *nodes[0];
  const Tensor& weights = *nodes[1];
  const Tensor& heads = *nodes[2];
  if (weights.sources[0] != &logits || heads.sources[1] != &weights) return std::nullopt;
  if (weights.sources[1] == nullptr || !mayRoundToF16(logits) || !mayRoundToF16(heads)) return std::nullopt;
  // `attention` takes the others too, but without the tensor cores, so the products alone are faster.
  const auto suitsTiles = [](const Tensor& cache, int64_t head) {
    return cache.type == "f16" && head <= 256 && cache.extents[0] % 8 == 0 && cache.extents[1] % 2 == 0;
  };
  if (!suitsTiles(*logits.sources[0], logits.sources[0]->extents[0]) ||
      !suitsTiles(*heads.sources[0], heads.extents[0]))
    return std::nullopt;
  const Operand copied = *nodes[3]->sources[0];
  const Operand byToken = Operand(heads).swapped(1, 2);
  if (copied.tensor->base != &heads || copied.offset != 0 || copied.shape != byToken.shape ||
      copied.strides != byToken.strides) {
    return std::nullopt;
  }
  const Operand y = Operand(*nodes[3], Role::Output).denseAs(byToken.shape);
  return attentionRequest({*logits.sources[1], *logits.sources[0], *heads.sources[0], *weights.sources[1], y},
                          weights.number(0), /*isTransposed=*/true);
}

struct Step {
  std::string_view op;
  Understood understood;
};

struct Pattern {
  std::vector<Step> steps;
  std::optional<Request> (*match)(Nodes);
};

}  // namespace

std::vector<Fusion> fusionsAt(Nodes nodes) {
  static const Step kProduct{"MUL_MAT", {{0, 1}, {kSumPrecision, kActivationPrecision}}};
  static const Step kNorm{"RMS_NORM", {{0}, {0}}};
  static const Step kWeights{"MUL", {{0, 1}}};
  static const std::vector<Pattern> kPatterns{
      {{kProduct, {"SOFT_MAX", {{0, 1}, {0}}}, kProduct, {"CONT", {{0}}}}, attention},
      {{kProduct, kProduct, {"SWIGLU", {{0, 1}, {0}}}}, gatedProducts},
      {{{"ADD", {{0, 1}}}, kNorm, kWeights}, residualNorm},
      {{kNorm, kWeights}, weightedNorm}};
  std::vector<Fusion> fusions;
  for (const auto& [steps, match] : kPatterns) {
    const Nodes run = nodes.first(std::min(steps.size(), nodes.size()));
    if (!std::ranges::equal(run, steps, {}, &Tensor::op, &Step::op)) continue;
    try {
      for (size_t i = 0; i < run.size(); ++i) expectOnly(*run[i], steps[i].understood);
      if (std::optional<Request> request = match(run)) fusions.push_back({run.size(), std::move(*request)});
    } catch (const Inexpressible&) {  // NOLINT(bugprone-empty-catch): the nodes then run one by one
    }
  }
  return fusions;
}

}  // namespace tenon::ggml
