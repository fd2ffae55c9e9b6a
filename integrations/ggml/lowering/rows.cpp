// The nodes that work along rows.
#include <cmath>

#include "integrations/ggml/lowering/attention.h"
#include "integrations/ggml/lowering/axes.h"
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

Request rmsNorm(Node node) {
  return {"rms_norm", {input(node, 0), noFloats(), Operand::ofFloat(node.number(0)), output(node)}};
}
Request l2Norm(Node node) { return {"l2_norm", {input(node, 0), Operand::ofFloat(node.number(0)), output(node)}}; }

Request centre(const Operand& x, float epsilon, const Operand& y) {
  return {"norm", {x, noFloats(), noFloats(), Operand::ofFloat(epsilon), y}};
}
Request norm(Node node) { return centre(input(node, 0), node.number(0), output(node)); }

void expectDense(Node node) {
  if (!node.sources[0]->isDense() || !node.isDense()) throw Inexpressible("its tensors are not contiguous");
}

// A group of channels is one row, and the last may be shorter.
Requests groupNorm(Node node) {
  expectDense(node);
  if (node.parameters[0] < 1) throw Inexpressible("it has no groups");
  const int64_t channel = node.extents[0] * node.extents[1];
  const int64_t all = channel * node.extents[2];
  const int64_t group = channel * ((node.extents[2] + node.parameters[0] - 1) / node.parameters[0]);
  const auto groups = [&](int64_t first, int64_t count, int64_t length) {
    const auto rows = [&](const Operand& whole) {
      return whole.denseAs({node.extents[3], all}).slice(1, first, count * length).split(1, count);
    };
    return centre(rows(input(node, 0)), node.number(1), rows(output(node)));
  };
  Requests requests{groups(0, all / group, group)};
  if (all % group != 0) requests.push_back(groups(all - all % group, 1, all % group));
  return requests;
}

Request sumRows(Node node) { return {"sum_rows", {input(node, 0), output(node)}}; }
Request cumsum(Node node) { return {"cumsum", {input(node, 0), output(node)}}; }

Request mean(Node node) {
  return {"sum_rows",
          {input(node, 0), output(node), Operand::ofFloat(1 / static_cast<float>(node.sources[0]->extents[0]))}};
}

Request sum(Node node) {
  expectDense(node);
  return {"sum_rows", {input(node, 0).denseAs({1, node.sources[0]->values()}), output(node).denseAs({1, 1})}};
}

Request argsort(Node node) { return {"argsort", {input(node, 0), Operand::ofInt(node.parameters[0]), output(node)}}; }
Request topK(Node node) { return {"top_k", {input(node, 0), output(node)}}; }
Request argmax(Node node) { return {"top_k", {input(node, 0).inner(2), output(node).inner(1).withAxis(1, 1, 1)}}; }

// ALiBi's, for each head.
Operand slopesOf(float maxBias, int64_t heads) {
  std::vector<float> slopes(heads);
  for (int64_t head = 0; head < heads; ++head) slopes[head] = std::exp2(-ownBias(maxBias, head, heads));
  return Operand::ofConstants(slopes).denseAs({1, heads, 1});
}

Requests softMax(Node node) {
  const Operand x = input(node, 0);
  const int64_t heads = x.shape[1];
  const Operand mask = node.sources[1] != nullptr ? input(node, 1) : Operand("f32", {x.shape[0], heads, 0, x.shape[3]});
  const Operand sinks = node.sources[2] != nullptr ? input(node, 2).inner(2).withAxis(2, 1, 1) : noFloats();
  const Operand slopes = node.number(1) > 0 ? slopesOf(node.number(1), heads) : noFloats();
  return inTurns({"soft_max", {x, mask, Operand::ofFloat(node.number(0)), output(node), sinks, slopes}}, 1);
}

// Along one axis, padding does not count in a mean.
Request pool(Node node) {
  const auto& given = node.parameters;
  if (given[0] != 0 && given[0] != 1) throw Inexpressible("Tenon does not know that kind of pooling");
  const auto numbers = node.op == "POOL_1D"
                           ? std::array{2 * given[0], 1, given[1], 1, given[2], 0, given[3]}
                           : std::array{given[0], given[2], given[1], given[4], given[3], given[6], given[5]};
  Request request{"pool", {input(node, 0)}};
  for (const int32_t each : numbers) request.operands.push_back(Operand::ofInt(each));
  request.operands.push_back(output(node));
  return request;
}

}  // namespace

Lowerings rowLowerings() {
  return {{"ARGMAX", {{{0}}, argmax}},
          {"ARGSORT", {{{0}, {0}}, argsort}},
          {"CUMSUM", {{{0}}, cumsum}},
          {"GROUP_NORM", {{{0}, {0, 1}}, groupNorm}},
          {"L2_NORM", {{{0}, {0}}, l2Norm}},
          {"MEAN", {{{0}}, mean}},
          {"NORM", {{{0}, {0}}, norm}},
          {"POOL_1D", {{{0}, {0, 1, 2, 3}}, pool}},
          {"POOL_2D", {{{0}, {0, 1, 2, 3, 4, 5, 6}}, pool}},
          {"RMS_NORM", {{{0}, {0}}, rmsNorm}},
          {"SOFT_MAX", {{{0, 1, 2}, {0, 1}}, softMax}},
          {"SUM", {{{0}}, sum}},
          {"SUM_ROWS", {{{0}}, sumRows}},
          {"TOP_K", {{{0}}, topK}}};
}

}  // namespace tenon::ggml
