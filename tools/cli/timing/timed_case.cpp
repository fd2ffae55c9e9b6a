// Runs the candidates for one request in turn, the most promising first.
#include "tools/cli/timing/timed_case.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/sample.h"
#include "tools/cli/request/execution.h"

namespace tenon::cli {

using Status = Measurement::Status;

namespace {

Values fixedDimensions(const Job& job, const MatrixShape& shape) {
  Values fixed = job.values();
  for (const auto& [name, value] : dimensionsOf(job.op(), shape, 0)) fixed.erase(name);
  for (const std::string& axis : job.op().table().merge.axes) fixed.erase(axis);
  return fixed;
}

}  // namespace

// The operands of one request, other than the weights.
class TimedCase::Trial {
 public:
  Trial(const TimedCase& timedCase, int64_t t)
      : stand_(timedCase),
        job_(timedCase.timedOp_.job()),
        operands_(withoutWeights(timedCase.timedOp_)),
        buffers_(operands_, timedCase.options_.seed, /*onGpu=*/true),
        request_(buffers_.request().begin(), buffers_.request().end()),
        rows_(sampleRows(timedCase.common_.n)),
        tokens_(sampleTokens(t)),
        sample_(timedCase.weights_.distinctRows) {
    for (const size_t index : timedCase.timedOp_.weightOperands()) request_[index] = job_.operands()[index].argument(0);
    for (size_t i = 0; i < operands_.size() && timedCase.options_.check; ++i) {
      const Operand& operand = operands_[i];
      if (operand.format == nullptr) continue;
      if (operand.isWritten()) results_.try_emplace(i, *operand.format, operand.shape, operand.placement);
      if (operand.parameter->access == Access::Out) continue;
      const std::string name = operand.isWritten() ? nameBefore(operand.name()) : operand.name();
      sample_[name] = sampleOf(operand, buffers_.onHost(i));
    }
  }

  Request request() {
    aim(0);
    return request_;
  }

  int64_t bytesRead() const {
    return buffers_.bytesRead(job_.operands(), stand_.timedOp_.weightOperands(), stand_.weights_.distinctRows);
  }

  // Fills in the row, and gives what is wrong with the result.
  std::string run(const Choice& choice, std::optional<double> bestUs, Measurement& row) {
    const LoadedRoute route = stand_.timedOp_.jit().routeFor(job_.dispatcher(), choice, request_);
    row.registers = route.main().onGpu()->registers();
    for (const LoadedKernel* kernel : route.kernels()) {
      row.spillBytes = std::max<int64_t>(row.spillBytes, kernel->onGpu()->localBytes());
      row.compileMs = std::max(row.compileMs, kernel->compileMilliseconds());
    }
    if (!workspace_ || choice.workspaceBytes > workspaceBytes_) {
      workspace_.emplace(choice.workspaceBytes);
      workspaceBytes_ = choice.workspaceBytes;
    }
    const auto enqueue = [&](int64_t call, void* stream) {
      aim(call);
      route.launch(request_,
                   {.workspace = workspace_->address(), .stream = stream, .isDependent = !stand_.options_.noOverlap});
    };
    const Timing timing = timeCalls(stand_.rotation_->calls(), enqueue, bestUs);
    row.us = timing.us;
    row.status = timing.care == Timing::Care::Full ? Status::Ok : Status::Rough;
    if (!stand_.options_.check || timing.care == Timing::Care::OneCall) return {};

    buffers_.restore();
    stand_.target_.gpu()->synchronize();
    enqueue(1, nullptr);
    stand_.target_.gpu()->synchronize();
    std::string problem = check(row);
    if (!problem.empty()) row.status = Status::Wrong;
    return problem;
  }

 private:
  static std::vector<Operand> withoutWeights(TimedOp& timedOp) {
    std::vector<Operand> operands = timedOp.job().operands();
    for (const size_t index : timedOp.weightOperands()) operands[index].format = nullptr;
    return operands;
  }

  void aim(int64_t call) {
    for (const auto& [part, index] : llvm::enumerate(stand_.timedOp_.weightOperands()))
      request_[index].value = stand_.rotation_->address(call, part);
  }

  HostTensor sampleOf(const Operand& operand, const PlacedTensor& tensor) const {
    const std::map<std::string, const Indices*> sampled{{"N", &rows_}, {"T", &tokens_}};
    std::vector<const Indices*> axes(operand.shape.size());
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const auto found = sampled.find(print(operand.parameter->shape[axis]));
      if (found != sampled.end()) axes[axis] = found->second;
    }
    return takeSample(tensor, axes);
  }

