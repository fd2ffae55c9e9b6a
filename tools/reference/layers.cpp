// Each reference works on flat, row-major indices. Batch axes lead, so a batch is only more rows or more matrices.
#include "tools/reference/layers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <llvm/ADT/STLExtras.h>

#include "contracts/diagnostic.h"

namespace tenon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Shares of an output's scale: for a few roundings of f32, for a sum or an exponential, and for operands in f16.
constexpr double kRounded = 3e-7;
constexpr double kSummed = 1e-5;
constexpr double kThroughHalves = 2e-3;
// Attention's limit on the norm, which grows with the logits as that of each output does, and the outputs of one head.
constexpr double kAttentionNorm = 1e-3;
constexpr int64_t kLeastHead = 64;
// In radians.
constexpr double kLargestTurn = 1e-4;

class Decoded {
 public:
  Decoded(const NamedTensors& operands, const std::string& name)
      : tensor_(operand(operands, name)), values_(decodeTensor(tensor_)) {}

  double operator[](int64_t index) const { return values_[index]; }
  int64_t size() const { return std::ssize(values_); }
  // Axis 0 is the last.
  int64_t extent(int axis) const { return tensor_.shape[tensor_.shape.size() - 1 - axis]; }
  std::span<const double> row(int64_t index) const { return std::span(values_).subspan(index * extent(0), extent(0)); }

 private:
  const HostTensor& tensor_;
  std::vector<double> values_;
};

double scalar(const NamedTensors& operands, const std::string& name) { return Decoded(operands, name)[0]; }

struct Expected {
  Expected(double value) : value(value), scale(std::abs(value)) {}
  Expected(double value, double scale) : value(value), scale(scale) {}

  double value;
  double scale;
};
using Row = std::vector<Expected>;

// `expect(r, row)` appends what row r of the output should hold.
template <class Expect>
Comparison judge(const NamedTensors& operands, const std::string& name, Tolerance tolerance, Expect expect) {
  const HostTensor& output = operand(operands, name);
  const Decoded actual(operands, name);
  const Element element = output.format->element.value_or(Element::F32);
  Tally tally(isFloat(element) ? element : Element::F32, tolerance);
  for (int64_t index = 0; index < actual.size();) {
    Row row;
    expect(index / actual.extent(0), row);
    for (const Expected& each : row) {
      tally.add(index, actual[index], each.value, each.scale);
      ++index;
    }
  }
  return tally.finish(name, output.shape);
}

template <class Expect>
Comparison judge(const NamedTensors& operands, const std::string& name, double share, Expect expect) {
  return judge(operands, name, {.norm = kInfinity, .output = share}, expect);
}

template <class Combine>
Comparison checkBinary(const NamedTensors& operands, double tolerance, Combine combine) {
  const Decoded a(operands, "a");
  const Decoded b(operands, "b");
  return judge(operands, "y", tolerance, [&](int64_t r, Row& row) {
    const std::span others = b.row(b.extent(1) == 1 ? r / a.extent(1) : r);
    for (const double value : a.row(r)) row.emplace_back(combine(value, others[row.size() % others.size()]));
  });
}

Comparison checkScale(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  const double factor = scalar(operands, "factor");
  const double bias = scalar(operands, "bias");
  const double least = scalar(operands, "least");
  const double most = scalar(operands, "most");
  return judge(operands, "y", kRounded, [&](int64_t r, Row& row) {
    for (const double value : x.row(r)) row.emplace_back(std::max(std::min(value * factor + bias, most), least));
  });
}

Comparison checkCopy(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  const bool isWhole = operand(operands, "y").format->element == Element::I32;
  const bool isSame = operand(operands, "y").format == operand(operands, "x").format;
  return judge(operands, "y", isSame || isWhole ? 0 : kRounded, [&](int64_t r, Row& row) {
    for (const double value : x.row(r)) {
      const double whole = std::isnan(value) ? 0 : std::clamp<double>(std::trunc(value), INT32_MIN, INT32_MAX);
      row.emplace_back(isWhole ? whole : value);
    }
  });
}

Comparison checkGetRows(const NamedTensors& operands) {
  const Decoded w(operands, "w");
  const Decoded ids(operands, "ids");
  return judge(operands, "y", kRounded, [&](int64_t r, Row& row) {
    const auto id = static_cast<int64_t>(ids[r]);
    row.assign(w.extent(0), 0.0);
    if (id >= 0 && id < w.extent(1)) std::ranges::copy(w.row(r / ids.extent(0) * w.extent(1) + id), row.begin());
  });
}

