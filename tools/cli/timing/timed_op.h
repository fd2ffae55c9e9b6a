// An op on weights of one format, made ready to be timed at many shapes and token counts.
#pragma once

#include "runtime/jit.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/target.h"
#include "tools/reference/reference.h"

namespace tenon::cli {

using MatrixShape = std::pair<int64_t, int64_t>;  // N and K

struct Matrices {
  std::string format;  // empty for the one that the options give
  std::vector<MatrixShape> shapes = {};
};

// `N, K`
std::string spellShape(const Parameter& parameter);

// The inputs of shape [N, K] or [E, N, K], by index. Of a layer of experts they are all stable inputs, with those of
// shape [E, I, H] first. Fails unless there is one, and the op has a dimension T.
std::vector<size_t> findWeightOperands(const Op& op);

// Whether it has weights of a shape such as [NQ + NK, K], as the projections do. A sweep then has the one set of types
// and sizes that `--type` and `--set` give.
bool hasSplitWeights(const Op& op);

// What the first of those calls N and K, and their values for a request.
std::array<std::string, 2> matrixDimensions(const Op& op);
Values dimensionsOf(const Op& op, const MatrixShape& shape, int64_t tokens);

// The choice of the routes, and with `isSearch` each other candidate that accepts the request, once. It is empty if the
// request is refused. `onError` hears of the candidates whose source has an error.
std::vector<Choice> listContenders(Dispatcher& dispatcher, Request request, bool isSearch,
                                   const Dispatcher::OnError& onError);

// The kernels of all steps, with all their tuning values: `stage + product<TOKENS=64>`.
Instance nameOf(const Candidate& candidate);

class TimedOp {
 public:
  struct Weights {
    std::vector<PlacedTensor> placed;  // one for each weight operand; none if every request is refused
    NamedTensors distinctRows;
    int64_t storedBytes = 0;
  };

  // Compiles every kernel that will be timed, on all cores, and makes the weights. Each one may have its own
  // thread.
  TimedOp(const Options& options, const Target& target, const Matrices& matrices, std::span<const int64_t> tokens);

  Job& job() { return job_; }
  Jit& jit() { return jit_; }
  const std::vector<size_t>& weightOperands() const { return weightOperands_; }
  // That of the first weights.
  const Format& format() const { return *format_; }
  // As stored: `q4_0`, or for split weights `q4_g64+q5_g64`.
  std::string spellFormats();
  // Hands them over, so it is called once for each shape.
  Weights takeWeights(const MatrixShape& shape) { return std::move(weights_.at(shape)); }

 private:
  Weights makeWeights(const MatrixShape& shape, uint64_t seed);

  Sources sources_{builtinLibrary()};
  Job job_;
  Jit jit_;
  std::vector<size_t> weightOperands_;
  const Format* format_ = nullptr;
  std::map<MatrixShape, Weights> weights_;
};

}  // namespace tenon::cli
