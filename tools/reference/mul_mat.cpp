// Sums mul_mat's products in doubles. The outputs are cut into tiles and K into pieces, so that no operand is ever
// decoded whole, and the number of threads does not change the result.
#include "tools/reference/mul_mat.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include <llvm/Support/Parallel.h>

#include "contracts/diagnostic.h"

namespace tenon {
namespace {

constexpr int64_t kTileTokens = 32;
constexpr int64_t kTileRows = 64;

struct Sums {
  double products = 0;
  double squares = 0;

  void add(std::span<const double> w, const double* x) {
    // Four independent sums let the additions overlap.
    using Lanes = double __attribute__((vector_size(32)));
    Lanes laneProducts = {};
    Lanes laneSquares = {};
    size_t k = 0;
    for (; k + 4 <= w.size(); k += 4) {
      const Lanes terms = Lanes{w[k], w[k + 1], w[k + 2], w[k + 3]} * Lanes{x[k], x[k + 1], x[k + 2], x[k + 3]};
      laneProducts += terms;
      laneSquares += terms * terms;
    }
    for (; k < w.size(); ++k) {
      const double term = w[k] * x[k];
      products += term;
      squares += term * term;
    }
    for (int lane = 0; lane < 4; ++lane) {
      products += laneProducts[lane];
      squares += laneSquares[lane];
    }
  }
};

void decodeAt(const HostTensor& matrix, int64_t row, int64_t column, std::span<double> values) {
  const Format& format = *matrix.format;
  format.decoder(matrix.bytes.data() + format.bytesOf((row * matrix.shape[1]) + column), values);
}

struct Tile {
  int64_t firstToken;
  int64_t tokens;
  int64_t firstRow;
  int64_t rows;
};

// By token, then by row.
std::vector<Sums> sumTile(const HostTensor& w, const HostTensor& x, const Tile& tile) {
  const int64_t depth = w.shape[1];
  std::vector<Sums> sums(tile.tokens * tile.rows);
  std::vector<double> weights;
  std::vector<double> activations;
  for (int64_t k = 0; k < depth; k += kPieceValues) {
    const int64_t length = std::min(kPieceValues, depth - k);
    weights.resize(length);
    activations.resize(tile.tokens * length);
    for (int64_t t = 0; t < tile.tokens; ++t) {
      decodeAt(x, tile.firstToken + t, k, std::span(activations).subspan(t * length, length));
    }
    for (int64_t n = 0; n < tile.rows; ++n) {
      decodeAt(w, tile.firstRow + n, k, weights);
      for (int64_t t = 0; t < tile.tokens; ++t) sums[(t * tile.rows) + n].add(weights, &activations[t * length]);
    }
  }
  return sums;
}

// From the products of one output, its index in y, and the share of its scale by which a value may be off.
using Epilogue = std::function<Expected(std::span<const Expected>, int64_t, double)>;

// With 1 for each batch axis that it lacks.
std::array<int64_t, 4> axesOf(const HostTensor& tensor) {
  std::array<int64_t, 4> axes{1, 1, 1, 1};
  std::ranges::copy_backward(tensor.shape, axes.end());
  return axes;
}

void expectShapes(const HostTensor& w, const HostTensor& x, const HostTensor& y) {
  const auto hasRank = [](const HostTensor& each) { return each.shape.size() >= 2 && each.shape.size() <= 4; };
  if (hasRank(w) && hasRank(x) && hasRank(y)) {
    const auto [wOuter, wInner, n, k] = axesOf(w);
    const auto [outer, inner, t, depth] = axesOf(x);
    const auto divides = [](int64_t a, int64_t b) { return a == b || (a > 0 && b % a == 0); };
    if (k == depth && axesOf(y) == std::array{outer, inner, t, n} && divides(wOuter, outer) && divides(wInner, inner))
      return;
  }
  failUsage("mul_mat takes w[N, K], x[T, K] and y[T, N], not w[", join(w.shape), "], x[", join(x.shape), "] and y[",
            join(y.shape), "]");
}

// The slice of w for one of x.
HostTensor weightsFor(const HostTensor& w, const HostTensor& x, int64_t slice) {
  const std::array own = axesOf(w);
  const std::array all = axesOf(x);
  return matrixOf(w, (slice / all[1] / (all[0] / own[0]) * own[1]) + (slice % all[1] / (all[1] / own[1])));
}

Comparison checkProducts(const std::vector<HostTensor>& weights, const HostTensor& x, const HostTensor& y,
                         const Epilogue& epilogue) {
  for (const HostTensor& w : weights) expectShapes(w, x, y);
  const Element output = floatElementOf("mul_mat's y", y);
  // Here, since no error can leave the threads.
  for (const HostTensor& w : weights) w.format->requireDecoder();
  x.format->requireDecoder();

  const Tolerance tolerance = toleranceOf(weights, x);
  Tally total(output, tolerance);
  const auto [outer, inner, tokens, rows] = axesOf(y);
  const int64_t tokenTiles = (tokens + kTileTokens - 1) / kTileTokens;
  const int64_t rowTiles = (rows + kTileRows - 1) / kTileRows;
  std::vector<Tally> tallies(outer * inner * tokenTiles * rowTiles, total);
  llvm::parallelFor(0, tallies.size(), [&](size_t index) {
    const int64_t slice = static_cast<int64_t>(index) / rowTiles / tokenTiles;
    const int64_t firstToken = static_cast<int64_t>(index) / rowTiles % tokenTiles * kTileTokens;
    const int64_t firstRow = static_cast<int64_t>(index) % rowTiles * kTileRows;
    const Tile tile{firstToken, std::min(kTileTokens, tokens - firstToken), firstRow,
                    std::min(kTileRows, rows - firstRow)};
    std::vector<std::vector<Sums>> sums;
    sums.reserve(weights.size());
    for (const HostTensor& w : weights) sums.push_back(sumTile(weightsFor(w, x, slice), matrixOf(x, slice), tile));
    std::vector<double> outputs(tile.rows);
    std::vector<Expected> products(weights.size());
    for (int64_t t = 0; t < tile.tokens; ++t) {
      decodeAt(matrixOf(y, slice), firstToken + t, firstRow, outputs);
      for (int64_t n = 0; n < tile.rows; ++n) {
        for (size_t i = 0; i < products.size(); ++i) {
          const Sums& sum = sums[i][(t * tile.rows) + n];
          products[i] = {sum.products, std::sqrt(sum.squares)};
        }
        const int64_t at = (((slice * tokens) + firstToken + t) * rows) + firstRow + n;
        const Expected expected = epilogue(products, at, tolerance.output);
        tallies[index].add(at, outputs[n], expected.value, expected.scale);
      }
    }
  });
  for (const Tally& tally : tallies) total.merge(tally);
  return total.finish("y", y.shape);
}

// The addends repeat along y.
Comparison checkSum(const HostTensor& w, const HostTensor& x, const HostTensor& addend, const HostTensor& y) {
  const std::vector<double> addends = decodeTensor(addend);
  return checkProducts({w}, x, y, [&](std::span<const Expected> products, int64_t at, double share) {
    const double sum = products[0].value + addends[at % addends.size()];
    return Expected{sum, products[0].scale + (std::abs(sum) * FLT_EPSILON / share)};
  });
}

}  // namespace

Comparison checkMulMat(const HostTensor& w, const HostTensor& x, const HostTensor& y) {
  return checkProducts({w}, x, y, [](std::span<const Expected> products, int64_t, double) { return products[0]; });
}

Comparison checkMulMatAdd(const HostTensor& w, const HostTensor& x, const HostTensor& before, const HostTensor& y) {
  if (before.shape != y.shape) failUsage("y[", join(y.shape), "] was y[", join(before.shape), "] before the op");
  return checkSum(w, x, before, y);
}

Comparison checkMulMatBias(const HostTensor& w, const HostTensor& x, const HostTensor& bias, const HostTensor& y) {
  if (bias.shape != Shape{rowLength(y.shape)})
    failUsage("mul_mat_bias takes bias[N] and y[T, N], not bias[", join(bias.shape), "] and y[", join(y.shape), "]");
  return checkSum(w, x, bias, y);
}

Comparison checkMulMatSwiglu(const HostTensor& gate, const HostTensor& up, const HostTensor& x, const HostTensor& y) {
  return checkProducts({gate, up}, x, y, [](std::span<const Expected> products, int64_t, double share) {
    const auto [g, gScale] = siluOf(products[0], share);
    const auto [u, uScale] = products[1];
    return Expected{g * u, (gScale * (std::abs(u) + (share * uScale))) + (std::abs(g) * uScale)};
  });
}

Tolerance toleranceOf(std::span<const HostTensor> weights, const HostTensor& x) {
  const auto isF32 = [](const HostTensor& each) { return each.format->element == Element::F32; };
  return isF32(x) && std::ranges::all_of(weights, isF32) ? kF32ProductTolerance : kProductTolerance;
}

Element floatElementOf(std::string_view name, const HostTensor& output) {
  const Format& format = *output.format;
  if (!format.element || !isFloat(*format.element)) failUsage(name, " is f32, f16 or bf16, not ", format.name);
  return *format.element;
}

std::vector<Expected> listProducts(const HostTensor& w, const HostTensor& x) {
  if (w.shape.size() != 2 || x.shape.empty() || x.shape.back() != w.shape[1])
    failUsage("a product takes w[N, K] and x[..., K], not w[", join(w.shape), "] and x[", join(x.shape), "]");
  w.format->requireDecoder();
  x.format->requireDecoder();
  HostTensor matrix = x;
  matrix.shape = {valueCount({x.shape.begin(), x.shape.end() - 1}), w.shape[1]};
  const int64_t tokens = matrix.shape[0];
  const int64_t rows = w.shape[0];
  std::vector<Expected> products(tokens * rows);
  llvm::parallelFor(0, (rows + kTileRows - 1) / kTileRows, [&](size_t index) {
    const int64_t firstRow = static_cast<int64_t>(index) * kTileRows;
    for (int64_t first = 0; first < tokens; first += kTileTokens) {
      const Tile tile{first, std::min(kTileTokens, tokens - first), firstRow, std::min(kTileRows, rows - firstRow)};
      for (int64_t i = 0; const Sums& sum : sumTile(w, matrix, tile)) {
        products[((first + (i / tile.rows)) * rows) + firstRow + (i % tile.rows)] = {sum.products,
                                                                                     std::sqrt(sum.squares)};
        ++i;
      }
    }
  });
  return products;
}

Expected siluOf(Expected input, double share) {
  const auto silu = [](double value) { return value / (1 + std::exp(-value)); };
  // Over its range, silu moves furthest at an end or at its one minimum.
  constexpr double kLeastAt = -1.2784645427610738;
  const double low = input.value - (share * input.scale);
  const double high = input.value + (share * input.scale);
  double reach = 0;
  for (const double other : {low, high, std::min(std::max(kLeastAt, low), high)})
    reach = std::max(reach, std::abs(silu(other) - silu(input.value)));
  // Where the sigmoid is below the range of f32, it counts as 0.
  return {silu(input.value), std::max(reach, std::abs(input.value) * FLT_MIN) / share};
}

}  // namespace tenon
