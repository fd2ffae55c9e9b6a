// Goes through the experts one by one, so that each row of weights is decoded once.
#include "tools/reference/experts.h"

#include <cfloat>
#include <cmath>
#include <map>

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Parallel.h>

#include "contracts/diagnostic.h"
#include "tools/reference/mul_mat.h"

namespace tenon {
namespace {

// The norm allows for three products, the first two of which pass through the third.
constexpr Tolerance kMixtureTolerance = {.norm = 8e-3, .output = kProductTolerance.output};

using Rows = std::vector<const double*>;

// Of each input with each row of the matrix; by input, and then by row. `sizes` stand for the inputs in the scales.
std::vector<Expected> multiply(const HostTensor& matrix, const Rows& inputs, const Rows& sizes) {
  const int64_t rows = matrix.shape[0];
  const int64_t depth = matrix.shape[1];
  const Decoder decode = matrix.format->requireDecoder();
  std::vector<Expected> products(inputs.size() * rows);
  llvm::parallelFor(0, rows, [&](size_t row) {
    std::vector<double> weights(depth);
    decode(matrix.bytes.data() + matrix.format->bytesOf(static_cast<int64_t>(row) * depth), weights);
    for (size_t i = 0; i < inputs.size(); ++i) {
      double sum = 0;
      double squares = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += weights[k] * inputs[i][k];
        squares += (weights[k] * sizes[i][k]) * (weights[k] * sizes[i][k]);
      }
      products[(i * rows) + row] = {sum, std::sqrt(squares)};
    }
  });
  return products;
}

std::vector<Expected> multiply(const HostTensor& matrix, const Rows& inputs) {
  return multiply(matrix, inputs, inputs);
}

Rows rowsOf(const std::vector<double>& values, int64_t count, int64_t length) {
  Rows rows;
  for (int64_t i = 0; i < count; ++i) rows.push_back(values.data() + (i * length));
  return rows;
}

std::map<int64_t, std::vector<int64_t>> slotsByExpert(const std::vector<double>& ids) {
  std::map<int64_t, std::vector<int64_t>> slots;
  for (int64_t slot = 0; const double id : ids) slots[static_cast<int64_t>(id)].push_back(slot++);
  return slots;
}

double sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

// down · (silu(gate · x) × (up · x)). An inner value counts in the scale with its own size and with what its two
// products' errors can do to it; the slope of silu stays below 1.1.
std::vector<Expected> runExpert(const HostTensor& gate, const HostTensor& up, const HostTensor& down,
                                const Rows& inputs) {
  const std::vector<Expected> gates = multiply(gate, inputs);
  const std::vector<Expected> ups = multiply(up, inputs);
  std::vector<double> inner;
  std::vector<double> sizes;
  for (const auto& [g, u] : llvm::zip(gates, ups)) {
    const double silu = g.value * sigmoid(g.value);
    const double mostUp = std::abs(u.value) + (kProductTolerance.output * u.scale);
    sizes.push_back(std::hypot(inner.emplace_back(silu * u.value), silu * u.scale, 1.1 * g.scale * mostUp));
  }
  const auto rows = [&](const std::vector<double>& all) { return rowsOf(all, std::ssize(inputs), gate.shape[0]); };
  return multiply(down, rows(inner), rows(sizes));
}

// Empty if the token's ids are right. Among logits that are not finite any order is.
std::string findWrongChoice(std::span<const Expected> logits, std::span<const double> ids) {
  std::vector<bool> isTaken(logits.size());
  for (const double each : ids) {
    const auto id = static_cast<int64_t>(each);
    if (id < 0 || id >= std::ssize(logits) || isTaken[id]) return concat(id, " is no expert, or stands twice");
    isTaken[id] = true;
    for (int64_t other = 0; other < std::ssize(logits); ++other) {
      const double lead = logits[other].value - logits[id].value;
      const double margin = kF32ProductTolerance.output * (logits[other].scale + logits[id].scale);
      if (isTaken[other] || !std::isfinite(lead) || (lead == 0 ? other > id : lead <= margin)) continue;
      return concat("expert ", other, " with the logit ", logits[other].value, " comes before expert ", id, " with ",
                    logits[id].value);
    }
  }
  return {};
}

// The softmax of the chosen logits. As a share of a weight, its scale is what the logits' errors can do to it.
void appendWeights(std::span<const Expected> logits, std::span<const double> ids, std::vector<Expected>& weights) {
  const auto hasNan = std::ranges::any_of(logits, [](const Expected& each) { return std::isnan(each.value); });
  double total = hasNan ? NAN : 0;
  double scale = 0;
  const auto powerOf = [&](double id) {
    return std::exp(logits[static_cast<size_t>(id)].value - logits[static_cast<size_t>(ids[0])].value);
  };
  for (const double id : ids) {
    total += powerOf(id);
    scale = std::max(scale, 2 * logits[static_cast<size_t>(id)].scale);
  }
  for (const double id : ids) weights.push_back({powerOf(id) / total, scale});
}

// Adds a weighted expert's outputs to a token's. Until the end, a sum's scale is squared.
void addWeighted(std::span<Expected> sums, std::span<const Expected> outputs, const Expected& weight) {
  const double drift = weight.scale * kF32ProductTolerance.output / kMixtureTolerance.output;
  for (auto&& [sum, output] : llvm::zip(sums, outputs)) {
    sum.value += weight.value * output.value;
    // A weight below the range of f32 counts as 0.
    const double scale = (weight.value * (output.scale + (drift * std::abs(output.value)))) +
                         (FLT_MIN / kMixtureTolerance.output * std::abs(output.value));
    sum.scale += scale * scale;
  }
}

void expectShape(const char* name, const HostTensor& tensor, const Shape& shape) {
  if (tensor.shape != shape)
    failUsage("sparse_moe needs ", name, "[", join(shape), "], not [", join(tensor.shape), "]");
}

void expectShapes(const Experts& routed, const Experts& shared, const HostTensor& ids, const HostTensor& y) {
  const auto extent = [](const HostTensor& tensor, size_t axis) {
    return axis < tensor.shape.size() ? tensor.shape[axis] : 0;
  };
  const int64_t experts = extent(routed.router, 0);
  const int64_t hidden = extent(routed.router, 1);
  expectShape("router", routed.router, {experts, hidden});
  expectShape("gate", routed.gate, {experts, extent(routed.gate, 1), hidden});
  expectShape("up", routed.up, routed.gate.shape);
  expectShape("down", routed.down, {experts, hidden, extent(routed.gate, 1)});
  expectShape("shared_router", shared.router, {std::min<int64_t>(extent(shared.router, 0), 1), hidden});
  expectShape("shared_gate", shared.gate, {extent(shared.gate, 0), hidden});
  expectShape("shared_up", shared.up, shared.gate.shape);
  expectShape("shared_down", shared.down, {hidden, extent(shared.gate, 0)});
  expectShape("ids", ids, {extent(y, 0), extent(ids, 1)});
  expectShape("y", y, {extent(y, 0), hidden});
}

}  // namespace

