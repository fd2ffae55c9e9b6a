// Gathers each instruction's operands into plain matrices, and adds their product to the threads' sums.
#include "simulator/tensor_cores.h"

#include "simulator/floats.h"

namespace tenon::simulator {
namespace {

struct Matrix {
  int rows;
  int columns;
  std::vector<double> values = std::vector<double>(static_cast<size_t>(rows) * columns);

  double& at(int row, int column) { return values[row * columns + column]; }
  const double* rowAt(int row) const { return &values[row * columns]; }
};

// Where element i of a thread's fragments lies, in A and in the sums.
int rowOf(int thread, int i) { return 16 * (thread / kWarpSize) + thread % kWarpSize / 4 + 8 * (i / 2 % 2); }
int columnOf(int thread, int i) { return 8 * (i / 4) + 2 * (thread % 4) + i % 2; }

// `registerOf` gives the register of each of a thread's elements.
template <class RegisterOf>
Matrix fromFragments(std::span<const Thread> threads, int columns, Scalar type, RegisterOf registerOf) {
  Matrix matrix{static_cast<int>(threads.size() / 2), columns};
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    for (int i = 0; i < columns / 2; ++i)
      matrix.at(rowOf(thread, i), columnOf(thread, i)) = decodeFloat(type, threads[thread].registers[registerOf(i)]);
  }
  return matrix;
}

template <class BitsAt>
Matrix fromMemory(int rows, int columns, Scalar type, BitsAt bitsAt) {
  Matrix matrix{rows, columns};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) matrix.at(row, column) = decodeFloat(type, bitsAt(row, column));
  }
  return matrix;
}

void addProduct(const Matrix& a, const Matrix& b, std::span<Thread> threads, Register sums, Register result) {
  constexpr Scalar kSingle{32, Element::F32};
  Matrix product{a.rows, b.columns};
  for (int row = 0; row < a.rows; ++row) {
    double* into = &product.at(row, 0);
    for (int k = 0; k < a.columns; ++k) {
      const double factor = a.rowAt(row)[k];
      const double* from = b.rowAt(k);
      for (int column = 0; column < b.columns; ++column) into[column] += factor * from[column];
    }
  }
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    std::vector<int64_t>& registers = threads[thread].registers;
    for (int i = 0; i < b.columns / 2; ++i) {
      registers[result + i] = encodeFloat(
          kSingle, product.at(rowOf(thread, i), columnOf(thread, i)) + decodeFloat(kF32, registers[sums + i]));
    }
  }
}

}  // namespace

void multiplyMatrices(const Meeting& meeting, std::span<Thread> warp, std::span<const int64_t> /*read*/) {
  const Scalar type = meeting.types[0];
  const Matrix b = fromMemory(16, 8, type, [&](int k, int n) {
    return warp[4 * n + k % 8 / 2].registers[meeting.operands[1] + 2 * (k / 8) + k % 2];
  });
  addProduct(fromFragments(warp, 16, type, [&](int i) { return meeting.operands[0] + i; }), b, warp,
             meeting.operands[2], meeting.result);
}

// The operands are the sums, the tile, and the four steps of `a`.
void multiplyByTile(const Meeting& meeting, std::span<Thread> group, std::span<const int64_t> tile) {
  constexpr int kDepth = 64;
  const Scalar type = meeting.types.back();
  const Matrix b =
      fromMemory(kDepth, 2 * meeting.count, type, [&](int k, int n) { return tile[kDepth * n + (k ^ 8 * (n % 8))]; });
  addProduct(fromFragments(group, kDepth, type, [&](int i) { return meeting.operands[2 + i / 8] + i % 8; }), b, group,
             meeting.operands[0], meeting.result);
}

// The operands are the sums, and then A and B, each with its first row and column.
void multiplyTiles(const Meeting& meeting, std::span<Thread> group, std::span<const int64_t> tiles) {
  const Scalar type = meeting.types[4];
  const bool isShared = meeting.accesses.size() == 2;
  const int rows = static_cast<int>(group.size() / 2);
  const int columns = 2 * meeting.count;
  const int depth = static_cast<int>(tiles.size()) / (columns + (isShared ? rows : 0));
  const auto stored = [&](std::span<const int64_t> tile, int height, int width, const char* flag) {
    const bool isTransposed = meeting.flags.contains(flag);
    return fromMemory(height, width, type, [&](int row, int column) {
      return tile[isTransposed ? column * height + row : row * width + column];
    });
  };
  const Matrix a = isShared ? stored(tiles, rows, depth, "aTransposed")
                            : fromFragments(group, depth, type, [&](int i) { return meeting.operands[1] + i; });
  addProduct(a, stored(tiles.last(depth * columns), depth, columns, "bTransposed"), group, meeting.operands[0],
             meeting.result);
}

}  // namespace tenon::simulator
