// Runs a request without printing anything.
#include "tools/cli/request/trial.h"

#include "tools/cli/request/execution.h"
#include "tools/cli/timing/timed_op.h"
#include "tools/data/witness.h"

namespace tenon::cli {
namespace {

using Outcome = Trial::Outcome;

// A block costs about as much as this many products, whatever it does.
constexpr double kWorkPerBlock = 2048;

bool isTooLarge(Job& job, const Choice& choice, double mostWork) {
  const auto atLeastOne = [](int64_t value) { return std::max(std::abs(static_cast<double>(value)), 1.0); };
  double work = 1;
  for (const Dimension& dimension : job.op().interface().dimensions)
    work *= atLeastOne(job.values().at(dimension.name));
  // An int parameter may bound a loop.
  for (const auto& [name, value] : job.values()) work = std::max(work, atLeastOne(value));
  double blocks = 1;
  for (const int64_t extent : choice.grid) blocks *= static_cast<double>(extent);
  work = std::max(work, blocks * kWorkPerBlock);
  for (const std::string_view axis : kBatchNames) {
    if (const auto extent = job.values().find(std::string(axis)); extent != job.values().end())
      work *= atLeastOne(extent->second);
  }
  work = std::max(work, static_cast<double>(choice.workspaceBytes));
  for (const Operand& operand : job.operands()) {
    if (operand.format == nullptr) continue;
    double values = atLeastOne(std::max(operand.placement.stride.value_or(0), operand.shape.back()));
    for (size_t axis = 0; axis + 1 < operand.shape.size(); ++axis) values *= atLeastOne(operand.shape[axis]);
    work = std::max(work, (values + static_cast<double>(operand.placement.offset)) * sizeof(float));
  }
  return work > mostWork;
}

std::optional<Diagnostic> findFailure(Job& job, const Options& request, const Target& target, std::string& witness) {
  Execution execution(job, request, target);
  const Choice& choice = execution.choice();
  if (!choice) return diagnose(execution.explain().refusal().front());
  if (std::optional<Diagnostic> fault = execution.run()) return fault;
  std::vector<HostTensor> outputs;
  for (const Operand& operand : job.operands()) {
    if (operand.isWritten()) outputs.push_back(execution.tensors().at(operand.name()));
  }
  witness = witnessOf(outputs);
  if (!request.check) return std::nullopt;
  const Comparison comparison = referenceFor(job).check(execution.tensors());
  if (comparison.passed || comparison.isOutside) return std::nullopt;
  return Diagnostic{Rule::Usage, job.op().signatureOf(*choice.candidate->route).location,
                    concat(choice.candidate->instance.spelling(), " differs from the reference: ", comparison.message)};
}

}  // namespace

Trial runTrial(const Options& request, Sources& sources, const Target& target, double mostWork) {
  Job job(request, sources,
          {target.arch, request.multiprocessors != 0 ? request.multiprocessors : target.multiprocessors});
  const Choice choice = job.dispatcher().route(job.sketch());
  if (isTooLarge(job, choice, mostWork)) return {Outcome::TooLarge};
  if (!choice) {
    Trial trial{Outcome::Refused, 0, {Rule::RouteGap, job.op().table().op.location, "an admitted request is refused"}};
    for (const Failure& failure : job.dispatcher().explain(job.sketch()).refusal())
      trial.diagnostic.notes.push_back({failure.predicate.location, describe(failure)});
    return trial;
  }
  const auto route = static_cast<size_t>(choice.candidate->route - job.op().table().routes.data());
  Trial trial{.route = route, .kernels = nameOf(*choice.candidate).spelling()};
  std::optional<Diagnostic> failure;
  try {
    failure = findFailure(job, request, target, trial.witness);
  } catch (const Error& error) {
    failure = error.diagnostic();
  }
  if (failure) {
    trial.outcome = Outcome::Failed;
    trial.diagnostic = *failure;
  }
  return trial;
}

}  // namespace tenon::cli
