// One function for each kind of node. None of them tests a size, a type or an alignment to decide whether it can run.
#include "integrations/ggml/lowering.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace tenon::ggml {
namespace {

using Role = Operand::Role;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Operand input(const Tensor& node, int index, Role role = Role::Input) { return {*node.sources.at(index), role}; }
Operand output(const Tensor& node) { return {node, Role::Output}; }

Request binary(const char* op, const Tensor& node) {
  return {op, {input(node, 0), input(node, 1).repeatedAs(output(node), 2), output(node)}};
}

Request swiglu(const Tensor& node) {
  if (node.sources[1] != nullptr) return binary("swiglu", node);
  const int64_t half = node.extents[0];
  const int64_t gate = node.parameters[1] != 0 ? half : 0;
  return {"swiglu", {input(node, 0).slice(3, gate, half), input(node, 0).slice(3, half - gate, half), output(node)}};
}

Request scale(const Tensor& node, float factor, float bias, float least, float most) {
  return {"scale",
          {input(node, 0), Operand::ofFloat(factor), Operand::ofFloat(bias), Operand::ofFloat(least),
           Operand::ofFloat(most), output(node)}};
}

// ggml copies in row-major order between any two shapes. A dense side can take the other's.
Request copy(const Tensor& node) {
  const Operand from = input(node, 0);
  const Operand to = output(node);
  if (node.isDense()) return copyRequest(from, to.denseAs(from.shape));
  return copyRequest(node.sources[0]->isDense() ? from.denseAs(to.shape) : from, to);
}

Request mulMat(const Tensor& node) {
  return withFlatBatch({"mul_mat", {input(node, 0, Role::Stable), input(node, 1), output(node)}});
}

Request mulMatId(const Tensor& node) {
  return {"mul_mat_id", {input(node, 0, Role::Stable), input(node, 1), input(node, 2), output(node)}};
}

Request getRows(const Tensor& node) {
  return {"get_rows", {input(node, 0), input(node, 1).withoutAxis(0), output(node)}};
}

Request setRows(const Tensor& node) {
  Operand ids = input(node, 1).withoutAxis(0).repeatedAs(input(node, 0), 2);
  const int64_t words = ids.tensor->blockBytes / 4;
  ids.format = "i32";
  for (int64_t& stride : ids.strides) stride *= words;
  return {"set_rows", {input(node, 0), ids.withAxis(3, words, 1), {node, Role::Updated}}};
}

Request rmsNorm(const Tensor& node) {
  return {"rms_norm", {input(node, 0), {"f32", {0}}, Operand::ofFloat(node.number(0)), output(node)}};
}

Request softMax(const Tensor& node) {
  if (!isPlainSoftMax(node)) throw Inexpressible("Tenon's soft_max has neither ALiBi slopes nor sinks");
  const Operand x = input(node, 0);
  const Operand mask = node.sources[1] != nullptr ? input(node, 1).repeatedAs(x, 2)
                                                  : Operand("f32", {x.shape[0], x.shape[1], 0, x.shape[3]});
  return {"soft_max", {x, mask, Operand::ofFloat(node.number(0)), output(node)}};
}

Request flashAttention(const Tensor& node) {
  if (node.sources[3] == nullptr || node.sources[4] != nullptr || node.number(1) != 0 || node.number(2) != 0)
    throw Inexpressible("Tenon's attention has a mask, and neither ALiBi slopes, a soft cap nor sinks");
  return attentionRequest({input(node, 0), input(node, 1), input(node, 2), input(node, 3), output(node)},
                          node.number(0), /*isTransposed=*/false);
}

// Plain, scaled or with YaRN, a pair's angle is its position times a constant.
Request rope(const Tensor& node) {
  const int32_t dimensions = node.parameters[1];
  const int32_t trainedLength = node.parameters[4];
  const double base = node.number(5);
  const double squeeze = node.number(6);
  const double extrapolation = node.number(7);
  double magnitude = node.number(8);
  if (extrapolation != 0) magnitude *= 1 - 0.1 * std::log(squeeze);

  // YaRN leaves the pairs that turn often within the trained length as they are, and squeezes the slow ones.
  const auto pairWithTurns = [&](double turns) {
    return dimensions * std::log(trainedLength / (2 * std::numbers::pi * turns)) / (2 * std::log(base));
  };
  const double fast = std::max(0.0, std::floor(pairWithTurns(node.number(9))));
  const double slow = std::min(dimensions - 1.0, std::ceil(pairWithTurns(node.number(10))));
  std::vector<float> frequencies;
  for (int32_t pair = 0; pair < dimensions / 2; ++pair) {
    const double ramp = std::clamp((pair - fast) / std::max(slow - fast, 1e-3), 0.0, 1.0);
    const double kept = extrapolation != 0 ? extrapolation * (1 - ramp) : 0;
    frequencies.push_back(static_cast<float>(std::pow(base, -2.0 * pair / dimensions) * std::lerp(squeeze, 1.0, kept)));
  }
  return {"rope",
          {input(node, 0), input(node, 1), Operand::ofConstants(std::move(frequencies)),
           node.sources[2] != nullptr ? input(node, 2, Role::Stable) : Operand("f32", {0}),
           Operand::ofInt(node.parameters[2]), Operand::ofFloat(static_cast<float>(magnitude)), output(node)}};
}

}  // namespace

