// Gathers each instruction's operands into plain matrices, and adds their product to the threads' sums.
#include "simulator/tensor_cores.h"

#include "dialect/tensor_cores.h"
#include "simulator/floats.h"

namespace tenon::simulator {
namespace {

constexpr Scalar kSingle{32, Element::F32};

struct Matrix {
  int rows;
  int columns;
  std::vector<double> values = std::vector<double>(static_cast<size_t>(rows) * columns);

  double& at(int row, int column) { return values[row * columns + column]; }
  const double* rowAt(int row) const { return &values[row * columns]; }
};

// How an operand's registers hold it.
struct Input {
  Input(const Meeting& meeting, Scalar type, const char* unsignedFlag)
      : element(meeting.isFloat                        ? type.format
                : meeting.flags.contains(unsignedFlag) ? Element::U8
                                                       : Element::I8) {}

  double decode(int64_t bits) const { return decodeElement(element, bits); }
  int inWord() const { return 4 / sizeOf(element); }
  int depth() const { return 8 * inWord(); }

  Element element;
};

// Where element i of a thread's fragments lies, in A and in the sums. Neighbours come in runs of `width`.
int rowOf(int thread, int i, int width = 2) {
  return 16 * (thread / kWarpSize) + thread % kWarpSize / 4 + 8 * (i / width % 2);
}
int columnOf(int thread, int i, int width = 2) { return width * (4 * (i / width / 2) + thread % 4) + i % width; }

// `registerOf` gives the register of each of a thread's elements.
template <class RegisterOf>
Matrix fromFragments(std::span<const Thread> threads, int columns, Input type, RegisterOf registerOf) {
  Matrix matrix{static_cast<int>(threads.size() / 2), columns};
  const int width = type.inWord();
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    for (int i = 0; i < columns / 2; ++i)
      matrix.at(rowOf(thread, i, width), columnOf(thread, i, width)) =
          type.decode(threads[thread].registers[registerOf(i)]);
  }
  return matrix;
}

template <class BitsAt>
Matrix fromMemory(int rows, int columns, Input type, BitsAt bitsAt) {
  Matrix matrix{rows, columns};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) matrix.at(row, column) = type.decode(bitsAt(row, column));
  }
  return matrix;
}

// The exponent that the tensor cores see, which is the least normal one for a subnormal.
int exponentOf(double value, Element element) { return std::max(std::ilogb(value), 1 - layoutOf(element).bias()); }

double cutBelow(double value, int exponent) { return std::ldexp(std::trunc(std::ldexp(value, -exponent)), exponent); }

// Each step cuts its terms and the sum so far to a few bits below the largest of them, and then its result.
void addShortProduct(const Matrix& a, const Matrix& b, std::array<Element, 2> inputs, std::span<Thread> threads,
                     const Meeting& meeting) {
  const ir::ProductKind& kind = ir::productKindOf(inputs[0]);
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    std::vector<int64_t>& registers = threads[thread].registers;
    for (int i = 0; i < b.columns / 2; ++i) {
      const double* row = a.rowAt(rowOf(thread, i));
      const auto column = [&](int k) { return b.rowAt(k)[columnOf(thread, i)]; };
      double sum = decodeFloat(kF32, registers[meeting.operands[0] + i]);
      for (int first = 0; first < a.columns; first += kind.depth()) {
        int largest = exponentOf(std::isfinite(sum) ? sum : 0, Element::F32);
        for (int k = first; k < first + kind.depth(); ++k) {
          if (std::isnormal(row[k] * column(k)))
            largest = std::max(largest, exponentOf(row[k], inputs[0]) + exponentOf(column(k), inputs[1]));
        }
        const int last = largest - kind.wgmmaFractionBits;
        sum = cutBelow(sum, last);
        for (int k = first; k < first + kind.depth(); ++k) sum += cutBelow(row[k] * column(k), last);
        if (std::isnormal(sum)) sum = cutBelow(sum, std::ilogb(sum) - kind.wgmmaFractionBits);
      }
      registers[meeting.result + i] = encodeFloat(kSingle, sum);
    }
  }
}

void addProduct(const Matrix& a, const Matrix& b, std::span<Thread> threads, Register sums, const Meeting& meeting) {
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
      const double own = product.at(rowOf(thread, i), columnOf(thread, i));
      registers[meeting.result + i] = meeting.isFloat
                                          ? encodeFloat(kSingle, own + decodeFloat(kF32, registers[sums + i]))
                                          : wrapTo(Element::I32, static_cast<int64_t>(own) + registers[sums + i]);
    }
  }
}

}  // namespace

void multiplyMatrices(const Meeting& meeting, std::span<Thread> warp, std::span<const int64_t> /*read*/) {
  const Input left(meeting, meeting.types[0], "aUnsigned");
  const int width = left.inWord();
  const Matrix b = fromMemory(left.depth(), 8, {meeting, meeting.types[1], "bUnsigned"}, [&](int k, int n) {
    return warp[4 * n + k / width % 4].registers[meeting.operands[1] + width * (k / width / 4) + k % width];
  });
  addProduct(fromFragments(warp, left.depth(), left, [&](int i) { return meeting.operands[0] + i; }), b, warp,
             meeting.operands[2], meeting);
}

// The operands are the sums, the tile, and the four steps of `a`. A tile of u16 holds what `a` does.
void multiplyByTile(const Meeting& meeting, std::span<Thread> group, std::span<const int64_t> tile) {
  const Input left(meeting, meeting.types.back(), "aUnsigned");
  const Input right = left.inWord() == 2 ? left : Input(meeting, meeting.types[1], "bUnsigned");
  const int depth = 4 * left.depth();
  const int step = left.depth() / 2;
  const Matrix a = fromFragments(group, depth, left, [&](int i) { return meeting.operands[2 + i / step] + i % step; });
  const Matrix b =
      fromMemory(depth, 2 * meeting.count, right, [&](int k, int n) { return tile[depth * n + (k ^ step * (n % 8))]; });
  if (ir::productKindOf(left.element).wgmmaFractionBits > 0)
    return addShortProduct(a, b, {left.element, right.element}, group, meeting);
  addProduct(a, b, group, meeting.operands[0], meeting);
}

// The operands are the sums, and then A and B, each with its first row and column.
void multiplyTiles(const Meeting& meeting, std::span<Thread> group, std::span<const int64_t> tiles) {
  const Input type(meeting, meeting.types[1], "aUnsigned");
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
  const Matrix b = stored(tiles.last(depth * columns), depth, columns, "bTransposed");
  if (ir::productKindOf(type.element).wgmmaFractionBits > 0)
    return addShortProduct(a, b, {type.element, type.element}, group, meeting);
  addProduct(a, b, group, meeting.operands[0], meeting);
}

}  // namespace tenon::simulator
