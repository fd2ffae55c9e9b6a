// At the sizes of real models, each check passes a right result and fails one with a small planted fault.
#include <cmath>
#include <numeric>

#include "tests/data/support.h"
#include "tools/data/experts.h"
#include "tools/reference/reference.h"

namespace tenon {
namespace {

using Numbers = std::vector<double>;

HostTensor floats(const Shape& shape, const Numbers& values) { return encodeTensor(format("f32"), shape, values); }
HostTensor scalar(double value) { return floats({}, {value}); }

bool passes(const std::string& op, NamedTensors operands, const Shape& shape, const Numbers& y) {
  operands["y"] = floats(shape, y);
  if (op == "attention") {
    for (const char* name : {"causal", "window", "cap", "max_bias", "slices"}) operands[name] = scalar(0);
    operands["sinks"] = floats({0, shape[2]}, {});
    operands["rows"] = encodeTensor(format("i32"), {0}, Numbers{});
  }
  for (const char* name : {"sink", "slope"}) operands[name] = floats({0}, {});
  operands["axes"] = encodeTensor(format("i32"), {0}, Numbers{});
  operands["more_positions"] = encodeTensor(format("i32"), {0, shape[0]}, Numbers{});
  return builtinReference(op).check(operands).passed;
}

Numbers times(Numbers values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

double dot(const Numbers& a, int64_t first, const Numbers& b, int64_t other, int64_t length) {
  return std::inner_product(&a[first], &a[first] + length, &b[other], 0.0);
}

TEST_CASE("attention's check sees a dropped step of keys, and a result that is half a percent too large") {
  constexpr int64_t kKeys = 16384;
  constexpr int64_t kHead = 128;
  const int64_t heads = GENERATE(1, 4);
  const Shape shape{1, 1, heads, kHead};
  const NamedTensors operands{{"q", randomTensor(format("f32"), shape, 1)},
                              {"k", randomTensor(format("f16"), {1, kKeys, kHead}, 2)},
                              {"v", randomTensor(format("f16"), {1, kKeys, kHead}, 3)},
                              {"mask", floats({1, kKeys}, Numbers(kKeys))},
                              {"factor", scalar(0.09375)},
                              {"transposed", scalar(0)}};
  const Numbers q = decodeTensor(operands.at("q"));
  const Numbers k = decodeTensor(operands.at("k"));
  const Numbers v = decodeTensor(operands.at("v"));
  const auto attend = [&](int64_t keys) {
    Numbers y(q.size());
    for (int64_t first = 0; first < std::ssize(y); first += kHead) {
      double total = 0;
      for (int64_t s = 0; s < keys; ++s) {
        const double weight = std::exp(0.09375 * dot(q, first, k, s * kHead, kHead));
        total += weight;
        for (int64_t d = 0; d < kHead; ++d) y[first + d] += weight * v[s * kHead + d];
      }
      for (int64_t d = 0; d < kHead; ++d) y[first + d] /= total;
    }
    return y;
  };
  CHECK(passes("attention", operands, shape, attend(kKeys)));
  CHECK_FALSE(passes("attention", operands, shape, attend(kKeys - 32)));
  CHECK_FALSE(passes("attention", operands, shape, times(attend(kKeys), 1.005)));
}

TEST_CASE("attention's check does not let a closed key excuse NaN") {
  const NamedTensors operands{{"q", floats({1, 1, 1, 1}, {1})},
                              {"k", floats({1, 2, 1}, {1, NAN})},
                              {"v", floats({1, 2, 1}, {3, INFINITY})},
                              {"mask", floats({1, 2}, {0, -INFINITY})},
                              {"factor", scalar(1)},
                              {"transposed", scalar(0)}};
  CHECK(passes("attention", operands, {1, 1, 1, 1}, {3}));
  CHECK_FALSE(passes("attention", operands, {1, 1, 1, 1}, {NAN}));
}

TEST_CASE("rope's check sees the same small angle at every position") {
  const double position = GENERATE(1000, 131071, 1048575, INT32_MAX);
  const NamedTensors operands{{"x", floats({1, 1, 2}, {1, 0})},
                              {"positions", encodeTensor(format("i32"), {1}, Numbers{position})},
                              {"frequencies", floats({1}, {1})},
                              {"divisors", floats({0}, {})},
                              {"mode", scalar(0)},
                              {"magnitude", scalar(1)}};
  CHECK(passes("rope", operands, {1, 1, 2}, {std::cos(position), std::sin(position)}));
  CHECK_FALSE(passes("rope", operands, {1, 1, 2}, {std::cos(position + 2e-4), std::sin(position + 2e-4)}));
}

TEST_CASE("the checks of rows see that the last packet was left out of a sum") {
  constexpr int64_t kLength = 8192;
  const HostTensor row = randomTensor(format("f32"), {1, kLength}, 1);
  const Numbers x = decodeTensor(row);
  const NamedTensors operands{{"x", row},
                              {"weights", floats({0}, {})},
                              {"epsilon", scalar(0)},
                              {"mask", floats({0, kLength}, {})},
                              {"factor", scalar(1)}};
  Numbers powers = x;
  for (double& value : powers) value = std::exp(value);
  for (const int64_t length : {kLength, kLength - 4}) {
    const bool isRight = length == kLength;
    const auto total = [&](const Numbers& terms) { return std::reduce(terms.begin(), terms.begin() + length); };
    CHECK(passes("sum_rows", operands, {1, 1}, {total(x)}) == isRight);
    CHECK(passes("soft_max", operands, row.shape, times(powers, 1 / total(powers))) == isRight);
    CHECK(passes("rms_norm", operands, row.shape, times(x, std::sqrt(kLength / dot(x, 0, x, 0, length)))) == isRight);
  }
}

TEST_CASE("the checks of products see one dropped term, and a result that is one percent too large") {
  constexpr int64_t kRows = 256;
  constexpr int64_t kDepth = 14336;
  const HostTensor w = randomTensor(format("q8_0"), {1, kRows, kDepth}, 1);
  const HostTensor x = randomTensor(format("f32"), {1, 1, kDepth}, 2);
  const NamedTensors operands{{"w", w}, {"x", x}, {"ids", chooseExperts({1, 1}, 1, 1)}};
  const Numbers weights = decodeTensor(w);
  Numbers inputs = decodeTensor(x);
  const auto multiply = [&] {
    Numbers y(kRows);
    for (int64_t n = 0; n < kRows; ++n) y[n] = dot(weights, n * kDepth, inputs, 0, kDepth);
    return y;
  };
  const Numbers right = multiply();
  *std::ranges::find_if(inputs, [](double each) { return each > 1; }) = 0;
  for (const char* op : {"mul_mat", "mul_mat_id"}) {
    CHECK(passes(op, operands, {1, 1, kRows}, right));
    CHECK_FALSE(passes(op, operands, {1, 1, kRows}, multiply()));
    CHECK_FALSE(passes(op, operands, {1, 1, kRows}, times(right, 1.01)));
  }
}

TEST_CASE("repeated outputs count once for the limit on the norm, and each keeps its own limit") {
  constexpr int64_t kSlots = 1024;
  const NamedTensors operands{{"w", floats({1, 1, 1}, {2})},
                              {"x", encodeTensor(format("bf16"), {1, 1, 1}, Numbers{3})},
                              {"ids", encodeTensor(format("i32"), {1, kSlots}, Numbers(kSlots))}};
  CHECK(passes("mul_mat_id", operands, {1, kSlots, 1}, Numbers(kSlots, 6 * 1.01)));
  CHECK_FALSE(passes("mul_mat_id", operands, {1, kSlots, 1}, Numbers(kSlots, 6 * 1.03)));
}

}  // namespace
}  // namespace tenon