  std::string check(Measurement& row) {
    for (auto& [index, result] : results_) {
      const std::string& name = operands_[index].name();
      buffers_.download(index, result);
      if (result.firstTouchedGap()) return "it wrote outside " + name;
      if (hasUnwritten(result)) return "it left some of " + name + " unwritten";
      sample_[name] = sampleOf(operands_[index], result);
    }
    const Comparison comparison = referenceFor(job_)(sample_);
    row.error = comparison.relativeError;
    return comparison.passed ? "" : "in a sample of the outputs, " + comparison.message;
  }

  const TimedCase& stand_;
  Job& job_;
  std::vector<Operand> operands_;
  Buffers buffers_;
  std::vector<Argument> request_;
  Indices rows_;
  Indices tokens_;
  NamedTensors sample_;
  std::map<size_t, PlacedTensor> results_;
  std::optional<GpuBuffer> workspace_;
  int64_t workspaceBytes_ = 0;
};

TimedCase::TimedCase(const Options& options, const Target& target, TimedOp& timedOp, const MatrixShape& shape,
                     Floor& floor)
    : options_(options), target_(target), timedOp_(timedOp), floor_(floor), weights_(timedOp.takeWeights(shape)) {
  const Format* base = timedOp.format().base();
  common_ = {.gpu = target.gpu()->name(),
             .peer = std::string(base != nullptr ? kOwnPackedPeer : kOwnPeer),
             .format = timedOp.spellFormats(),
             .n = shape.first,
             .k = shape.second,
             .weightBytes = weights_.storedBytes,
             .op = timedOp.job().op().name(),
             .dimensions = fixedDimensions(timedOp.job(), shape)};
}

void TimedCase::rotate(int64_t bytes) {
  if (rotation_ && rotation_->bytes() == bytes) return;
  if (bytes == 0) failUsage("the ids name no expert, so there is nothing to time");
  common_.weightBytes = bytes;
  std::vector<const PlacedTensor*> parts;
  parts.reserve(weights_.placed.size());
  for (const PlacedTensor& part : weights_.placed) parts.push_back(&part);
  common_.floorUs = floor_.microseconds(rotation_.emplace(parts, bytes));
}

void TimedCase::measure(int64_t t, const Record& record, const std::vector<std::string>& only) {
  Job& job = timedOp_.job();
  job.resize(dimensionsOf(job.op(), {common_.n, common_.k}, t));
  const auto rowOf = [&](const Candidate* candidate, Status status) {
    Measurement row = common_;
    row.t = t;
    row.status = status;
    row.isTaken = false;
    if (candidate == nullptr) return row;
    const Instance name = nameOf(*candidate);
    row.kernel = name.kernel;
    row.tuning = name.tuning;
    return row;
  };
  if (!job.dispatcher().route(job.sketch())) {
    const std::vector<Failure> failures = job.dispatcher().explain(job.sketch()).refusal();
    record(rowOf(nullptr, Status::Refused), failures.empty() ? "no route takes it" : describe(failures.front()));
    return;
  }

  Trial trial(*this, t);
  rotate(trial.bytesRead());
  const auto onError = [&](const Candidate& candidate, const Error& error) {
    record(rowOf(&candidate, Status::Failed), concat(describe(error.diagnostic().location), ": ", error.what()));
  };
  std::vector<Choice> choices = listContenders(job.dispatcher(), trial.request(), options_.everyTuning, onError);
  if (choices.empty()) failUsage("the routes refuse this request at the addresses that it has on the GPU");
  const Candidate* taken = choices.front().candidate;
  const auto latestUs = [&](const Choice& choice) {
    const auto found = latest_.find(nameOf(*choice.candidate).spelling());
    return found == latest_.end() || found->second.t > t ? 0.0 : found->second.us;
  };
  std::ranges::sort(llvm::drop_begin(choices), {}, latestUs);

  std::optional<double> bestUs;
  for (const Choice& choice : choices) {
    Measurement row = rowOf(choice.candidate, Status::Failed);
    row.isTaken = choice.candidate == taken;
    if (!only.empty() && !llvm::is_contained(only, row.candidate())) continue;
    // More tokens will not make it faster.
    if (bestUs && isHopeless(latestUs(choice), *bestUs)) continue;
    std::string problem;
    try {
      problem = trial.run(choice, bestUs, row);
    } catch (const Error& error) {
      row.status = Status::Failed;
      problem = error.what();
    }
    record(row, problem);
    // After a fault, every call of the driver fails.
    target_.gpu()->synchronize();
    if (row.isGood()) bestUs = std::min(row.us, bestUs.value_or(row.us));
    if (only.empty()) latest_[row.candidate()] = row;
  }
}

}  // namespace tenon::cli
