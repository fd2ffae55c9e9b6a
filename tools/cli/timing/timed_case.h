// One matrix on the GPU, with its copies and its floor: times and checks candidates on it, at any value of the varied
// dimension.
#pragma once

#include "tools/bench/measurement.h"
#include "tools/cli/timing/timed_op.h"
#include "tools/cli/timing/timing.h"

namespace tenon::cli {

// `problem` says what went wrong, if anything did.
using Record = std::function<void(const Measurement& row, const std::string& problem)>;

class TimedCase {
 public:
  // All must outlive it.
  TimedCase(const Options& options, const Target& target, TimedOp& timedOp, const MatrixShape& shape, Floor& floor);

  // After some of the products have run, the floor's launches take 0.4 us more for the rest of the process. So the
  // floors of all cases come before any candidate.
  void timeFloors(std::span<const int64_t> values);
  // Records a row for the routes' choice, and in a search for the other candidates; if `only` names some, just for
  // those. Throws `Error` only if the GPU cannot go on.
  void measure(int64_t t, const Record& record, const std::vector<std::string>& only = {});

 private:
  class Trial;

  // Makes the copies and times the floor, unless they are there already. Of experts, more tokens read more.
  void rotate(const Trial& trial);

  const Options& options_;
  const Target& target_;
  TimedOp& timedOp_;
  Floor& floor_;
  TimedOp::Weights weights_;
  std::optional<Rotation> rotation_;
  std::map<int64_t, double> floors_;  // by bytes
  Measurement common_;
  std::map<std::string, Measurement> latest_;  // by candidate
};

}  // namespace tenon::cli
