// An op on weights of one format, made ready to be timed at many shapes, and values of one dimension.
#pragma once

#include "runtime/jit.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/target.h"
#include "tools/cli/timing/sweep_form.h"

namespace tenon::cli {

struct Matrices {
  std::string format;  // empty for the one that the options give
  std::vector<MatrixShape> shapes = {};
};

// The choice of the routes, and with `isSearch` each other candidate that accepts the request, once. It is empty if the
// request is refused. `onError` hears of the candidates whose source has an error.
std::vector<Choice> listContenders(Dispatcher& dispatcher, Request request, bool isSearch,
                                   const Dispatcher::OnError& onError);

// The kernels of all steps, with all their tuning values: `stage + product<TOKENS=64>`.
Instance nameOf(const Candidate& candidate);

class TimedOp {
 public:
  struct Weights {
    std::vector<PlacedTensor> placed;  // one for each of the form's `held`; none if every request is refused
    NamedTensors distinctRows;
    int64_t storedBytes = 0;
  };

  // Compiles every kernel that will be timed, on all cores, and makes the weights. Each one may have its own
  // thread.
  TimedOp(const Options& options, const Target& target, const Matrices& matrices, std::span<const int64_t> values);

  Job& job() { return job_; }
  Jit& jit() { return jit_; }
  const SweepForm& form() const { return form_; }
  // Whether the weights repeat a few rows, so that a sample of the outputs needs only those.
  bool repeatsRows();
  // That of the first weights or input; null if the op has none.
  const Format* format() const { return format_; }
  // As stored: `q4_0`, or for split weights `q4_g64+q5_g64`.
  std::string spellFormats();
  // Hands them over, so it is called once for each shape.
  Weights takeWeights(const MatrixShape& shape) { return std::move(weights_.at(shape)); }

 private:
  Weights makeWeights(const MatrixShape& shape, int64_t value, uint64_t seed);

  Sources sources_{builtinLibrary()};
  Job job_;
  Jit jit_;
  SweepForm form_;
  const Format* format_ = nullptr;
  std::map<MatrixShape, Weights> weights_;
};

}  // namespace tenon::cli
