// Runs the candidates for one request in turn, the most promising first.
#include "tools/cli/timing/timed_case.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/sample.h"
#include "tools/cli/request/execution.h"
#include "tools/cli/timing/weights.h"

namespace tenon::cli {

using Status = Measurement::Status;

namespace {

Values fixedDimensions(const Job& job, const SweepForm& form) {
  Values fixed = job.values();
  for (const auto& [name, value] : form.dimensionsAt({}, 0)) fixed.erase(name);
  std::erase_if(fixed, [&](const auto& each) {
    return job.follows({.kind = Expr::Kind::Name, .location = {}, .text = each.first}, form.varied);
  });
  return fixed;
}

}  // namespace

// The operands of one request, other than the weights that are held.
class TimedCase::Trial {
 public:
  explicit Trial(const TimedCase& timedCase)
      : case_(timedCase),
        job_(timedCase.timedOp_.job()),
        held_(timedCase.timedOp_.form().held),
        rotated_(held_.empty() ? findRotated(job_) : held_),
        operands_(withoutHeld()),
        buffers_(operands_, timedCase.options_.seed, /*onGpu=*/true),
        request_(buffers_.request().begin(), buffers_.request().end()) {
    for (const size_t index : held_) request_[index] = job_.operands()[index].argument(0);
    if (timedCase.options_.check) sampleInputs();
  }

  std::vector<const PlacedTensor*> rotatedParts() const {
    std::vector<const PlacedTensor*> parts;
    for (const auto& [part, index] : llvm::enumerate(rotated_))
      parts.push_back(held_.empty() ? &buffers_.onHost(index) : &case_.weights_.placed[part]);
    return parts;
  }

  Request request() {
    aim(0);
    return request_;
  }

  int64_t bytesRead() const { return cli::bytesRead(job_, buffers_, rotated_, case_.weights_.distinctRows); }

  // Fills in the row, and gives what is wrong with the result.
  std::string run(const Choice& choice, std::optional<double> bestUs, Measurement& row) {
    const LoadedRoute route = case_.timedOp_.jit().routeFor(choice, request_);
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
                   {.workspace = workspace_->address(), .stream = stream, .isDependent = !case_.options_.noOverlap});
    };
    const Timing timing = timeCalls(case_.rotation_->calls(), enqueue, bestUs);
    row.us = timing.us;
    row.status = timing.care == Timing::Care::Full ? Status::Ok : Status::Rough;
    if (!case_.options_.check || timing.care == Timing::Care::OneCall) return {};

