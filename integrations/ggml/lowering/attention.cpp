// ggml repeats a mask over heads and slices in turn, and a cache over neighbouring ones.
#include "integrations/ggml/lowering/attention.h"

#include <algorithm>
#include <bit>
#include <span>

#include "integrations/ggml/lowering/understood.h"

namespace tenon::ggml {
namespace {

// Axes of q, k, v and the mask.
constexpr size_t kSlices = 0;
constexpr size_t kHeads = 1;

struct Scoring {
  float factor, maxBias, cap;
  std::optional<Operand> sinks = {};
  std::optional<Operand> rows = {};
};

Request scoredRequest(const AttentionOperands& operands, const Scoring& scoring) {
  Request request = attentionRequest(operands, scoring.factor, /*isTransposed=*/false);
  const int64_t groups = operands.k.shape[kHeads];
  const int64_t sharers = operands.q.shape[kHeads] / groups;
  request.operands.insert(request.operands.end(),
                          {/*causal=*/Operand::ofInt(0), /*window=*/Operand::ofInt(0), Operand::ofFloat(scoring.cap),
                           Operand::ofFloat(scoring.maxBias),
                           scoring.sinks ? scoring.sinks->split(0, groups) : Operand("f32", {0, sharers})});
  if (scoring.rows) request.operands.push_back(*scoring.rows);
  return request;
}

std::vector<Request> headByHead(const AttentionOperands& operands, const Scoring& scoring) {
  const auto& [q, k, v, mask, y] = operands;
  const int64_t heads = q.shape[kHeads];
  std::vector<Request> requests;
  for (int64_t head = 0; head < heads; ++head) {
    const auto shared = [&](const Operand& cache) {
      return cache.slice(kHeads, head * cache.shape[kHeads] / heads, 1);
    };
    Scoring own = scoring;
    own.maxBias = ownBias(scoring.maxBias, head, heads);
    if (scoring.sinks) own.sinks = scoring.sinks->slice(0, head, 1);
    requests.push_back(scoredRequest({q.slice(kHeads, head, 1), shared(k), shared(v),
                                      mask.slice(kHeads, head % mask.shape[kHeads], 1), y.slice(2, head, 1)},
                                     own));
  }
  return requests;
}

std::vector<Request> ofSlices(const AttentionOperands& operands, const Scoring& scoring) {
  if (operands.mask.shape[kHeads] > 1) return headByHead(operands, scoring);
  return {scoredRequest(operands, scoring)};
}

std::vector<Request> sliceBySlice(const AttentionOperands& operands, const Scoring& scoring) {
  const auto& [q, k, v, mask, y] = operands;
  const int64_t slices = q.shape[kSlices];
  std::vector<Request> requests;
  for (int64_t slice = 0; slice < slices; ++slice) {
    const auto shared = [&](const Operand& each) {
      return each.slice(kSlices, slice * each.shape[kSlices] / slices, 1);
    };
    Scoring own = scoring;
    if (scoring.rows) own.rows = shared(*scoring.rows);
    for (Request& request : ofSlices(
             {shared(q), shared(k), shared(v), mask.slice(kSlices, slice % mask.shape[kSlices], 1), shared(y)}, own))
      requests.push_back(std::move(request));
  }
  return requests;
}

}  // namespace

float ownBias(float maxBias, int64_t head, int64_t heads) {
  const auto whole = static_cast<float>(std::bit_floor(static_cast<uint64_t>(heads)));
  const auto own = static_cast<float>(head);
  return maxBias / whole * (own < whole ? own + 1 : own - whole + 0.5F);
}

Request attentionRequest(const AttentionOperands& operands, float factor, bool isTransposed) {
  const auto& [q, k, v, mask, y] = operands;
  const int64_t groups = k.shape[kHeads];
  return {"attention",
          {q.swapped(1, 2).split(2, groups), k, v, mask.withoutAxis(kHeads).repeatedAs(q, 1), Operand::ofFloat(factor),
           Operand::ofInt(isTransposed ? 1 : 0), y.split(2, groups)}};
}

void tellSlices(Request& request) {
  std::vector<Operand>& operands = request.operands;
  if (request.op != std::string_view("attention") || operands.front().shape[kSlices] == 1) return;
  const std::array absent{Operand::ofInt(0),
                          Operand::ofInt(0),
                          Operand::ofFloat(0),
                          Operand::ofFloat(0),
                          Operand("f32", {0, operands.front().shape[3]}),
                          Operand("i32", {0})};
  constexpr size_t kRequired = 7;
  std::ranges::copy(std::span(absent).subspan(operands.size() - kRequired), std::back_inserter(operands));
  operands.push_back(Operand::ofInt(operands.front().shape[kSlices]));
}

// It sums in f32, which satisfies any flag. Parameter 4 only promises how few keys the mask opens.
std::vector<Request> flashAttention(const Tensor& node) {
  precisionAt(node, 3);
  const Operand q = *node.sources[0];
  const Operand k = *node.sources[1];
  const bool hasMask = node.sources[3] != nullptr;
  // ggml's slopes only scale the mask.
  Scoring scoring{node.number(0), hasMask ? node.number(1) : 0, node.number(2)};
  if (node.sources[4] != nullptr)
    scoring.sinks = Operand(*node.sources[4]).withoutAxis(0).withoutAxis(0).withoutAxis(0);
  if (node.sources[5] != nullptr) scoring.rows = Operand(*node.sources[5]).withoutAxis(0).withoutAxis(0);
  Operand none("f16", {1, 1, 0, scoring.rows ? scoring.rows->shape.back() : k.shape[2]});
  const AttentionOperands operands{
      q, k, *node.sources[2], hasMask ? *node.sources[3] : none.denseAs(none.shape), {node, Operand::Role::Output}};
  const int64_t masks = operands.mask.shape[kSlices];
  return masks > 1 && masks != q.shape[kSlices] ? sliceBySlice(operands, scoring) : ofSlices(operands, scoring);
}

}  // namespace tenon::ggml
