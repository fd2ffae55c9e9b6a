// Attention without flash attention, and all that prepares the heads for either form.
#include "integrations/ggml/lowering/attention.h"

#include "integrations/ggml/fusion/patterns.h"

namespace tenon::ggml {
namespace {

// What happens to the heads of q or of k after their product.
struct Heads {
  Operand given;
  Operand biases;
  Operand weights = noFloats();
  float epsilon = 0;
  float factor = 1;
  const Tensor* rope = nullptr;
  const Tensor* result = nullptr;
};

bool addsRow(Node node) {
  return node.isDense() && node.sources[0]->isDense() && isVector(node.sources[1], node.extents[0]);
}

// As [T, heads, D], with its biases as [heads, D].
Heads startHeads(const Operand& given, const Tensor* biased) {
  if (biased == nullptr) return {given, {"f32", {0, given.shape[2]}}};
  if (biased->extents[0] != given.shape[1] * given.shape[2]) throw Inexpressible("the biases are not those of a token");
  return {input(*biased, 0).denseAs(given.shape),
          input(*biased, 1, Role::Stable).denseAs({given.shape[1], given.shape[2]})};
}

// Leaves the run as it was if there are none.
std::optional<Heads> takeHeads(Run& whole) {
  Run run = whole;
  const Tensor* biased = run.take("ADD", addsRow);
  const bool hasNorm = !run.rest().empty() && run.rest().front()->op == "RMS_NORM";
  const std::optional<WeightedNorm> norm = takeWeightedNorm(run);
  const Tensor* rope = run.take("ROPE", [&](Node node) { return norm ? node.sources[0] == &norm->result : !hasNorm; });
  if (rope == nullptr || rope->parameters[15] != 0) return std::nullopt;
  const Tensor* given = (norm ? norm->norm : *rope).sources[0];
  if (biased != nullptr && !isAllOf(given, *biased)) return std::nullopt;
  Heads heads = startHeads(Operand(*given).inner(3), biased);
  if (norm) {
    heads.weights = norm->weights;
    heads.epsilon = norm->norm.number(0);
  }
  const Tensor* scaled = run.take("SCALE", [&](Node node) { return node.sources[0] == rope && node.number(1) == 0; });
  if (scaled != nullptr) heads.factor = scaled->number(0);
  heads.rope = rope;
  heads.result = scaled != nullptr ? scaled : rope;
  whole = run;
  return heads;
}

// `attention` takes the others too, but without the tensor cores, so the products alone are faster.
bool suitsTiles(Node cache, int64_t head) {
  return cache.type == "f16" && head <= 256 && cache.extents[0] % 8 == 0 && cache.extents[1] % 2 == 0;
}

}  // namespace

// The biases of v may be added before or after all that is done to k.
Match headsIntoCaches(Run& run) {
  const std::optional<Heads> q = takeHeads(run);
  if (!q) return std::nullopt;
  std::optional<Heads> k = takeHeads(run);
  const Tensor* biased = run.take("ADD", addsRow);
  if (!k) k = takeHeads(run);
  const Tensor* keys = k ? run.take("SET_ROWS", *k->result) : nullptr;
  const Tensor* values = keys != nullptr ? run.take("SET_ROWS") : nullptr;
  if (!k || values == nullptr || (biased != nullptr && !isAllOf(values->sources[0], *biased))) return std::nullopt;
  const bool turnsAlike = q->rope->parameters == k->rope->parameters && q->rope->sources[1] == k->rope->sources[1] &&
                          q->rope->sources[2] == k->rope->sources[2];
  if (!turnsAlike || k->factor != 1 ||
      (q->epsilon != k->epsilon && q->weights.tensor != nullptr && k->weights.tensor != nullptr))
    return std::nullopt;

  const int64_t groups = k->given.shape[1];
  const Heads v = startHeads(input(*values, 0).inner(2).split(1, groups), biased);
  const Rotation by(*q->rope);
  const auto cacheOf = [&](Node node) { return Operand(node, Role::Updated).inner(2).split(1, groups); };
  return Request{"rope_and_store",
                 {q->given,
                  k->given,
                  v.given,
                  q->biases,
                  k->biases,
                  v.biases,
                  q->weights,
                  k->weights,
                  Operand::ofFloat(q->weights.tensor != nullptr ? q->epsilon : k->epsilon),
                  Operand::ofFloat(q->factor),
                  by.positions,
                  by.frequencies,
                  by.divisors,
                  by.mode,
                  by.magnitude,
                  by.axes,
                  by.morePositions,
                  input(*keys, 1).inner(1),
                  input(*values, 1).inner(1),
                  output(*q->result).inner(3),
                  cacheOf(*keys),
                  cacheOf(*values)}};
}

// The last node copies the heads of each token next to each other.
Match unflashedAttention(Run& run) {
  const Tensor* logits = run.take("MUL_MAT", mayRoundToF16);
  const Tensor* weights = logits != nullptr ? run.take("SOFT_MAX") : nullptr;
  const Tensor* heads = weights != nullptr ? run.take("MUL_MAT", mayRoundToF16) : nullptr;
  const Tensor* result = heads != nullptr ? run.take("CONT") : nullptr;
  if (result == nullptr || weights->sources[0] != logits || heads->sources[1] != weights) return std::nullopt;
  if (weights->sources[1] == nullptr || weights->sources[2] != nullptr || weights->parameters[1] != 0)
    return std::nullopt;
  if (!suitsTiles(*logits->sources[0], logits->sources[0]->extents[0]) ||
      !suitsTiles(*heads->sources[0], heads->extents[0]))
    return std::nullopt;
  const Operand copied = input(*result, 0);
  const Operand byToken = Operand(*heads).swapped(1, 2);
  if (copied.tensor->base != heads || copied.offset != 0 || copied.shape != byToken.shape ||
      copied.strides != byToken.strides)
    return std::nullopt;
  return attentionRequest({input(*logits, 1), input(*logits, 0), input(*heads, 0), input(*weights, 1),
                           output(*result).denseAs(byToken.shape)},
                          weights->number(0), /*isTransposed=*/true);
}

}  // namespace tenon::ggml
