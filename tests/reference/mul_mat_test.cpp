// The check of mul_mat accepts right results and, above all, rejects wrong ones.
#include <cmath>

#include "tests/data/support.h"
#include "tests/reference/products.h"

namespace tenon {
namespace {

using Catch::Contains;
using Values = std::vector<double>;

// Random operands with their exact product, which a test may then spoil.
struct Product {
  Product(std::string_view wType, std::string_view xType, int64_t tokens, int64_t rows, int64_t depth)
      : w(randomTensor(format(wType), {rows, depth}, 1)), x(randomTensor(format(xType), {tokens, depth}, 2)) {
    const Values weights = decodeTensor(w);
    const Values activations = decodeTensor(x);
    for (int64_t i = 0; i < tokens * rows; ++i) {
      double sum = 0;
      double squares = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const double term = weights[(i % rows * depth) + k] * activations[(i / rows * depth) + k];
        sum += term;
        squares += term * term;
      }
      y.push_back(sum);
      scales.push_back(std::sqrt(squares));
    }
  }

  Comparison check(std::string_view yType = "f32") const {
    return checkMulMat(w, x, encodeTensor(format(yType), {x.shape[0], w.shape[0]}, y));
  }

  HostTensor w;
  HostTensor x;
  Values y;
  Values scales;
};

// Whether `value` passes for the product of two f32 numbers.
bool passes(std::string_view yType, double w, double x, double value) {
  const auto single = [](std::string_view type, double only) {
    return encodeTensor(format(type), {1, 1}, Values{only});
  };
  return checkMulMat(single("f32", w), single("f32", x), single(yType, value)).passed;
}

TEST_CASE("the rounded exact product passes in every type") {
  const Product product(GENERATE("f32", "f16", "bf16", "q4_0", "q8_0"), GENERATE("f32", "bf16"), 33, 67, 1056);
  for (const auto* yType : {"f32", "f16", "bf16"}) {
    const Comparison result = product.check(yType);
    INFO(result.message);
    CHECK(result.passed);
    CHECK(result.outputs == int64_t{33} * 67);
  }
}

TEST_CASE("one output beyond its limit fails, and is named") {
  const auto [wType, xType, limit] = GENERATE(
      table<std::string, std::string, double>({{"f32", "f32", 1e-4}, {"f32", "f16", 2e-2}, {"q4_0", "f32", 2e-2}}));
  const int64_t index = GENERATE(0, 64, (33 * 67) - 1);
  Product product(wType, xType, 33, 67, wType == "f32" ? 67 : 64);
  product.y[index] += 0.98 * limit * product.scales[index];
  CHECK(product.check().passed);
  product.y[index] += 0.04 * limit * product.scales[index];
  const Comparison result = product.check();
  CHECK_FALSE(result.passed);
  CHECK(result.worst.index == Shape{index / 67, index % 67});
  CHECK(result.worst.share == Approx(1.02).margin(0.005));
  CHECK_THAT(result.message, Contains("1 of 2211 outputs") && Contains("y[" + std::to_string(index / 67) + ", "));
}

TEST_CASE("a small error everywhere fails the norm, from 256 outputs on") {
  const auto [wType, limit] = GENERATE(table<std::string, double>({{"f32", 1e-5}, {"q8_0", 4e-3}}));
  const int64_t rows = GENERATE(255, 256);
  const double share = GENERATE(0.95, 1.05);
  Product product(wType, "f32", 1, rows, 64);
  for (double& value : product.y) value *= 1 + (share * limit);
  const Comparison result = product.check();
  CHECK(result.failedOutputs == 0);
  CHECK(result.relativeError == Approx(share * limit).epsilon(0.01));
  CHECK(result.passed == (share < 1 || rows < 256));
}

TEST_CASE("a narrow output adds its rounding and no more") {
  CHECK(passes("bf16", 1.003, 1, 1));
  CHECK_FALSE(passes("bf16", 1.003, 1, 1 + 0x1p-7));
  CHECK(passes("f16", 1.4, 0x1p-24, 0x1p-24));
  CHECK_FALSE(passes("f16", 1.4, 0x1p-24, 0x1p-23));
  CHECK(passes("f16", 1, 0x1p-100, 0));
  CHECK(passes("f32", 0x1p-100, 0x1p-100, 0));
  CHECK_FALSE(passes("f32", 1, 0x1p-100, 0));
}

TEST_CASE("NaN passes only for NaN") {
  Tally lost(Element::F32, 1e-5, 0);
  lost.add(0, NAN, 1, 1);
  CHECK(std::isinf(lost.finish("y", {1}).relativeError));
  CHECK_FALSE(passes("f32", 1, 1, NAN));
  CHECK_FALSE(passes("f32", 1, INFINITY, NAN));
  CHECK_FALSE(passes("f32", 1, NAN, 1));
  CHECK(passes("f32", 1, NAN, NAN));
}

TEST_CASE("a reference out of range needs its infinity") {
  CHECK(passes("f16", -1, 1e5, -INFINITY));
  CHECK_FALSE(passes("f16", -1, 1e5, INFINITY));
  CHECK_FALSE(passes("f16", -1, 1e5, -65504));
  CHECK_FALSE(passes("f16", 1, 65000, INFINITY));
  CHECK(passes("f16", 1, 65521, 65504));
  CHECK(passes("f16", 1, 65519, INFINITY));
  CHECK(passes("f32", 0x1p100, 0x1p100, INFINITY));
  CHECK(passes("bf16", 1, INFINITY, INFINITY));
}

TEST_CASE("empty products pass, and K = 0 needs zeros") {
  CHECK(Product("q4_0", "f32", 0, 5, 32).check().passed);
  CHECK(Product("q4_0", "f32", 5, 0, 32).check().passed);
  Product product("f16", "f32", 16, 16, 0);
  CHECK(product.check("f16").passed);
  product.y[7] = 0x1p-24;
  CHECK_FALSE(product.check("f16").passed);
}

TEST_CASE("operands that are no product are refused") {
  const Product product("f32", "f32", 2, 3, 4);
  const Comparison misshapen = checkMulMat(product.w, product.x, product.x);
  CHECK((misshapen.isOutside && !misshapen.passed));
  const HostTensor integers =
      makeTensor(format("i64"), {3, 4}, [](auto bytes) { std::ranges::fill(bytes, std::byte{}); });
  CHECK_THROWS_WITH(checkMulMat(integers, product.x, randomTensor(format("f32"), {2, 3}, 1)),
                    Contains("view of floats or of a format"));
}

TEST_CASE("references are found by op, and take operands by name") {
  CHECK_THROWS_WITH(builtinReference("pack"), "pack has no reference");
  const Reference& reference = builtinReference("mul_mat");
  const Product product("q4_0", "f16", 2, 3, 32);
  NamedTensors operands = {{"w", product.w}, {"x", product.x}};
  CHECK_THROWS_WITH(reference.check(operands), Contains("'y'"));
  operands["y"] = encodeTensor(format("f32"), {2, 3}, product.y);
  CHECK(reference.check(operands).passed);
}

HostTensor f32s(const Shape& shape, const Values& values) { return encodeTensor(format("f32"), shape, values); }

TEST_CASE("neighbouring slices of x share a slice of w") {
  const HostTensor w = f32s({2, 1, 1}, {1, 10});
  const HostTensor x = f32s({4, 1, 1}, {1, 2, 3, 4});
  CHECK(checkMulMat(w, x, f32s({4, 1, 1}, {1, 2, 30, 40})).passed);
  CHECK_FALSE(checkMulMat(w, x, f32s({4, 1, 1}, {1, 20, 3, 40})).passed);
  CHECK_THROWS_WITH(checkMulMat(f32s({3, 1, 1}, {1, 2, 3}), x, x), Contains("'w' has 3 slices"));
}

TEST_CASE("a large addend does not hide a wrong product") {
  const HostTensor w = f32s({2, 1}, {1, 2});
  const HostTensor x = f32s({1, 1}, {3});
  const HostTensor right = f32s({1, 2}, {100003, 11});
  const HostTensor wrong = f32s({1, 2}, {100004, 11});
  CHECK(checkMulMatAdd(w, x, f32s({1, 2}, {1e5, 5}), right).passed);
  CHECK_FALSE(checkMulMatAdd(w, x, f32s({1, 2}, {1e5, 5}), wrong).passed);
  CHECK(checkMulMatBias(w, x, f32s({2}, {1e5, 5}), right).passed);
  CHECK_FALSE(checkMulMatBias(w, x, f32s({2}, {1e5, 5}), wrong).passed);
}

TEST_CASE("swiglu applies silu to the gate alone") {
  const HostTensor one = f32s({1, 1}, {1});
  const HostTensor two = f32s({1, 1}, {2});
  const HostTensor y = f32s({1, 1}, {1.46211716});  // 2 / (1 + 1 / e)
  CHECK(checkMulMatSwiglu(one, two, one, y).passed);
  CHECK_FALSE(checkMulMatSwiglu(two, one, one, y).passed);
  CHECK_FALSE(checkMulMatSwiglu(one, two, one, f32s({1, 1}, {1.463})).passed);
}

}  // namespace
}  // namespace tenon
