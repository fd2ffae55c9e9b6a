// The recurrent layers. ggml's result holds a layer's outputs, and after them its states.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

using Shape = std::vector<int64_t>;

int64_t valuesOf(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Appends y and `states`. The node has room for `room` states of each sequence, of which ggml fills one for each token.
void appendResults(Request& request, Node node, const Shape& outputs, const Shape& state, int64_t room) {
  Shape states{std::min(room, outputs[1]), outputs[0]};
  states.insert(states.end(), state.begin() + 1, state.end());
  if (!node.isDense() || room < 1 || states[0] < 1 ||
      node.values() != valuesOf(outputs) + valuesOf(states) / states[0] * room)
    throw Inexpressible("its result is not laid out as Tenon knows it");
  const Operand all = output(node).denseAs({node.values()});
  request.operands.push_back(all.denseAs(outputs));
  request.operands.push_back(all.slice(0, valuesOf(outputs), 0).denseAs(states));
}

// Before it had snapshots, ggml left their number at 0.
int64_t snapshotsOf(Node node) { return node.parameters[0] == 0 ? 1 : node.parameters[0]; }

Request convolution(Node node) {
  const Operand samples = input(node, 0).inner(3);
  const int64_t sequences = samples.shape[0];
  const int64_t channels = samples.shape[1];
  return {"short_conv",
          {samples,
           {"f32", {sequences, 0, channels}},
           input(node, 1).inner(2),
           noFloats(),
           /*function=*/Operand::ofInt(0),
           output(node).inner(3),
           {"f32", {sequences, channels, 0}}}};
}

Request selectiveScan(Node node) {
  Request request{"selective_scan",
                  {input(node, 1), input(node, 2).inner(3), input(node, 3).inner(2), input(node, 4), input(node, 5),
                   input(node, 0)}};
  appendResults(request, node, input(node, 1).shape, input(node, 0).shape, snapshotsOf(node));
  request.operands.push_back(input(node, 6).inner(1));
  return request;
}

// RWKV and its kin have the tokens of all sequences along one axis, and each sequence's state in one row.
class Sequences {
 public:
  Sequences(Node node, int stateSource) : node_(node), state_(*node.sources.at(stateSource)) {
    const Tensor::Axes& token = node.sources[0]->extents;
    if (!state_.isDense() || state_.values() != token[0] * token[0] * token[1] * state_.extents[1])
      throw Inexpressible("its state is not laid out as Tenon knows it");
    shape_ = {state_.extents[1], token[1], token[0], token[0]};
  }

  Operand tokens(int source) const { return input(node_, source).inner(3).split(0, shape_[0]); }
  Operand state() const { return Operand(state_).denseAs(shape_); }
  Request finish(Request request) const {
    appendResults(request, node_, tokens(0).shape, shape_, 1);
    return request;
  }

 private:
  Node node_;
  Node state_;
  Shape shape_;
};

Request rwkv6(Node node) {
  const Sequences all(node, 5);
  return all.finish({"linear_attention",
                     {all.tokens(2), all.tokens(0), all.tokens(1), all.tokens(4), input(node, 3).inner(2), all.state(),
                      Operand::ofFloat(1)}});
}

Request linearAttention(Node node) {
  const Sequences all(node, 4);
  const Operand noBonus("f32", {0, node.sources[0]->extents[0]});
  return all.finish({"linear_attention",
                     {all.tokens(2), all.tokens(0), all.tokens(1), all.tokens(3), noBonus, all.state(),
                      Operand::ofFloat(node.number(0))}});
}

Request rwkv7(Node node) {
  const Sequences all(node, 6);
  return all.finish(
      {"rwkv7",
       {all.tokens(0), all.tokens(1), all.tokens(2), all.tokens(3), all.tokens(4), all.tokens(5), all.state()}});
}

}  // namespace

Request deltaRule(Node node) {
  const Operand v = input(node, 2);
  const Shape state{v.shape[0], v.shape[2], v.shape[3], v.shape[3]};
  if (!node.sources[5]->isDense() || node.sources[5]->values() != valuesOf(state))
    throw Inexpressible("its state is not laid out as Tenon knows it");
  Request request{"delta_rule",
                  {input(node, 0).repeatedAs(v, 1), input(node, 1).repeatedAs(v, 1), v, input(node, 3),
                   input(node, 4).withoutAxis(3), input(node, 5).denseAs(state),
                   Operand::ofFloat(1 / std::sqrt(static_cast<float>(v.shape[3])))}};
  appendResults(request, node, v.shape, state, snapshotsOf(node));
  return request;
}

Lowerings recurrentLowerings() {
  return {{"GATED_DELTA_NET", {{{0, 1, 2, 3, 4, 5}, {0}}, deltaRule}},
          {"GATED_LINEAR_ATTN", {{{0, 1, 2, 3, 4}, {0}}, linearAttention}},
          {"RWKV_WKV6", {{{0, 1, 2, 3, 4, 5}}, rwkv6}},
          {"RWKV_WKV7", {{{0, 1, 2, 3, 4, 5, 6}}, rwkv7}},
          {"SSM_CONV", {{{0, 1}}, convolution}},
          {"SSM_SCAN", {{{0, 1, 2, 3, 4, 5, 6}, {0}}, selectiveScan}}};
}

}  // namespace tenon::ggml