// Of the rows that name one target, each value may come from any.
Comparison checkSetRows(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  const Decoded ids(operands, "ids");
  const Decoded before(operands, nameBefore("y"));
  const Decoded y(operands, "y");
  std::map<int64_t, std::vector<int64_t>> sources;
  for (int64_t r = 0; r < ids.size() / ids.extent(0); ++r) {
    const auto id = static_cast<int64_t>(ids.row(r).front());
    const bool isSmall = ids.extent(0) == 1 || ids.row(r).back() == 0;
    if (isSmall && id >= 0 && id < y.extent(1)) sources[r / ids.extent(1) * y.extent(1) + id].push_back(r);
  }
  return judge(operands, "y", 0, [&](int64_t n, Row& row) {
    for (int64_t k = 0; k < y.extent(0); ++k) {
      const auto distance = [&](int64_t r) { return std::abs(x.row(r)[k] - y.row(n)[k]); };
      row.emplace_back(sources.contains(n) ? x.row(std::ranges::min(sources.at(n), {}, distance))[k]
                                           : before.row(n)[k]);
    }
  });
}

Comparison checkNormOf(const NamedTensors& operands, const std::string& input) {
  const Decoded x(operands, input);
  const Decoded weights(operands, "weights");
  const double epsilon = scalar(operands, "epsilon");
  return judge(operands, "y", kSummed, [&](int64_t r, Row& row) {
    const std::span values = x.row(r);
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    const double root = std::sqrt(squares / static_cast<double>(values.size()) + epsilon);
    for (const double value : values)
      row.emplace_back(value / root * (weights.size() > 0 ? weights[std::ssize(row)] : 1));
  });
}

Comparison checkAddNorm(const NamedTensors& operands) {
  const Decoded a(operands, "a");
  const Decoded b(operands, "b");
  Comparison total = judge(operands, "total", kRounded, [&](int64_t r, Row& row) {
    for (const double value : a.row(r)) row.emplace_back(value + b.row(r)[row.size()]);
  });
  return total.passed ? checkNormOf(operands, "total") : total;
}

Comparison checkSumRows(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  return judge(operands, "y", kSummed, [&](int64_t r, Row& row) {
    Expected& total = row.emplace_back(0.0);
    for (const double value : x.row(r)) total = {total.value + value, total.scale + std::abs(value)};
  });
}

// A mask of minus infinity closes its place, whatever is there.
double logitOf(double value, double mask) { return mask == -kInfinity ? mask : value + mask; }

std::vector<double> softmaxOf(std::vector<double> logits) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : logits) largest = std::max(largest, logit);
  double total = 0;
  for (double& logit : logits) total += logit = std::exp(logit - largest);
  for (double& weight : logits) weight = total == 0 ? 0 : weight / total;
  return logits;
}

Comparison checkSoftMax(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  const Decoded mask(operands, "mask");
  const double factor = scalar(operands, "factor");
  return judge(operands, "y", kSummed, [&](int64_t r, Row& row) {
    std::vector<double> logits;
    for (const double value : x.row(r)) {
      const int64_t masked = r / x.extent(1) * mask.extent(1) + r % x.extent(1);
      logits.push_back(logitOf(value * factor, mask.size() > 0 ? mask.row(masked)[logits.size()] : 0));
    }
    for (const double weight : softmaxOf(logits)) row.emplace_back(weight);
  });
}

Comparison checkArgsort(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  const double sign = scalar(operands, "descending") == 0 ? 1 : -1;
  return judge(operands, "y", 0, [&](int64_t r, Row& row) {
    std::vector<int> order(x.extent(0));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int k) {
      const double value = x.row(r)[k];
      return std::isnan(value) ? std::tuple(true, 0.0, k) : std::tuple(false, sign * value, k);
    });
    row.assign(order.begin(), order.end());
  });
}

Comparison checkRope(const NamedTensors& operands) {
  const Decoded x(operands, "x");
  const Decoded positions(operands, "positions");
  const Decoded frequencies(operands, "frequencies");
  const Decoded divisors(operands, "divisors");
  const double magnitude = scalar(operands, "magnitude");
  const bool pairsNeighbours = scalar(operands, "mode") == 0;
  return judge(operands, "y", 2 * kRounded, [&](int64_t r, Row& row) {
    const std::span head = x.row(r);
    for (const double value : head) row.emplace_back(value, 0);
    for (int64_t i = 0; i < frequencies.size(); ++i) {
      const double angle =
          positions[r / x.extent(1) % x.extent(2)] * frequencies[i] / (divisors.size() > 0 ? divisors[i] : 1);
      const int64_t first = pairsNeighbours ? 2 * i : i;
      const int64_t second = first + (pairsNeighbours ? 1 : frequencies.size());
      const double a = magnitude * head[first];
      const double b = magnitude * head[second];
      const double scale = std::hypot(a, b) * std::min(1 + std::abs(angle), kLargestTurn / (2 * kRounded));
      row[first] = {a * std::cos(angle) - b * std::sin(angle), scale};
      row[second] = {a * std::sin(angle) + b * std::cos(angle), scale};
    }
  });
}

