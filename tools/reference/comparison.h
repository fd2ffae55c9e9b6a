// Judges an op's outputs against their FP64 references.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tools/data/tensor.h"

namespace tenon {

// Before the rounding of the output type is added.
struct Tolerance {
  double norm = 0;    // on ‖y − ref‖ / ‖ref‖
  double output = 0;  // on each |y − ref|, as a share of that output's scale, which the op defines
  // Fewer distinct outputs than this can cancel by chance, so the limit on the norm does not apply to them.
  int64_t leastOutputs = 256;
};

struct OutputError {
  std::vector<int64_t> index = {};
  double value = 0;
  double reference = 0;
  double limit = 0;
  double share = 0;  // the error over its limit: above 1 it fails; infinite for a NaN out of place
};

struct Comparison {
  bool passed = true;
  Tolerance tolerance;
  int64_t outputs = 0;
  int64_t failedOutputs = 0;
  double relativeError = 0;  // over the finite outputs and references; infinite if another is out of place
  double relativeLimit = 0;  // with the output type's rounding
  bool normApplies = false;
  OutputError worst = {};
  std::string message = {};  // one line
};

// Sums up the errors of some outputs of one tensor. Tallies of its parts can be made in parallel and merged.
class Tally {
 public:
  // `output` is a float type.
  Tally(Element output, Tolerance tolerance);

  // `index` is row-major. A reference that is NaN or infinite must be matched. One beyond the output type's range needs
  // the infinity of its sign; within the output's limit of the range's end, a finite value is as right.
  void add(int64_t index, double value, double reference, double scale);
  void merge(const Tally& other);

  // Outputs that follow from fewer `independent` values count as only that many for the norm.
  Comparison finish(std::string_view name, const Shape& shape, int64_t independent = INT64_MAX) const;

 private:
  double roundingAt(double magnitude) const;
  void remember(double reference);

  Element output_;
  Tolerance tolerance_;
  int64_t outputs_ = 0;
  int64_t failedOutputs_ = 0;
  std::set<double> distinct_;  // references, until there are enough for the norm
  double errorSquares_ = 0;
  double referenceSquares_ = 0;
  double roundingSquares_ = 0;
  int64_t worstIndex_ = -1;
  OutputError worst_ = {};
};

}  // namespace tenon
