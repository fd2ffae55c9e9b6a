// One function for each kind of node. Whether a size, a type or an alignment can run is left to the dispatcher.
#include "integrations/ggml/lowering.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <span>

#include "integrations/ggml/attention.h"
#include "integrations/ggml/understood.h"

namespace tenon::ggml {
namespace {

using Role = Operand::Role;
using Requests = std::vector<Request>;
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

Request affine(const Tensor& node, float factor, float bias, float least, float most) {
  return {"scale",
          {input(node, 0), Operand::ofFloat(factor), Operand::ofFloat(bias), Operand::ofFloat(least),
           Operand::ofFloat(most), output(node)}};
}

Request scale(const Tensor& node) { return affine(node, node.number(0), node.number(1), -kInfinity, kInfinity); }
Request clamp(const Tensor& node) { return affine(node, 1, -0.0F, node.number(0), node.number(1)); }
Request sumRows(const Tensor& node) { return {"sum_rows", {input(node, 0), output(node)}}; }

Request argsort(const Tensor& node) {
  return {"argsort", {input(node, 0), Operand::ofInt(node.parameters[0]), output(node)}};
}

// ggml copies in row-major order between any two shapes. A dense side can take the other's.
Request copy(const Tensor& node) {
  const Operand from = input(node, 0);
  const Operand to = output(node);
  if (node.isDense()) return copyRequest(from, to.denseAs(from.shape));
  return copyRequest(node.sources[0]->isDense() ? from.denseAs(to.shape) : from, to);
}

Request fill(const Tensor& node) {
  const Operand to = output(node);
  Operand value = Operand::ofConstants({node.number(0)});
  value.shape = to.shape;
  value.strides.assign(to.shape.size(), 0);
  return copyRequest(value, to);
}

// The part of `whole` that SET and ACC write: it has the shape of their second source.
Operand window(const Tensor& node, const Tensor& whole, Role role) {
  const auto& given = node.parameters;
  Tensor part = *node.sources[1];
  part.strides = {whole.blockBytes, given[0], given[1], given[2]};
  if (!whole.isDense() || part.type != whole.type || *std::ranges::min_element(std::span(given).first(4)) < 0 ||
      given[3] + part.spanBytes() > whole.denseBytes()) {
    throw Inexpressible(part.describe() + " is no part of a contiguous " + whole.describe());
  }
  Operand result(part, role);
  result.tensor = &whole;
  result.offset = whole.offset + given[3];
  return result;
}

// Unless the node works in place, it starts as a copy of its first source.
Requests update(const Tensor& node, Request (*change)(const Tensor&)) {
  Requests requests;
  if (node.base == nullptr) requests.push_back(copy(node));
  if (node.sources[1]->values() > 0) requests.push_back(change(node));
  return requests;
}

Request setPart(const Tensor& node) { return copyRequest(input(node, 1), window(node, node, Role::Output)); }

Request addPart(const Tensor& node) {
  return {"add", {window(node, *node.sources[0], Role::Input), input(node, 1), window(node, node, Role::Output)}};
}

// Every kernel sums in f32 and takes activations of any size, which satisfies all flags but one.
void checkPrecision(const Tensor& product) {
  precisionAt(product, kSumPrecision);
  const bool isExact = product.sources[0]->type == "f32" && product.sources[1]->type == "f32";
  if (precisionAt(product, kActivationPrecision) == Precision::F32 && !isExact)
    throw Inexpressible("GGML_PREC_F32 forbids rounding the activations, which only f32 × f32 avoids");
}

Request mulMat(const Tensor& node) {
  checkPrecision(node);
  // The one hint says that the weights are a Hadamard matrix, which they then hold.
  constexpr int32_t kHadamard = 1;
  if (const int32_t hint = node.parameters[kProductHint]; hint != 0 && hint != kHadamard)
    throw Inexpressible("Tenon does not know the hint " + std::to_string(hint));
  return withFlatBatch({"mul_mat", {input(node, 0, Role::Stable), input(node, 1), output(node)}});
}

Request mulMatId(const Tensor& node) {
  checkPrecision(node);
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
  if (node.number(1) != 0 || node.sources[2] != nullptr)
    throw Inexpressible("Tenon's soft_max has neither ALiBi slopes nor sinks");
  const Operand x = input(node, 0);
  const Operand mask = node.sources[1] != nullptr ? input(node, 1).repeatedAs(x, 2)
                                                  : Operand("f32", {x.shape[0], x.shape[1], 0, x.shape[3]});
  return {"soft_max", {x, mask, Operand::ofFloat(node.number(0)), output(node)}};
}

// Plain, scaled or with YaRN, a pair's angle is its position times a constant. The sections in parameters 11 to 14
// mean something only to the modes that the dispatcher refuses.
Requests rope(const Tensor& node) {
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
  const bool truncates = node.parameters[3] == 0;
  const double first = pairWithTurns(node.number(9));
  const double last = pairWithTurns(node.number(10));
  const double fast = std::max(0.0, truncates ? std::floor(first) : first);
  const double slow = std::min(dimensions - 1.0, truncates ? std::ceil(last) : last);
  std::vector<float> frequencies;
  for (int32_t pair = 0; pair < dimensions / 2; ++pair) {
    const double ramp = std::clamp((pair - fast) / std::max(slow - fast, 1e-3), 0.0, 1.0);
    const double kept = extrapolation != 0 ? extrapolation * (1 - ramp) : 0;
    frequencies.push_back(static_cast<float>(std::pow(base, -2.0 * pair / dimensions) * std::lerp(squeeze, 1.0, kept)));
  }

  // The values before the offset stay as they are.
  const int64_t offset = node.parameters[15];
  const int64_t rest = node.extents[0] - offset;
  if (offset < 0 || rest < 0) throw Inexpressible("the offset " + std::to_string(offset) + " is outside the head");
  Requests requests{
      {"rope",
       {input(node, 0).slice(3, offset, rest), input(node, 1), Operand::ofConstants(std::move(frequencies)),
        node.sources[2] != nullptr ? input(node, 2, Role::Stable) : Operand("f32", {0}),
        Operand::ofInt(node.parameters[2]), Operand::ofFloat(static_cast<float>(magnitude)),
        output(node).slice(3, offset, rest)}}};
  if (offset > 0) requests.push_back(copyRequest(input(node, 0).slice(3, 0, offset), output(node).slice(3, 0, offset)));
  return requests;
}

struct Lowering {
  Understood understood;
  std::function<Requests(const Tensor&)> lower;
};

std::function<Requests(const Tensor&)> single(Request (*lower)(const Tensor&)) {
  return [lower](const Tensor& node) { return Requests{lower(node)}; };
}

}  // namespace

Requests lower(const Tensor& node) {
  using Node = const Tensor&;
  // The last source of CPY and of SET_ROWS is their target. Parameter 0 of a GLU is its kind.
  static const std::map<std::string_view, Lowering> kLowerings{
      {"ACC", {{{0, 1}, {0, 1, 2, 3, 4}}, [](Node each) { return update(each, addPart); }}},
      {"ADD", {{{0, 1}}, single([](Node each) { return binary("add", each); })}},
      {"ARGSORT", {{{0}, {0}}, single(argsort)}},
      {"CLAMP", {{{0}, {0, 1}}, single(clamp)}},
      {"CONT", {{{0}}, single(copy)}},
      {"CPY", {{{0, 1}}, single(copy)}},
      {"DIV", {{{0, 1}}, single([](Node each) { return binary("div", each); })}},
      {"DUP", {{{0}}, single(copy)}},
      {"FILL", {{{0}, {0}}, single(fill)}},
      {"FLASH_ATTN_EXT", {{{0, 1, 2, 3, 4, 5}, {0, 1, 2, 3, 4}}, flashAttention}},
      {"GET_ROWS", {{{0, 1}}, single(getRows)}},
      {"MUL", {{{0, 1}}, single([](Node each) { return binary("mul", each); })}},
      {"MUL_MAT", {{{0, 1}, {kSumPrecision, kProductHint, kActivationPrecision}}, single(mulMat)}},
      {"MUL_MAT_ID", {{{0, 1, 2}, {kSumPrecision, kActivationPrecision}}, single(mulMatId)}},
      {"RMS_NORM", {{{0}, {0}}, single(rmsNorm)}},
      {"ROPE", {{{0, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}}, rope}},
      {"SCALE", {{{0}, {0, 1}}, single(scale)}},
      {"SET", {{{0, 1}, {0, 1, 2, 3, 4}}, [](Node each) { return update(each, setPart); }}},
      {"SET_ROWS", {{{0, 1, 2}}, single(setRows)}},
      {"SOFT_MAX", {{{0, 1, 2}, {0, 1}}, single(softMax)}},
      {"SUM_ROWS", {{{0}}, single(sumRows)}},
      {"SWIGLU", {{{0, 1}, {0, 1}}, single(swiglu)}}};
  const auto found = kLowerings.find(node.op);
  if (found == kLowerings.end()) throw Inexpressible("Tenon has no op for " + std::string(node.op));
  expectOnly(node, found->second.understood);
  return found->second.lower(node);
}

Request copyRequest(const Operand& from, const Operand& to) {
  const size_t rank = from.shape.size();
  if (from.strides.back() == 1 && to.strides.back() == 1) return {"copy", {from, to}};
  // Rows of one value are contiguous whatever the strides are.
  return {"copy", {from.withAxis(rank, 1, 1), to.withAxis(rank, 1, 1)}};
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

}  // namespace tenon::ggml