Comparison checkMulMatId(const HostTensor& w, const HostTensor& x, const HostTensor& ids, const HostTensor& y) {
  const bool hasRanks = w.shape.size() == 3 && x.shape.size() == 3 && ids.shape.size() == 2;
  if (!hasRanks || y.shape != Shape{ids.shape[0], ids.shape[1], w.shape[1]} ||
      x.shape != Shape{ids.shape[0], x.shape[1] == 1 ? 1 : ids.shape[1], w.shape[2]}) {
    failUsage("mul_mat_id takes w[E, N, K], x[T, 1 or U, K], ids[T, U] and y[T, U, N], not w[", join(w.shape), "], x[",
              join(x.shape), "], ids[", join(ids.shape), "] and y[", join(y.shape), "]");
  }
  Tally tally(floatElementOf("mul_mat_id's y", y), toleranceOf({&w, 1}, x));
  const std::vector<double> activations = decodeTensor(x);
  const std::vector<double> outputs = decodeTensor(y);
  const int64_t rows = w.shape[1];
  for (const auto& [id, slots] : slotsByExpert(decodeTensor(ids))) {
    Rows inputs;
    inputs.reserve(slots.size());
    for (const int64_t slot : slots)
      inputs.push_back(activations.data() + ((x.shape[1] == 1 ? slot / ids.shape[1] : slot) * w.shape[2]));
    const std::vector<Expected> products =
        id >= 0 && id < w.shape[0] ? multiply(matrixOf(w, id), inputs) : std::vector<Expected>(slots.size() * rows);
    for (int64_t i = 0; i < std::ssize(products); ++i) {
      const int64_t at = (slots[i / rows] * rows) + (i % rows);
      tally.add(at, outputs[at], products[i].value, products[i].scale);
    }
  }
  return tally.finish("y", y.shape);
}

