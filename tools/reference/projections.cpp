// Works out what each output should be, token by token, and carries the products' limits through the convolution.
#include "tools/reference/projections.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "contracts/diagnostic.h"
#include "tools/reference/mul_mat.h"

namespace tenon {
namespace {

constexpr int64_t kTaps = 4;
constexpr int64_t kHistory = kTaps - 1;

// What a tensor should hold. A value without a scale is a copy or a zero, and must be exact.
using Expectation = std::vector<Expected>;

void expectShape(const NamedTensors& operands, const std::string& name, const Shape& shape) {
  const Shape& actual = operand(operands, name).shape;
  if (actual != shape) failUsage(name, " has the shape [", join(actual), "], but the others need [", join(shape), "]");
}

// Keeps the worst comparison of an op's outputs.
class Judge {
 public:
  explicit Judge(const NamedTensors& operands) : operands_(operands) {}

  // Exact values are tallied apart, so that they do not count towards the norm.
  void check(const std::string& name, const Expectation& expected, Tolerance tolerance) {
    const HostTensor& tensor = operand(operands_, name);
    const std::vector<double> values = decodeTensor(tensor);
    Tally computed(floatElementOf(name, operand(operands_, name)), tolerance);
    Tally exact(Element::F32, {});
    for (int64_t i = 0; i < std::ssize(values); ++i)
      (expected[i].scale == 0 ? exact : computed).add(i, values[i], expected[i].value, expected[i].scale);
    keep(computed.finish(name, tensor.shape));
    keep(exact.finish(name, tensor.shape));
  }

  Comparison verdict() const { return worst_.value_or(Comparison{}); }

 private:
  void keep(Comparison comparison) {
    const auto rank = [](const Comparison& each) {
      return std::tuple(!each.passed, each.outputs > 0, each.worst.share);
    };
    if (!worst_ || rank(comparison) > rank(*worst_)) worst_ = std::move(comparison);
  }

  const NamedTensors& operands_;
  std::optional<Comparison> worst_;
};

// The products of one weight, whose rows are those of two outputs.
class Side {
 public:
  Side(const NamedTensors& operands, const std::string& weights, const std::array<std::string, 2>& outputs)
      : products_(listProducts(operand(operands, weights), operand(operands, "x"))) {
    const HostTensor& x = operand(operands, "x");
    for (size_t half = 0; half < outputs.size(); ++half) {
      Shape shape = x.shape;
      shape.back() = widths[half] = rowLength(operand(operands, outputs[half]).shape);
      expectShape(operands, outputs[half], shape);
    }
    expectShape(operands, weights, {rows(), x.shape.back()});
    tolerance = toleranceOf({&operand(operands, weights), 1}, x);
  }

  int64_t rows() const { return widths[0] + widths[1]; }
  const Expected& at(int64_t token, int64_t row) const { return products_[(token * rows()) + row]; }

  // The rows of one output, for all tokens.
  Expectation half(size_t which) const {
    Expectation part;
    for (auto token = products_.begin(); token != products_.end(); token += rows())
      part.insert(part.end(), token + (which == 0 ? 0 : widths[0]), token + (which == 0 ? widths[0] : rows()));
    return part;
  }

  std::array<int64_t, 2> widths{};
  Tolerance tolerance;

 private:
  Expectation products_;
};

// What both forms of gdn_input_proj have in common.
class DeltaNet {
 public:
  DeltaNet(const NamedTensors& operands, const std::string& state)
      : operands_(operands),
        sides_{Side(operands, "qk", {"q", "k"}), Side(operands, "value_z", {"v", "z"})},
        channels_(sides_[0].rows() + sides_[1].widths[0]),
        conv_(decodeTensor(operand(operands, "conv"))),
        state_(decodeTensor(operand(operands, state))),
        initialSlots_(decodeTensor(operand(operands, "initial_slot"))),
        counts_(decodeTensor(operand(operands, "valid"))) {
    const Shape& x = operand(operands, "x").shape;
    const Shape& slots = operand(operands, state).shape;
    if (x.size() != 3 || slots.empty())
      failUsage("gdn_input_proj takes x[B, W, K] and state[S, 3, C], not x[", join(x), "] and state[", join(slots),
                "]");
    requests_ = x[0];
    width_ = x[1];
    slots_ = slots[0];
    expectShape(operands, "conv", {kTaps, channels_});
    expectShape(operands, state, {slots_, kHistory, channels_});
    for (const char* name : {"initial_slot", "valid"}) expectShape(operands, name, {requests_});
    const Element element = floatElementOf(state, operand(operands, state));
    rounding_ = element == Element::F32 ? 0x1p-24 : element == Element::F16 ? 0x1p-11 : 0x1p-8;
    least_ = element == Element::F16 ? 0x1p-25 : 0x1p-134;
  }

  void checkOutputs(Judge& judge) const {
    int64_t first = 0;
    for (const auto& [name, side] : {std::pair{"q", 0}, std::pair{"k", 0}, std::pair{"v", 1}}) {
      const Tolerance own = sides_[side].tolerance;
      const int64_t count = rowLength(operand(operands_, name).shape);
      const auto expected = [&](int64_t b, int64_t t, int64_t n) { return convolved(b, t, first + n, own.output); };
      judge.check(name, forRealTokens(count, expected), {.norm = 2 * (own.norm + rounding_), .output = own.output});
      first += count;
    }
    const Side& second = sides_[1];
    const auto plain = [&](int64_t b, int64_t t, int64_t n) {
      return second.at((b * width_) + t, second.widths[0] + n);
    };
    judge.check("z", forRealTokens(second.widths[1], plain), second.tolerance);
  }

