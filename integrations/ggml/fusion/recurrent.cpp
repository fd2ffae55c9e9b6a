// Recurrent layers that write their states straight to the cache.
#include <algorithm>

#include "integrations/ggml/fusion/patterns.h"

namespace tenon::ggml {
namespace {

// How far after a layer its outputs are looked for.
constexpr size_t kNearby = 8;

// Whether the view has the last columns of the node.
bool isTailOf(Node view, Node node) {
  return view.base == &node && view.strides == node.strides &&
         view.offset == (node.extents[0] - view.extents[0]) * node.strides[0] &&
         std::equal(view.extents.begin() + 1, view.extents.end(), node.extents.begin() + 1);
}

}  // namespace

Match convolutionWithPast(Run& run) {
  const Tensor* samples = run.take("CONCAT", [](Node node) { return node.parameters[0] == 0; });
  const Tensor* sums =
      samples != nullptr ? run.take("SSM_CONV", [&](Node node) { return node.sources[0] == samples; }) : nullptr;
  if (sums == nullptr) return std::nullopt;
  const Tensor* biased =
      run.take("ADD", [&](Node node) { return node.sources[0] == sums && isVector(node.sources[1], node.extents[0]); });
  const Tensor* result = biased != nullptr ? biased : sums;
  const Tensor* activated = run.take("SILU", [&](Node node) { return node.sources[0] == result; });
  const Operand past = input(*samples, 0).inner(3);

  // A cache has each sequence's past in a row. Where that is more than one copy, or none, the samples are needed.
  const Tensor* kept = run.take(
      "CPY", [&](Node node) { return isTailOf(*node.sources[0], *samples) && node.extents[1] == past.shape[0]; });
  const Operand next = kept != nullptr ? output(*kept).inner(2).split(1, past.shape[1])
                                       : Operand("f32", {past.shape[0], past.shape[1], 0});
  return Request{"short_conv",
                 {past, input(*samples, 1).inner(3).swapped(1, 2), input(*sums, 1).inner(2),
                  biased != nullptr ? input(*biased, 1) : noFloats(),
                  Operand::ofInt(activated != nullptr ? formulaOf(*activated).function : 0),
                  output(activated != nullptr ? *activated : *result).inner(3), next}};
}

// The node must have just two views: the states that are copied, and one of its outputs.
Match deltaRuleIntoCache(Run& run) {
  const Tensor* layer = run.take("GATED_DELTA_NET");
  const Tensor* kept = layer != nullptr ? run.take("CPY") : nullptr;
  if (kept == nullptr || layer->uses != 2 || layer->isOutput) return std::nullopt;
  Request request = deltaRule(*layer);
  Operand& states = request.operands.back();
  const auto isDirectView = [&](const Tensor* view) {
    return view != nullptr && view->sources[0] == layer && view->base == layer;
  };
  const auto readsOutputs = [&](const Tensor* node) {
    return std::ranges::any_of(node->sources, [&](const Tensor* view) {
      return isDirectView(view) && view->offset + view->spanBytes() <= states.offset;
    });
  };
  Node copied = *kept->sources[0];
  if (!isDirectView(&copied) || copied.uses != 1 || !copied.isDense() || copied.offset != states.offset ||
      copied.denseBytes() != states.spanBytes() ||
      std::ranges::none_of(run.rest().first(std::min(kNearby, run.rest().size())), readsOutputs))
    return std::nullopt;
  const Operand cache = output(*kept).inner(3);
  if (cache.shape[0] != states.shape[0] || cache.shape[1] != states.shape[1]) return std::nullopt;
  states = cache.split(2, states.shape[2]).split(3, states.shape[3]);
  return request;
}

}  // namespace tenon::ggml