// The open keys of one query. Rounding q moves a logit in proportion to its `spread`, the root of its squared terms,
// and that moves its weight by as much.
struct OpenKeys {
  std::vector<int64_t> keys;
  std::vector<double> weights;
  double largestSpread = 0;
  double meanSpread = 0;  // by weight
};

OpenKeys weighKeys(std::span<const double> query, const Decoded& k, int64_t first, std::span<const double> mask,
                   double factor) {
  OpenKeys open;
  std::vector<double> logits;
  std::vector<double> spreads;
  for (int64_t s = 0; s < k.extent(1); ++s) {
    if (mask[s] == -kInfinity) continue;
    double logit = mask[s];
    double squares = 0;
    for (const auto [a, b] : llvm::zip(query, k.row(first + s))) {
      logit += a * b * factor;
      squares += (a * b * factor) * (a * b * factor);
    }
    open.keys.push_back(s);
    logits.push_back(logit);
    spreads.push_back(std::isfinite(squares) ? std::sqrt(squares) : 0);
  }
  open.weights = softmaxOf(logits);
  for (const auto [weight, spread] : llvm::zip(open.weights, spreads)) {
    open.largestSpread = std::max(open.largestSpread, spread);
    if (weight > 0) open.meanSpread += weight * spread;
  }
  return open;
}

// A weight below 2^-40 of the largest is lost.
Comparison checkAttention(const NamedTensors& operands) {
  const Decoded q(operands, "q");
  const Decoded k(operands, "k");
  const Decoded v(operands, "v");
  const Decoded mask(operands, "mask");
  const double factor = scalar(operands, "factor");
  const bool isTransposed = scalar(operands, "transposed") != 0;
  const int64_t keys = k.extent(1);
  std::vector<Row> rows(q.size() / q.extent(0));
  double squares = 0;
  double widenedSquares = 0;
  for (int64_t r = 0; r < std::ssize(rows); ++r) {
    const int64_t token = r / q.extent(1) / q.extent(2);
    const int64_t slice = token / q.extent(3);
    const int64_t head = slice * q.extent(2) + r / q.extent(1) % q.extent(2);
    const OpenKeys open =
        weighKeys(q.row(r), k, head * keys, mask.row(slice * mask.extent(1) + token % q.extent(3)), factor);
    for (int64_t d = 0; d < q.extent(0); ++d) {
      Expected& each = rows[r].emplace_back(0.0);
      for (const auto [s, weight] : llvm::zip(open.keys, open.weights)) {
        const double value = isTransposed ? v.row(head * q.extent(0) + d)[s] : v.row(head * keys + s)[d];
        each.value += weight * value;
        each.scale += (weight * (1 + open.largestSpread) + 0x1p-30) * std::abs(value);
      }
      if (!std::isfinite(each.value)) continue;
      squares += each.value * each.value;
      widenedSquares += std::pow(each.value * (1 + open.meanSpread), 2);
    }
  }
  const double norm = kAttentionNorm * (squares == 0 ? 1 : std::sqrt(widenedSquares / squares));
  return judge(operands, "y", {.norm = norm, .output = kThroughHalves, .leastOutputs = kLeastHead},
               [&](int64_t r, Row& row) { row = std::move(rows[r]); });
}

}  // namespace

Reference findLayerReference(std::string_view op) {
  using Operands = const NamedTensors&;
  static const std::map<std::string_view, Reference> kReferences = {
      {"add", [](Operands each) { return checkBinary(each, kRounded, std::plus()); }},
      {"mul", [](Operands each) { return checkBinary(each, kRounded, std::multiplies()); }},
      {"div", [](Operands each) { return checkBinary(each, kRounded, std::divides()); }},
      {"swiglu",
       [](Operands each) {
         return checkBinary(each, kSummed, [](double gate, double up) { return gate / (1 + std::exp(-gate)) * up; });
       }},
      {"scale", checkScale},
      {"copy", checkCopy},
      {"get_rows", checkGetRows},
      {"set_rows", checkSetRows},
      {"rms_norm", [](Operands each) { return checkNormOf(each, "x"); }},
      {"add_rms_norm", checkAddNorm},
      {"sum_rows", checkSumRows},
      {"soft_max", checkSoftMax},
      {"argsort", checkArgsort},
      {"rope", checkRope},
      {"attention", checkAttention}};
  const auto found = kReferences.find(op);
  return found == kReferences.end() ? nullptr : found->second;
}

}  // namespace tenon
