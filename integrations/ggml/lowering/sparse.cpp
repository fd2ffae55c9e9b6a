// The nodes of DeepSeek's sparse attention and of its residual streams.
#include "integrations/ggml/lowering/axes.h"
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

// With a batch of two axes, of which ggml uses one.
Requests lightningIndexer(Node node) {
  const Operand q = input(node, 0).withAxis(1);
  const Operand k = input(node, 1).withoutAxis(2).withAxis(1);
  return inTurns({"index_scores", {q, k, input(node, 2), input(node, 3), output(node)}}, 3);
}

Requests topKMask(Node node) {
  const Operand y = output(node);
  const auto orNone = [&](int index, const char* format) {
    return node.sources[index] != nullptr ? input(node, index) : Operand(format, {y.shape[0], y.shape[1], 0, 0});
  };
  const Operand blocks = node.sources[3] != nullptr ? input(node, 3).inner(2) : Operand("i32", {0, 0});
  return {{"keep_chosen",
           {input(node, 0).repeatedAs(y, 3), input(node, 1), orNone(2, "f32"), blocks, orNone(4, "i32"), y}}};
}

// Of a token's numbers, the mixing is the last 16. It has the third of the factors.
Request mixing(Node node) {
  constexpr int64_t kBefore = 8;
  constexpr int64_t kEntries = 16;
  if (node.sources[0]->extents[0] != kBefore + kEntries || node.sources[2]->extents[0] != kBefore + kEntries ||
      node.sources[1]->extents[0] < 3)
    throw Inexpressible("it does not have four streams");
  return {"sinkhorn",
          {input(node, 0).inner(2).slice(1, kBefore, kEntries), input(node, 1).inner(1).slice(0, 2, 1),
           input(node, 2).inner(1).slice(0, kBefore, kEntries), Operand::ofFloat(node.number(0)),
           Operand::ofInt(node.parameters[1]), output(node).inner(3)}};
}

Request joinStreams(Node node) {
  const bool isGated = node.parameters[1] != 0;
  const Operand weights = isGated ? input(node, 1).inner(3) : input(node, 1).inner(2).withAxis(2, 1, 1);
  return {"join_streams",
          {input(node, 0).inner(3), weights, Operand::ofInt(isGated ? 1 : 0), Operand::ofFloat(node.number(0)),
           output(node).inner(2)}};
}

Request spreadStreams(Node node) {
  const Operand y = output(node).inner(3);
  const Operand mixing =
      node.sources[3] != nullptr ? input(node, 3).inner(3) : Operand("f32", {y.shape[0], 0, y.shape[1]});
  return {"spread_streams", {input(node, 0).inner(2), input(node, 1).inner(3), input(node, 2).inner(2), mixing, y}};
}

}  // namespace

Lowerings sparseLowerings() {
  return {{"DSV4_HC_COMB", {{{0, 1, 2}, {0, 1}}, mixing}},
          {"DSV4_HC_POST", {{{0, 1, 2, 3}}, spreadStreams}},
          {"DSV4_HC_PRE", {{{0, 1}, {0, 1}}, joinStreams}},
          {"LIGHTNING_INDEXER", {{{0, 1, 2, 3}}, lightningIndexer}},
          {"TOP_K_MASK", {{{0, 1, 2, 3, 4}}, topKMask}}};
}

}  // namespace tenon::ggml
