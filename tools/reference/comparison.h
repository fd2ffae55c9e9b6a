// Judges an op's outputs against their FP64 references.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/DenseSet.h>

#include "tools/data/tensor.h"

namespace tenon {

// A row of this many values has the limit on the norm by itself. Fewer can cancel by chance, so an output whose
// elements have limits of their own needs as many distinct ones for it.
inline constexpr int64_t kLongRow = 256;

struct OutputError {
  std::vector<int64_t> index = {};
  double value = 0;
  double reference = 0;
  std::optional<double> limit = {};
  double share = 0;  // the error over its limit: above 1 it fails; infinite for a NaN out of place
};

struct Comparison {
  bool passed = true;
  int64_t outputs = 0;
  int64_t failedOutputs = 0;
  double relativeError = 0;  // over the finite outputs and references; infinite if another is out of place
  double relativeLimit = 0;  // with the output type's rounding
  bool normApplies = false;
  OutputError worst = {};
  std::string message = {};  // one line
  bool isOutside = false;    // of the op's contract, so that nothing was compared
};

// Sums up the errors of some outputs of one tensor. Tallies of its parts can be made in parallel and merged.
class Tally {
 public:
  // ‖y − ref‖ / ‖ref‖ may be `accuracy`, once there are `least` distinct references.
  Tally(Element output, double accuracy, int64_t least) : output_(output), accuracy_(accuracy), least_(least) {}

  // `index` is row-major. A reference that is NaN or infinite must be matched. One beyond the output type's range needs
  // the infinity of its sign; within the output's limit of the range's end, a finite value is as right. A value whose
  // limit is 0 does not count for the norm.
  void add(int64_t index, double value, double reference, std::optional<double> limit);
  void merge(const Tally& other);
  // Likewise, for the tally of one long row.
  void mergeRow(const Tally& row, int64_t firstIndex);

  Comparison finish(std::string_view name, const Shape& shape) const;

 private:
  struct Norm {
    double errors = 0;  // each is a sum of squares
    double references = 0;
    double allowed = 0;
    double roundings = 0;

    void add(const Norm& other);
    bool holds() const;
    double error() const;
    double limit() const;
  };

  double roundingAt(double magnitude, bool isExact) const;
  bool normApplies() const { return std::ssize(distinct_) >= least_; }
  void rank(int64_t index, const OutputError& error);

  Element output_;
  double accuracy_;
  int64_t least_;
  int64_t outputs_ = 0;
  int64_t failedOutputs_ = 0;
  llvm::DenseSet<uint64_t> distinct_;  // the bits of references, until there are enough for the norm
  Norm norm_;
  Norm unlimited_;  // of the values that have no limit of their own, however few they are
  std::optional<std::pair<int64_t, Norm>> failedRow_;  // the first, by the index of its first value
  int64_t worstIndex_ = -1;
  OutputError worst_ = {};
};

}  // namespace tenon