HostTensor routeTokens(const HostTensor& router, const HostTensor& x, int64_t used) {
  const int64_t experts = router.shape[0];
  const std::vector<double> activations = decodeTensor(x);
  const std::vector<Expected> logits = multiply(router, rowsOf(activations, x.shape[0], x.shape[1]));
  std::vector<double> ids;
  for (int64_t t = 0; t < x.shape[0]; ++t) {
    std::vector<std::pair<double, int64_t>> order(experts);
    // NaN comes first.
    for (int64_t e = 0; e < experts; ++e) order[e] = {std::fmax(-logits[(t * experts) + e].value, -INFINITY), e};
    std::ranges::sort(order);
    for (int64_t u = 0; u < used; ++u) ids.push_back(static_cast<double>(order.at(u).second));
  }
  return encodeTensor(formatOf(Element::I32), {x.shape[0], used}, ids);
}

Comparison checkSparseMoe(const Experts& routed, const Experts& shared, const HostTensor& x, const HostTensor& ids,
                          const HostTensor& before, const HostTensor& y) {
  expectShapes(routed, shared, ids, y);
  expectShape("x", x, y.shape);
  expectShape("the residual", before, y.shape);
  const int64_t tokens = y.shape[0];
  const int64_t hidden = y.shape[1];
  const int64_t used = ids.shape[1];
  const auto rowOf = [](auto& all, int64_t row, int64_t length) {
    return std::span(all).subspan(row * length, length);
  };
  const std::vector<double> activations = decodeTensor(x);
  const Rows inputs = rowsOf(activations, tokens, hidden);

  const std::vector<double> chosen = decodeTensor(ids);
  const std::vector<Expected> logits = multiply(routed.router, inputs);
  std::vector<Expected> weights;
  for (int64_t t = 0; t < tokens; ++t) {
    const std::span own = rowOf(logits, t, routed.router.shape[0]);
    if (const std::string wrong = findWrongChoice(own, rowOf(chosen, t, used)); !wrong.empty())
      return {.passed = false, .tolerance = kMixtureTolerance, .message = concat("in ids[", t, "], ", wrong)};
    appendWeights(own, rowOf(chosen, t, used), weights);
  }

  std::vector<Expected> sums(tokens * hidden);
  for (const auto& [id, slots] : slotsByExpert(chosen)) {
    Rows own;
    for (const int64_t slot : slots) own.push_back(inputs[slot / used]);
    const std::vector<Expected> outputs =
        runExpert(matrixOf(routed.gate, id), matrixOf(routed.up, id), matrixOf(routed.down, id), own);
    for (int64_t i = 0; i < std::ssize(slots); ++i)
      addWeighted(rowOf(sums, slots[i] / used, hidden), rowOf(outputs, i, hidden), weights[slots[i]]);
  }
  const std::vector<Expected> sharedLogits = multiply(shared.router, inputs);
  const std::vector<Expected> sharedOutputs = runExpert(shared.gate, shared.up, shared.down, inputs);
  for (int64_t t = 0; t < tokens; ++t) {
    const Expected weight =
        sharedLogits.empty() ? Expected{1, 0} : Expected{sigmoid(sharedLogits[t].value), sharedLogits[t].scale};
    addWeighted(rowOf(sums, t, hidden), rowOf(sharedOutputs, t, hidden), weight);
  }

  Tally tally(floatElementOf("sparse_moe's y", y), kMixtureTolerance);
  const std::vector<double> residual = decodeTensor(before);
  for (int64_t i = 0; const double output : decodeTensor(y)) {
    const double sum = sums[i].value + residual[i];
    tally.add(i, output, sum, std::sqrt(sums[i].scale) + (std::abs(sum) * FLT_EPSILON / kMixtureTolerance.output));
    ++i;
  }
  int64_t narrowest = INT64_MAX;
  for (const int64_t width : {used > 0 ? routed.gate.shape[1] : 0, shared.gate.shape[0]}) {
    if (width > 0) narrowest = std::min(narrowest, tokens * width);
  }
  return tally.finish("y", y.shape, narrowest);
}

}  // namespace tenon