  void checkRecord(Judge& judge) const {
    expectShape(operands_, "record", {requests_, width_, channels_});
    const auto expected = [&](int64_t b, int64_t t, int64_t channel) { return onLooserScale(b, t, channel); };
    judge.check("record", forRealTokens(channels_, expected), looser());
  }

  // Requests write in their order, and all have read the state as it was.
  void checkState(Judge& judge) const {
    expectShape(operands_, "state", {slots_, kHistory, channels_});
    expectShape(operands_, "snapshot_slot", {requests_});
    const std::vector<double> firstSlots = decodeTensor(operand(operands_, "snapshot_slot"));
    Expectation expected(state_.size());
    std::ranges::transform(state_, expected.begin(), [](double value) { return Expected{value}; });
    for (int64_t b = 0; b < requests_; ++b) {
      const auto first = static_cast<int64_t>(firstSlots[b]);
      for (int64_t t = 0; first >= 0 && t < countOf(b) && first + t < slots_; ++t) {
        for (int64_t i = 0; i < kHistory * channels_; ++i)
          expected[((first + t) * kHistory * channels_) + i] =
              onLooserScale(b, t + 1 - kHistory + (i / channels_), i % channels_);
      }
    }
    judge.check("state", expected, looser());
  }

 private:
  int64_t countOf(int64_t b) const { return std::min(static_cast<int64_t>(counts_[b]), width_); }
  const Side& sideOf(int64_t channel) const { return sides_[channel < sides_[0].rows() ? 0 : 1]; }
  Tolerance looser() const { return std::ranges::max(sides_[0].tolerance, sides_[1].tolerance, {}, &Tolerance::norm); }

  // Column t of request b. Those from -3 to -1 are its history.
  Expected column(int64_t b, int64_t t, int64_t channel) const {
    if (t >= 0)
      return sideOf(channel).at((b * width_) + t, channel - (channel < sides_[0].rows() ? 0 : sides_[0].rows()));
    const auto slot = static_cast<int64_t>(initialSlots_[b]);
    return {slot >= 0 && slot < slots_ ? state_[(((slot * kHistory) + kHistory + t) * channels_) + channel] : 0};
  }

  // For a tensor with columns of both sides, each of which keeps its own limit.
  Expected onLooserScale(int64_t b, int64_t t, int64_t channel) const {
    const auto [value, scale] = column(b, t, channel);
    return {value, scale * sideOf(channel).tolerance.output / looser().output};
  }

  Expected convolved(int64_t b, int64_t t, int64_t channel, double share) const {
    double total = 0;
    double reach = FLT_MIN;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const auto [value, scale] = column(b, t - kHistory + tap, channel);
      const double off = share * scale;
      const double rounded = scale == 0 ? 0 : off + std::max(rounding_ * (std::abs(value) + off), least_);
      const double weight = conv_[(tap * channels_) + channel];
      total += weight * value;
      // The sum, exp and the quotient are in f32.
      reach += std::abs(weight) * (rounded + (kTaps * FLT_EPSILON * std::abs(value)));
    }
    const auto [value, scale] = siluOf({total, reach / share}, share);
    return {value, scale + (kTaps * FLT_EPSILON * std::abs(value) / share)};
  }

  // A tensor [B, W, count], with zeros past each request's real tokens.
  template <class Value>
  Expectation forRealTokens(int64_t count, const Value& valueOf) const {
    Expectation expected(requests_ * width_ * count);
    for (int64_t b = 0; b < requests_; ++b) {
      for (int64_t t = 0; t < countOf(b); ++t) {
        for (int64_t n = 0; n < count; ++n) expected[(((b * width_) + t) * count) + n] = valueOf(b, t, n);
      }
    }
    return expected;
  }

  const NamedTensors& operands_;
  std::array<Side, 2> sides_;
  int64_t channels_;
  std::vector<double> conv_;
  std::vector<double> state_;
  std::vector<double> initialSlots_;
  std::vector<double> counts_;
  int64_t requests_ = 0;
  int64_t width_ = 0;
  int64_t slots_ = 0;
  // Rounding a column to the state's type moves it by this share of itself, or by `least_`.
  double rounding_ = 0;
  double least_ = 0;
};

}  // namespace

Comparison checkAttnInputProj(const NamedTensors& operands) {
  Judge judge(operands);
  const auto check = [&](const std::string& weights, const std::array<std::string, 2>& outputs) {
    const Side side(operands, weights, outputs);
    for (size_t half = 0; half < outputs.size(); ++half) judge.check(outputs[half], side.half(half), side.tolerance);
  };
  check("query_key", {"q", "k"});
  check("gate_value", {"gate", "v"});
  return judge.verdict();
}

Comparison checkGdnSnapshot(const NamedTensors& operands) {
  Judge judge(operands);
  const DeltaNet layer(operands, nameBefore("state"));
  layer.checkOutputs(judge);
  layer.checkState(judge);
  return judge.verdict();
}

Comparison checkGdnRecord(const NamedTensors& operands) {
  Judge judge(operands);
  const DeltaNet layer(operands, "state");
  layer.checkOutputs(judge);
  layer.checkRecord(judge);
  return judge.verdict();
}

}  // namespace tenon
