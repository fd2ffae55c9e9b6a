// Tries the patterns that can start at a node, the longest first.
#include "integrations/ggml/fusion/fusion.h"

#include "integrations/ggml/fusion/patterns.h"
#include "integrations/ggml/lowering/lowering.h"

namespace tenon::ggml {

const Tensor* Run::take(std::string_view op, const std::function<bool(Node)>& test) {
  if (rest().empty() || rest().front()->op != op || (test && !test(*rest().front()))) return nullptr;
  // Views of such a node would pass for views of what it overwrites. A CLAMP is in place in older versions of ggml.
  if (rest().front()->base != nullptr && op != "CLAMP" && op != "CPY" && op != "SET_ROWS") return nullptr;
  expectUnderstood(*rest().front());
  return nodes_[count_++];
}

const Tensor* Run::take(std::string_view op, Node earlier) {
  return take(op, [&](Node node) { return isAllOf(node.sources[0], earlier); });
}

bool isAllOf(const Tensor* view, Node node) {
  return view == &node || (view != nullptr && &view->root() == &node.root() && view->offset == node.offset &&
                           view->values() == node.values() && view->isDense() && node.isDense());
}

const Tensor* otherThan(Node earlier, Node operation) {
  if (operation.extents != earlier.extents) return nullptr;
  return operation.sources[0] == &earlier   ? operation.sources[1]
         : operation.sources[1] == &earlier ? operation.sources[0]
                                            : nullptr;
}

bool isVector(const Tensor* tensor, int64_t length) {
  return tensor != nullptr && tensor->type == "f32" && tensor->extents == Tensor::Axes{length, 1, 1, 1} &&
         tensor->isDense();
}

std::vector<Fusion> fusionsAt(std::span<const Tensor* const> nodes) {
  std::vector<Fusion> fusions;
  for (const auto pattern : {wholeExperts, headsIntoCaches, normedGates, normedProducts, router, slotSum, twoNorms,
                             convolutionWithPast, unflashedAttention, gatedNorm, gatedProducts, biasedGates,
                             residualNorm, centredNorm, weightedNorm, scaledNorm, deltaRuleIntoCache, gatedValues}) {
    Run run(nodes);
    try {
      if (Match request = pattern(run)) fusions.push_back({run.count(), std::move(*request)});
    } catch (const Inexpressible&) {  // NOLINT(bugprone-empty-catch): the nodes then run one by one
    }
  }
  return fusions;
}

}  // namespace tenon::ggml
