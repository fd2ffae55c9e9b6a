// Launches a job's choice, and says where a fault belongs.
#include "tools/cli/request/execution.h"

#include <algorithm>
#include <cmath>

namespace tenon::cli {

Execution::Execution(Job& job, const Options& options, const Target& target)
    : job_(job),
      gpu_(target.gpu()),
      keepsInputs_(options.check),
      buffers_(job.operands(), options.seed, gpu_ != nullptr),
      choice_(job.dispatcher().route(buffers_.request())),
      jit_(job.loaded(), gpu_, &kernelCache()) {}

std::optional<Diagnostic> Execution::run(const Simulation::Printer& print) {
  if (keepsInputs_) tensors_ = buffers_.inputs();
  std::optional<Diagnostic> fault = launch(print);
  if (fault && gpu_ != nullptr) return fault;
  const std::optional<Diagnostic> stray = buffers_.collect(tensors_);
  return fault ? fault : stray;
}

std::optional<Diagnostic> Execution::launch(const Simulation::Printer& print) {
  // With an empty grid, the simulator can still find an output that nothing writes.
  const auto isOutput = [](const Operand& each) { return each.isWritten() && valueCount(each.shape) > 0; };
  if (choice_.launchesNothing() && (gpu_ != nullptr || std::ranges::none_of(job_.operands(), isOutput)))
    return std::nullopt;
  const LoadedRoute route = jit_.routeFor(choice_, buffers_.request());
  const LaunchOptions options{.workspace = buffers_.workspace(choice_), .isDependent = true, .print = &print};
  if (std::optional<Diagnostic> fault = route.launch(buffers_.request(), options)) {
    // Nobody wrote the call of a motif that runs alone.
    std::erase_if(fault->notes, [&](const Note& note) {
      return note.location == job_.op().interface().location && note.message == "called from here";
    });
    return fault;
  }
  try {
    if (gpu_ != nullptr) gpu_->synchronize();
  } catch (const Error& error) {
    return Diagnostic{
        Rule::OutOfBounds, job_.op().signatureOf(*choice_.candidate->route).location,
        concat("the kernel faulted on the GPU (", error.what(), "); --device sim shows the rule and the place")};
  }
  return std::nullopt;
}

const Reference& referenceFor(Job& job) {
  if (job.reference() == nullptr)
    failUsage("--check needs an 'op' with a body, and ", job.op().name(), " has no reference");
  return *job.reference();
}

bool reportCheck(const Reference& reference, const NamedTensors& operands, Report& report) {
  const Comparison comparison = reference.check(operands);
  if (comparison.isOutside) failUsage("--check: the kernel takes this request, but ", comparison.message);
  // JSON has no infinity.
  const auto number = [](double value) { return std::isfinite(value) ? llvm::json::Value(value) : nullptr; };
  report.json["check"] = llvm::json::Object{{"passed", comparison.passed},
                                            {"relative_error", number(comparison.relativeError)},
                                            {"relative_limit", number(comparison.relativeLimit)},
                                            {"worst_share_of_limit", number(comparison.worst.share)},
                                            {"message", comparison.message}};
  report.line("check    ", comparison.passed ? "passed: " : "FAILED: ", comparison.message);
  return comparison.passed;
}

}  // namespace tenon::cli