Request lower(const Tensor& node) {
  using Node = const Tensor&;
  static const std::map<std::string_view, Request (*)(Node)> kLowerings{
      {"ADD", [](Node each) { return binary("add", each); }},
      {"ARGSORT",
       [](Node each) {
         return Request{"argsort", {input(each, 0), Operand::ofInt(each.parameters[0]), output(each)}};
       }},
      {"CLAMP", [](Node each) { return scale(each, 1, -0.0F, each.number(0), each.number(1)); }},
      {"CONT", copy},
      {"CPY", copy},
      {"DIV", [](Node each) { return binary("div", each); }},
      {"DUP", copy},
      {"FLASH_ATTN_EXT", flashAttention},
      {"GET_ROWS", getRows},
      {"MUL", [](Node each) { return binary("mul", each); }},
      {"MUL_MAT", mulMat},
      {"MUL_MAT_ID", mulMatId},
      {"RMS_NORM", rmsNorm},
      {"ROPE", rope},
      {"SCALE", [](Node each) { return scale(each, each.number(0), each.number(1), -kInfinity, kInfinity); }},
      {"SET_ROWS", setRows},
      {"SOFT_MAX", softMax},
      {"SUM_ROWS", [](Node each) { return Request{"sum_rows", {input(each, 0), output(each)}}; }},
      {"SWIGLU", swiglu}};
  const auto found = kLowerings.find(node.op);
  if (found == kLowerings.end()) throw Inexpressible("Tenon has no op for " + std::string(node.op));
  return found->second(node);
}

Request copyRequest(const Operand& from, const Operand& to) {
  const size_t rank = from.shape.size();
  if (from.strides.back() == 1 && to.strides.back() == 1) return {"copy", {from, to}};
  // Rows of one value are contiguous whatever the strides are.
  return {"copy", {from.withAxis(rank, 1, 1), to.withAxis(rank, 1, 1)}};
}

Request attentionRequest(const AttentionOperands& operands, float factor, bool isTransposed) {
  const auto& [q, k, v, mask, y] = operands;
  const int64_t groups = k.shape[1];
  return {"attention",
          {q.swapped(1, 2).split(2, groups), k, v, mask.withoutAxis(1).repeatedAs(q, 1), Operand::ofFloat(factor),
           Operand::ofInt(isTransposed ? 1 : 0), y.split(2, groups)}};
}

Request withFlatBatch(Request product) {
  const std::vector<int64_t>& weights = product.operands.front().shape;
  const auto x = product.operands.end() - 2;
  const std::optional<Operand> flatX = x[0].matrix();
  const std::optional<Operand> flatY = x[1].matrix();
  if (weights[0] == 1 && weights[1] == 1 && flatX && flatY) {
    x[0] = *flatX;
    x[1] = *flatY;
  }
  return product;
}

bool isPlainSoftMax(const Tensor& node) { return node.number(1) == 0 && node.sources[2] == nullptr; }

}  // namespace tenon::ggml