    buffers_.restore();
    case_.target_.gpu()->synchronize();
    enqueue(1, nullptr);
    case_.target_.gpu()->synchronize();
    std::string problem = check(row);
    if (!problem.empty()) row.status = Status::Wrong;
    return problem;
  }

 private:
  std::vector<Operand> withoutHeld() const {
    std::vector<Operand> operands = job_.operands();
    for (const size_t index : held_) operands[index].format = nullptr;
    return operands;
  }

  void aim(int64_t call) {
    for (const auto& [part, index] : llvm::enumerate(rotated_))
      request_[index].value = case_.rotation_->address(call, part);
  }

  // Only a view of elements can be cut, or the rows of weights that repeat theirs.
  void chooseSamples() {
    if (job_.declaration() == nullptr) return;
    for (const std::string& name : job_.declaration()->separable) {
      if (!job_.values().contains(name)) continue;
      const bool isRows = case_.timedOp_.repeatsRows() && name == case_.timedOp_.form().matrix->front();
      const auto resists = [&](const Operand& each) {
        return llvm::any_of(each.parameter->shape, [&](const Expr& extent) { return mentions(extent, name); }) &&
               (each.format == nullptr ? !isRows : !each.format->element);
      };
      if (llvm::none_of(operands_, resists))
        sampled_[name] = (isRows ? sampleRows : sampleTokens)(job_.values().at(name));
    }
  }

  void sampleInputs() {
    chooseSamples();
    sample_ = buffers_.inputs();
    sample_.insert(case_.weights_.distinctRows.begin(), case_.weights_.distinctRows.end());
    for (const auto& [index, operand] : llvm::enumerate(operands_)) {
      if (operand.format == nullptr) continue;
      if (operand.isWritten()) results_.try_emplace(index, *operand.format, operand.shape, operand.placement);
      if (operand.parameter->access == Access::Out || !operand.format->element) continue;
      sample_[operand.isWritten() ? nameBefore(operand.name()) : operand.name()] =
          sampleOf(operand, buffers_.onHost(index));
    }
  }

  HostTensor sampleOf(const Operand& operand, const PlacedTensor& tensor) const {
    std::vector<const Indices*> axes;
    axes.reserve(operand.parameter->shape.size());
    for (const Expr& extent : operand.parameter->shape)
      axes.push_back(sampled_.contains(print(extent)) ? &sampled_.at(print(extent)) : nullptr);
    return llvm::all_of(axes, [](const Indices* each) { return each == nullptr; }) ? tensor.gather()
                                                                                   : takeSample(tensor, axes);
  }

  std::string check(Measurement& row) {
    for (auto& [index, result] : results_) {
      const std::string& name = operands_[index].name();
      buffers_.download(index, result);
      if (result.firstTouchedGap()) return "it wrote outside " + name;
      if (hasUnwritten(result)) return "it left some of " + name + " unwritten";
      sample_[name] = sampleOf(operands_[index], result);
    }
    const Comparison comparison = referenceFor(job_).check(sample_);
    row.error = comparison.relativeError;
    return comparison.passed ? "" : "in a sample of the outputs, " + comparison.message;
  }

  const TimedCase& case_;
  Job& job_;
  std::vector<size_t> held_;
  std::vector<size_t> rotated_;
  std::vector<Operand> operands_;
  Buffers buffers_;
  std::vector<Argument> request_;
  std::map<std::string, Indices> sampled_;  // by dimension
  NamedTensors sample_;
  std::map<size_t, PlacedTensor> results_;
  std::optional<GpuBuffer> workspace_;
  int64_t workspaceBytes_ = 0;
};

TimedCase::TimedCase(const Options& options, const Target& target, TimedOp& timedOp, const MatrixShape& shape,
                     Floor& floor)
    : options_(options), target_(target), timedOp_(timedOp), floor_(floor), weights_(timedOp.takeWeights(shape)) {
  const Format* base = timedOp.format() != nullptr ? timedOp.format()->base : nullptr;
  common_ = {.gpu = target.gpu()->name(),
             .peer = std::string(base != nullptr ? kOwnPackedPeer : kOwnPeer),
             .format = timedOp.spellFormats(),
             .n = shape.first,
             .k = shape.second,
             .weightBytes = weights_.storedBytes,
             .op = timedOp.job().op().name(),
             .dimensions = fixedDimensions(timedOp.job(), timedOp.form()),
             .varied = timedOp.form().varied};
}

void TimedCase::rotate(const Trial& trial) {
  const int64_t bytes = trial.bytesRead();
  if (rotation_ && rotation_->bytes() == bytes && !timedOp_.form().held.empty()) return;
  if (bytes == 0) failUsage("the ids name no expert, so there is nothing to time");
  common_.weightBytes = bytes;
  const Rotation& rotation = rotation_.emplace(trial.rotatedParts(), bytes);
  if (!floors_.contains(bytes)) floors_[bytes] = floor_.microseconds(rotation);
  common_.floorUs = floors_[bytes];
}

void TimedCase::timeFloors(std::span<const int64_t> values) {
  Job& job = timedOp_.job();
  const std::vector<size_t>& held = timedOp_.form().held;
  for (const int64_t t : values) {
    job.resize(timedOp_.form().dimensionsAt({common_.n, common_.k}, t));
    if (!job.dispatcher().route(job.sketch())) continue;
    rotate(Trial(*this));
    // Plain matrices have one floor.
    if (!held.empty() && llvm::all_of(held, [&](size_t each) { return job.operands()[each].shape.size() < 3; })) break;
  }
  rotation_.reset();
}

void TimedCase::measure(int64_t t, const Record& record, const std::vector<std::string>& only) {
  Job& job = timedOp_.job();
  job.resize(timedOp_.form().dimensionsAt({common_.n, common_.k}, t));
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

  Trial trial(*this);
  rotate(trial);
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
