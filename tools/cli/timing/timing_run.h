// What `bench` and `tune` share: the formats, shapes and token counts to time, and the record of the results.
#pragma once

#include <fstream>
#include <set>

#include "tools/cli/timing/timed_case.h"

namespace tenon::cli {

// `options`, with `mul_mat` as the op if they name none.
Options withDefaultOp(Options options);

// Each of `--formats` at each of `--shapes`. Without the latter, the shape of `--set`, or else the baseline's five.
// Split weights count as one matrix with the rows of all, and an op without a matrix has the shape 0 x 0.
std::vector<Matrices> parseMatrices(const Options& options, Sources& sources);
// The values of a dimension in rising order: from `--vary` or `--tokens`, else from `--set`, else from `fallback`.
std::vector<int64_t> parseValues(const Options& options, const std::string& dimension,
                                 const std::vector<std::string>& fallback);

// `q4_0_packed 4096x4096 T=8`
std::string describeRequest(const Measurement& row);

class TimingRun {
 public:
  // Times the rest of what a command wants of one matrix. It is given that matrix's rows so far.
  using FollowUp =
      std::function<void(TimedCase& timedCase, const Record& record, const std::vector<Measurement>& rows)>;

  // Both must outlive it. Fails without a GPU.
  TimingRun(const Options& options, Report& report);

  // Times each matrix at each token count. Rows go to `--csv` as they come, and problems to the report. A fault of the
  // GPU ends it early.
  void run(const std::vector<Matrices>& matrices, std::span<const int64_t> values, const FollowUp& followUp = {});

  const std::vector<Measurement>& rows() const { return rows_; }
  bool isComplete() const { return isComplete_; }
  // Whether it is complete, and nothing failed to run or gave a wrong result.
  bool isClean() const;

 private:
  std::vector<std::unique_ptr<TimedOp>> prepare(const std::vector<Matrices>& matrices, std::span<const int64_t> values);
  void add(const Measurement& row, const std::string& problem);

  const Options& options_;
  Report& report_;
  Target target_;
  std::ofstream csv_;
  std::vector<Measurement> rows_;
  llvm::json::Array problems_;
  std::set<std::string> reported_;
  bool isComplete_ = true;
};

}  // namespace tenon::cli
