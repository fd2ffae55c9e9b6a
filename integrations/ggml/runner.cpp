// A graph is launched directly the first time, since most shapes of a prompt never come again, and captured the second.
#include "integrations/ggml/runner.h"

namespace tenon::ggml {
namespace {

// Of fingerprints, which a program's size follows: about 40 graphs of a model with 32 layers.
constexpr size_t kMostKeptBytes = size_t{16} << 20;
constexpr size_t kMostIds = 4096;

template <class Work>
auto at(const Launch& launch, const Work& work) {
  try {
    return work();
  } catch (const Exception& error) {
    throw std::runtime_error(launch.node + ": " + error.what());
  }
}

}  // namespace

void Runner::run(uint64_t id, const std::function<Graph()>& describe) {
  if (generation_ != storage_.generation() || keptBytes_ > kMostKeptBytes) dropPrograms();
  if (known_.size() > kMostIds) known_.clear();
  const auto found = known_.find(id);
  Program& program = found != known_.end() ? *found->second : programFor(describe());
  if (id != 0) known_[id] = &program;
  start(program);
}

Runner::Program& Runner::programFor(const Graph& graph) {
  std::string fingerprint = graph.fingerprint();
  if (const auto found = programs_.find(fingerprint); found != programs_.end()) return found->second;
  Program program = prepare(graph);
  keptBytes_ += fingerprint.size();
  return programs_.emplace(std::move(fingerprint), std::move(program)).first->second;
}

Runner::Program Runner::prepare(const Graph& graph) {
  // Scheduling may unpack weights that earlier graphs are still reading.
  stream_->wait();
  Schedule schedule = scheduleOf(graph, context_, storage_);
  Program program{{}, sized<tenon_launch_options>()};
  for (Launch& launch : schedule.launches) {
    const Request& request = launch.request;
    Plan plan =
        at(launch, [&] { return context_.plan(request.op, request.tensors(), nullptr, TENON_PLAN_BACKGROUND); });
    program.options.workspace_bytes = std::max(program.options.workspace_bytes, plan.workspaceBytes());
    program.steps.push_back({std::move(launch), std::move(plan)});
  }

  const uint64_t bytes = schedule.scratchBytes + program.options.workspace_bytes;
  if (bytes > arenaBytes_ || generation_ != storage_.generation()) dropPrograms();
  if (bytes > arenaBytes_) {
    arena_.reset();
    arenaBytes_ = 0;
    arena_ = hardware_.allocate(bytes);
    arenaBytes_ = bytes;
  }
  program.options.stream = stream_->handle();
  program.options.workspace = arena_.get() + schedule.scratchBytes;
  for (Step& step : program.steps) {
    at(step.launch, [&] { return step.plan.wait(); });
    step.tensors = step.launch.request.tensors();
    for (size_t i = 0; i < step.tensors.size(); ++i) {
      const Operand& operand = step.launch.request.operands[i];
      if (operand.role != Operand::Role::Scalar) step.tensors[i].data = addressOf(operand, step.launch.homes[i]);
    }
  }
  return program;
}

std::byte* Runner::addressOf(const Operand& operand, const Home& home) {
  if (operand.constants.empty()) return home.scratch ? arena_.get() + *home.scratch : home.data;
  const auto found = constants_.find(operand.constants);
  if (found != constants_.end()) return found->second.get();
  const size_t bytes = operand.constants.size() * sizeof(float);
  Memory memory = hardware_.allocate(bytes);
  storage_.upload(memory.get(), operand.constants.data(), bytes);
  return constants_.emplace(operand.constants, std::move(memory)).first->second.get();
}

void Runner::start(Program& program) {
  const auto launchAll = [&program] {
    tenon_launch_options options = program.options;
    for (const Step& step : program.steps) {
      options.flags = step.launch.isDependent ? TENON_LAUNCH_DEPENDENT : 0;
      at(step.launch, [&] { step.plan.launch(step.tensors, options); });
    }
  };
  ++counts_.graphs;
  counts_.launches = std::ssize(program.steps);
  if (!program.hasRun || program.steps.empty()) {
    launchAll();
    program.hasRun = true;
    return;
  }
  if (!program.replay) program.replay = stream_->record(launchAll);
  program.replay();
  ++counts_.replays;
}

void Runner::dropPrograms() {
  stream_->wait();
  known_.clear();
  programs_.clear();
  keptBytes_ = 0;
  generation_ = storage_.generation();
}

}  // namespace tenon::ggml
