// Every launch is routed anew, so nothing that has changed since its plan was made can go unchecked.
#include "api/typed_op.h"

#include <set>

#include "simulator/interruption.h"

namespace tenon::api {

TypedOp::TypedOp(ServedOp& served, const TypeNames& types)
    : served_(served),
      environment_(served.environment()),
      dispatcher_(op(), types, environment_.device()),
      form_{op().name(), dispatcher_.rules(), {}, environment_.ordinal()} {
  for (const Parameter& parameter : op().interface().parameters) form_.types.push_back(types.at(parameter.name));
}

bool TypedOp::tryRoute(const TensorList& tensors, bool isForLaunch, Routed& routed) {
  expectCount(form_.op, op().interface().parameters, tensors.size());
  readRequest(form_, tensors, isForLaunch, routed.arguments);
  if (tensors.size() < form_.types.size()) completeRequest(op(), form_, routed.arguments);
  routed.choice =
      blaming(TENON_BAD_SOURCE, served_.sources(), [&] { return dispatcher_.route(routed.arguments, routed.frame); });
  if (!routed.choice) return false;
  if (routed.choice.workspaceBytes == INT64_MAX) [[unlikely]] {
    refuse(form_.op,
           {{{"a workspace whose size in bytes fits 63 bits", routed.choice.candidate->route->when.location, form_.op},
             {{"slices", routed.frame.slices()}}}});
  }
  if (routed.choice.launchesNothing()) return true;

  const Schedule& schedule = *routed.choice.candidate->schedule;
  routed.numbers.resize_for_overwrite(schedule.size());
  routed.choice.contract->readLastResults(routed.frame, routed.numbers);
  routed.key.candidate = routed.choice.candidate;
  routed.key.isBatched = routed.frame.slices() > 1;
  routed.key.specialized.clear();
  for (const int number : schedule.specialized()) routed.key.specialized.push_back(routed.numbers[number]);
  for (size_t step = 0; step < routed.key.candidate->steps.size(); ++step) {
    if (Schedule::isLong(Schedule::gridOf(step, routed.numbers)))
      routed.key.specialized.push_back(static_cast<int64_t>(step));
  }
  return true;
}

void TypedOp::route(const TensorList& tensors, bool isForLaunch, bool wantsReasons, Routed& routed) {
  if (tryRoute(tensors, isForLaunch, routed)) return;
  const auto explain = [&] { return dispatcher_.explain(routed.arguments).refusal(); };
  refuse(form_.op, wantsReasons ? blaming(TENON_BAD_SOURCE, served_.sources(), explain) : std::vector<Failure>());
}

const std::string& TypedOp::describe(const Candidate& candidate) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, isNew] = descriptions_.try_emplace(&candidate);
  if (isNew) entry->second = join(candidate.steps, " + ", &Instance::spelling);
  return entry->second;
}

Wanted TypedOp::wantedBy(const Routed& routed) const {
  return {routed.key, variantsOf(routed.choice, routed.arguments)};
}

std::vector<Variant> TypedOp::listMissing(std::span<const Wanted> wanted) const {
  std::vector<Variant> missing;
  std::set<std::string> seen;
  for (const Wanted& each : wanted) {
    for (const Variant& variant : each.variants) {
      if (!served_.jit().isLoaded(variant) && seen.insert(variant.spelling()).second) missing.push_back(variant);
    }
  }
  if (!missing.empty() && environment_.isFrozen) {
    throw Problem(TENON_FROZEN, concat("the context is frozen, and ", form_.op, " needs\n  ",
                                       join(missing, "\n  ", &Variant::spelling)));
  }
  return missing;
}

std::vector<std::shared_ptr<const Workers::Job>> TypedOp::startLoading(std::span<const Variant> variants) {
  std::vector<std::shared_ptr<const Workers::Job>> jobs;
  for (const Variant& variant : variants) {
    jobs.push_back(environment_.workers.start({&served_, variant.spelling()}, [this, variant] {
      const LogScope log(environment_.log());
      blaming(TENON_COMPILE_FAILED, served_.sources(), [&] { served_.jit().kernelFor(variant); });
    }));
  }
  return jobs;
}

// This thread does not wait for the workers to get to its kernels, since they may have a long queue.
void TypedOp::prepare(std::span<const Wanted> wanted) {
  const std::vector<Variant> missing = listMissing(wanted);
  if (missing.size() > 1) startLoading(std::span(missing).subspan(1));
  const LogScope log(environment_.log());
  for (const auto& [key, variants] : wanted) {
    if (ready_.find(key) != nullptr) continue;
    const auto load = [&] { return served_.jit().routeFor(*key.candidate, variants); };
    ready_.add(key, blaming(TENON_COMPILE_FAILED, served_.sources(), load));
  }
}

// Also for the simulator, which has its own, so that a program that passes there passes on a GPU.
void TypedOp::checkWorkspace(const Routed& routed, const tenon_launch_options& options) const {
  const auto needed = static_cast<uint64_t>(routed.choice.workspaceBytes);
  const auto start = reinterpret_cast<uint64_t>(options.workspace);
  if (start == 0 || options.workspace_bytes < needed) {
    invalid("this request to ", form_.op, " needs a workspace of ", needed, " bytes, and has ",
            start == 0 ? 0 : options.workspace_bytes);
  }
  if (start % kScratchAlignment != 0) invalid("the workspace is not on a multiple of ", kScratchAlignment, " bytes");
  for (size_t i = 0; i < routed.arguments.size(); ++i) {
    const uint64_t distance = start - static_cast<uint64_t>(routed.arguments[i].value);
    const uint64_t span = routed.frame.spanOf(i);
    if (span > 0 && (distance < span || -distance < needed))
      invalid("the workspace overlaps ", form_.rules[i].parameter->name);
  }
}

const LoadedRoute& TypedOp::readyFor(const Routed& routed) {
  if (const LoadedRoute* ready = ready_.find(routed.key)) [[likely]] {
    environment_.launchHits.fetch_add(1, std::memory_order_relaxed);
    return *ready;
  }
  environment_.launchMisses.fetch_add(1, std::memory_order_relaxed);
  prepare(std::array{wantedBy(routed)});
  return *ready_.find(routed.key);
}

void TypedOp::launch(const TensorList& tensors, const tenon_launch_options& options, bool wantsReasons) {
  Routed routed;
  route(tensors, /*isForLaunch=*/true, wantsReasons, routed);
  if (routed.choice.launchesNothing()) return;
  if (routed.choice.workspaceBytes > 0) checkWorkspace(routed, options);
  const LoadedRoute& ready = readyFor(routed);
  if (environment_.absentArch() != 0) return;
  const LaunchOptions how{.workspace = reinterpret_cast<uint64_t>(options.workspace),
                          .stream = options.stream,
                          .isDependent = (options.flags & TENON_LAUNCH_DEPENDENT) != 0,
                          .overlapsSteps = true};
  std::optional<Gpu::Scope> scope;
  std::optional<Interruption> interruption;
  if (const Gpu* gpu = environment_.gpu()) {
    scope.emplace(*gpu, Gpu::Scope::Launching);
  } else if (environment_.isInterrupted) {
    interruption.emplace(environment_.isInterrupted);
  }
  const auto start = [&] { return ready.launch(routed.arguments, routed.numbers, how); };
  if (const std::optional<Diagnostic> fault = blaming(TENON_DEVICE_ERROR, served_.sources(), start))
    throw problemOf(TENON_FAULT, served_.sources(), *fault);
}

}  // namespace tenon::api
