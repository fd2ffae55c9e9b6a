// The memory of a running reference: one slice of an operand, or an array that it has declared.
#pragma once

#include <memory>

#include "tools/reference/comparison.h"

namespace tenon::reference {

// In place of a limit.
inline constexpr double kNoLimit = -1;
inline constexpr double kUnwritten = -2;

// A view is an array and a row-major position among its views of that rank.
struct Array {
  std::string name;
  Shape shape;

  // One that is only read has a format. Without `bytes` its values are not at hand.
  const Format* format = nullptr;
  const std::byte* bytes = nullptr;
  std::unique_ptr<Array> decoded = {};  // the values of a format, whose units this array has

  // Any other has cells, each a double or the bits of an integer.
  std::vector<double> cells = {};
  bool holdsFloats = true;

  // An output also has these.
  std::vector<double> limits = {};
  std::unique_ptr<Array> actual = {};
  bool isJudged = false;
  double accuracy = 0;
  int64_t least = -1;
};

// Decodes whole rows, and keeps the latest. It serves one thread.
class RowCache {
 public:
  // The pointer lasts until the second call after this one.
  const double* rowOf(const Array& array, int64_t row);

 private:
  struct Line {
    int64_t row = -1;
    std::vector<double> values;
  };
  // Enough for a group of tokens.
  using Lines = std::array<Line, 64>;

  std::vector<std::pair<const Array*, std::unique_ptr<Lines>>> arrays_;
  const Line* latest_ = nullptr;
  std::vector<double> evicted_;
};

// Of an array whose format is an integer type.
int64_t integerAt(const Array& array, int64_t position);

// The sum of the products, and the root of the sum of their squares.
std::pair<double, double> dot(const double* a, const double* b, int64_t length);

// Compares an output's cells with what the kernel left. `firstIndex` is that of its first value in the whole batch.
Tally tally(const Array& output, int64_t firstIndex);

}  // namespace tenon::reference
