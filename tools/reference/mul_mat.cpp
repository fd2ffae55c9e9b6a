// Sums mul_mat's products in doubles. The outputs are cut into tiles and K into pieces, so that no operand is ever
// decoded whole, and the number of threads does not change the result.
#include "tools/reference/mul_mat.h"

#include <algorithm>
#include <cmath>

#include <llvm/Support/Parallel.h>

#include "contracts/diagnostic.h"

namespace tenon {
namespace {

constexpr Tolerance kTolerance = {.norm = 4e-3, .output = 2e-2};
constexpr Tolerance kF32Tolerance = {.norm = 1e-5, .output = 1e-4};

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

void checkTile(const HostTensor& w, const HostTensor& x, const HostTensor& y, int64_t firstToken, int64_t firstRow,
               Tally& tally) {
  const int64_t tokens = std::min(kTileTokens, x.shape[0] - firstToken);
  const int64_t rows = std::min(kTileRows, w.shape[0] - firstRow);
  const int64_t depth = w.shape[1];
  std::vector<Sums> sums(tokens * rows);
  std::vector<double> weights;
  std::vector<double> activations;
  for (int64_t k = 0; k < depth; k += kPieceValues) {
    const int64_t length = std::min(kPieceValues, depth - k);
    weights.resize(length);
    activations.resize(tokens * length);
    for (int64_t t = 0; t < tokens; ++t) {
      decodeAt(x, firstToken + t, k, std::span(activations).subspan(t * length, length));
    }
    for (int64_t n = 0; n < rows; ++n) {
      decodeAt(w, firstRow + n, k, weights);
      for (int64_t t = 0; t < tokens; ++t) sums[(t * rows) + n].add(weights, &activations[t * length]);
    }
  }

  std::vector<double> outputs(rows);
  for (int64_t t = 0; t < tokens; ++t) {
    decodeAt(y, firstToken + t, firstRow, outputs);
    for (int64_t n = 0; n < rows; ++n) {
      const Sums& sum = sums[(t * rows) + n];
      tally.add(((firstToken + t) * y.shape[1]) + firstRow + n, outputs[n], sum.products, std::sqrt(sum.squares));
    }
  }
}

}  // namespace

Comparison checkMulMat(const HostTensor& w, const HostTensor& x, const HostTensor& y) {
  if (w.shape.size() != 2 || x.shape.size() != 2 || w.shape[1] != x.shape[1] ||
      y.shape != Shape{x.shape[0], w.shape[0]}) {
    failUsage("mul_mat takes w[N, K], x[T, K] and y[T, N], not w[", join(w.shape), "], x[", join(x.shape), "] and y[",
              join(y.shape), "]");
  }
  const std::optional<Element> output = y.format->element;
  if (!output || !isFloat(*output)) failUsage("mul_mat's y is f32, f16 or bf16, not ", y.format->name);
  // Here, since no error can leave the threads.
  w.format->requireDecoder();
  x.format->requireDecoder();

  const bool allF32 = w.format->element == Element::F32 && x.format->element == Element::F32;
  Tally total(*output, allF32 ? kF32Tolerance : kTolerance);
  const int64_t tokenTiles = (x.shape[0] + kTileTokens - 1) / kTileTokens;
  const int64_t rowTiles = (w.shape[0] + kTileRows - 1) / kTileRows;
  std::vector<Tally> tallies(tokenTiles * rowTiles, total);
  llvm::parallelFor(0, tallies.size(), [&](size_t index) {
    const auto tile = static_cast<int64_t>(index);
    checkTile(w, x, y, tile / rowTiles * kTileTokens, tile % rowTiles * kTileRows, tallies[index]);
  });
  for (const Tally& tally : tallies) total.merge(tally);
  return total.finish("y", y.shape);
}

}  // namespace tenon
