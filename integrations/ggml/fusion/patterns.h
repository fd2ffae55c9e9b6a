// Runs of nodes that one request can do, and what it takes to recognize them.
#pragma once

#include <span>

#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {

// The nodes from some place on, of which a pattern takes one after another.
class Run {
 public:
  explicit Run(std::span<const Tensor* const> nodes) : nodes_(nodes) {}

  // The next node if it has that op and passes the test, and else null. Throws Inexpressible if it is not understood.
  const Tensor* take(std::string_view op, const std::function<bool(Node)>& test = {});
  // Likewise, if its first source is all of `earlier`.
  const Tensor* take(std::string_view op, Node earlier);

  std::span<const Tensor* const> rest() const { return nodes_.subspan(count_); }
  size_t count() const { return count_; }

 private:
  std::span<const Tensor* const> nodes_;
  size_t count_ = 0;
};

// Whether it is the node, or the same values in their order under another shape.
bool isAllOf(const Tensor* view, Node node);
// The source of an ADD or a MUL that is not `earlier` itself; null unless the other is, and has the result's shape.
const Tensor* otherThan(Node earlier, Node operation);
// Whether it is one contiguous row of f32, of that length.
bool isVector(const Tensor* tensor, int64_t length);

// Each gives none, or throws Inexpressible, if the run is not its pattern.
using Match = std::optional<Request>;

Match unflashedAttention(Run& run);
Match headsIntoCaches(Run& run);

Match normedGates(Run& run);
Match normedProducts(Run& run);

Match gatedProducts(Run& run);
Match gatedValues(Run& run);

Match twoNorms(Run& run);
Match residualNorm(Run& run);
Match gatedNorm(Run& run);
Match weightedNorm(Run& run);
Match scaledNorm(Run& run);
Match centredNorm(Run& run);

Match wholeExperts(Run& run);
Match router(Run& run);
Match biasedGates(Run& run);
Match slotSum(Run& run);

Match convolutionWithPast(Run& run);
Match deltaRuleIntoCache(Run& run);

// An RMS_NORM and the MUL by its weights.
struct WeightedNorm {
  Node norm;
  Node result;
  Operand weights;
};
std::optional<WeightedNorm> takeWeightedNorm(Run& run);

// A product's flags may ask for more precision than the fused kernels have.
bool mayRoundToF16(Node product);

}  // namespace tenon::ggml
