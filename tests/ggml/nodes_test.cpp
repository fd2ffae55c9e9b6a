// Single nodes: their parameters, and those that write to a part of a tensor.
#include <cmath>

#include "integrations/ggml/lowering/understood.h"
#include "tests/ggml/builder.h"

namespace tenon::ggml {
namespace {

using Catch::Contains;
using Values = std::vector<double>;

std::string reasonFor(Builder& builder, const Tensor& node) {
  return builder.device.refusalOf(node).value_or(Refusal{}).reason;
}

Tensor& rope(Builder& builder, Tensor& x, int32_t dimensions, int32_t mode) {
  Tensor& position = builder.input("i32", {1});
  builder.set(position, {3});
  Tensor& node = builder.node("ROPE", {x.extents[0]}, {&x, &position});
  node.parameters = {0, dimensions, mode, 0, 64, bitsOf(100), bitsOf(1), 0, bitsOf(1)};
  return node;
}

TEST_CASE("FILL replaces any values, NaN too") {
  Builder builder;
  Tensor& x = builder.input(GENERATE("f32", "f16"), {5, 3, 2, 2});
  builder.set(x, Values(60, NAN));
  Tensor& filled = Builder::inPlace(builder.node("FILL", {}, {&x}), x);
  for (const float value : {0.0F, -0.0F, -INFINITY, 1.5F}) {
    filled.parameters = {bitsOf(value)};
    builder.run();
    CHECK(builder.values(x) == Values(60, value));
    CHECK(std::signbit(builder.values(x).back()) == std::signbit(value));
  }
}

TEST_CASE("SET and ACC change a window, in place or in a copy") {
  Builder builder;
  const Values before{1, 2, 3, 4, 5, 6, 7, 8, 9};
  Tensor& whole = builder.input("f32", {3, 3});
  Tensor& part = builder.input("f32", {2, 2});
  builder.set(whole, before);
  builder.set(part, {10, 20, 30, 40});
  const auto [op, expected] = GENERATE(table<std::string_view, Values>(
      {{"SET", {1, 2, 3, 4, 10, 20, 7, 30, 40}}, {"ACC", {1, 2, 3, 4, 15, 26, 7, 38, 49}}}));
  const bool isInPlace = GENERATE(false, true);
  Tensor& node = builder.node(op, {3, 3}, {&whole, &part});
  if (isInPlace) Builder::inPlace(node, whole);
  node.parameters = {12, 36, 36, 16, isInPlace ? 1 : 0};
  builder.run();
  CHECK(builder.values(node) == expected);
  CHECK(builder.values(whole) == (isInPlace ? expected : before));

  node.parameters[3] += 4;
  CHECK_THAT(reasonFor(builder, node), Contains("is no part of"));
}

TEST_CASE("rope turns the values from its offset on, wherever its result lies") {
  Builder builder;
  Tensor& x = builder.input("f32", {8});
  builder.set(x, {1, 2, 1, 0, 0, 1, 7, 8});
  const int32_t mode = GENERATE(0, 2);
  Tensor& turned = rope(builder, x, 4, mode);
  turned.parameters[15] = 2;
  if (GENERATE(false, true)) turned.data = x.data;
  // Only this graph reads it, so it may stay in scratch.
  const Tensor& result = builder.node("DUP", {8}, {&builder.node("DUP", {8}, {&turned})});
  turned.isOutput = GENERATE(false, true);
  builder.run();
  const Values neighbours{1, 2, std::cos(3), std::sin(3), -std::sin(0.3), std::cos(0.3), 7, 8};
  const Values halves{1, 2, std::cos(3), -std::sin(0.3), std::sin(3), std::cos(0.3), 7, 8};
  CHECK(distance(builder.values(result), mode == 0 ? neighbours : halves) < 1e-6);
}

TEST_CASE("YaRN's ramp ends on whole pairs only if it is truncated") {
  Builder builder;
  Tensor& x = builder.input("f32", {4});
  builder.set(x, {0, 0, 1, 0});
  Tensor& turned = rope(builder, x, 4, 0);
  // Pair p turns 64 / 2π / 10^p times in the trained length. The ramp runs from pair 0.5 to pair 1.25, or from 0 to 2.
  const auto turnsOf = [](double pair) { return bitsOf(static_cast<float>(32 / M_PI / std::pow(10, pair))); };
  turned.parameters[6] = bitsOf(0.25F);
  turned.parameters[7] = bitsOf(1);
  turned.parameters[9] = turnsOf(0.5);
  turned.parameters[10] = turnsOf(1.25);
  const auto [flag, squeezed] = GENERATE(table<int32_t, double>({{0, 0.5}, {1, 2.0 / 3}}));
  turned.parameters[3] = flag;
  builder.run();
  const Values y = builder.values(turned);
  CHECK(std::atan2(y[3], y[2]) == Approx(0.3 * std::lerp(1, 0.25, squeezed)));
}

TEST_CASE("a node that sets a last parameter or source, which no op has today, is refused") {
  Builder builder;
  Tensor& x = builder.input("f32", {64});
  const std::string_view op = GENERATE("ACC", "ADD", "ARGSORT", "CLAMP", "CONT", "CPY", "DIV", "DUP", "FILL",
                                       "FLASH_ATTN_EXT", "GET_ROWS", "MUL", "MUL_MAT", "MUL_MAT_ID", "RMS_NORM", "ROPE",
                                       "SCALE", "SET", "SET_ROWS", "SOFT_MAX", "SUM_ROWS", "SWIGLU");
  Tensor& node = builder.node(op, {64}, {&x});
  const size_t parameter = op == "ROPE" ? 0 : 15;
  node.parameters[parameter] = 1;
  CHECK_THAT(reasonFor(builder, node), Contains("sets op_params[" + std::to_string(parameter) + "]"));
  node.sources[6] = &x;
  CHECK_THAT(reasonFor(builder, node), Contains("sets src[6]"));
}

TEST_CASE("a product is refused if a precision flag asks for more than its kernels keep") {
  Builder builder;
  Tensor& x = builder.input("f32", {256, 2});
  Tensor& exact = builder.product(builder.weights("f32", {256, 16}), x);
  Tensor& rounded = builder.product(builder.weights("f16", {256, 16}), x);
  for (const int32_t flag : {0, 10, 15, 20, 30, 40}) {
    exact.parameters = rounded.parameters = {10, 0, 0, flag};
    CHECK(reasonFor(builder, exact).empty());
    CHECK(reasonFor(builder, rounded).empty() == (flag != 10));
  }
  exact.parameters[kSumPrecision] = 5;
  CHECK_THAT(reasonFor(builder, exact), Contains("precision 5"));
}

}  // namespace
}  // namespace tenon::ggml
