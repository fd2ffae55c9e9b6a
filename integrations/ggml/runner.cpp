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
  std::shared_lock forms = storage_.keepForms();
  if (generation_ != storage_.generation() || keptBytes_ > kMostKeptBytes) dropPrograms();
  if (known_.size() > kMostIds) known_.clear();
  const auto found = known_.find(id);
  Program& program = found != known_.end() ? *found->second : programFor(describe(), forms);
  if (id != 0) known_[id] = &program;
  // Only a wait hears of a kernel's fault, and ggml takes a status from no later call.
  try {
    start(program);
  } catch (...) {
    stream_->wait();
    throw;
  }
  stream_->wait();
}

void Runner::expect(const Graph& graph, bool compiles) {
  const Schedule schedule = scheduleOf(graph, context_, storage_);
  if (compiles) forecast_.add(schedule);
  uint64_t workspace = 0;
  for (const Launch& launch : schedule.launches) {
    const tenon_route route = at(launch, [&] { return context_.route(launch.request.op, launch.request.tensors()); });
    workspace = std::max(workspace, route.workspace_bytes);
  }
  promise(std::max(schedule.scratchBytes + workspace, arenaBytes_ + promisedBytes_) - arenaBytes_);
}

void Runner::promise(uint64_t bytes) {
  hardware_.promisedBytes += static_cast<int64_t>(bytes - std::exchange(promisedBytes_, bytes));
}

Runner::Program& Runner::programFor(const Graph& graph, std::shared_lock<std::shared_mutex>& forms) {
  std::string fingerprint = graph.fingerprint();
  if (const auto found = programs_.find(fingerprint); found != programs_.end()) return found->second;
  Schedule schedule = scheduleOf(graph, context_, storage_);
  while (!schedule.toUnpack.empty()) {
    forms.unlock();
    for (const Tensor* tensor : schedule.toUnpack) storage_.unpack(*tensor);
    forms = storage_.keepForms();
    dropPrograms();
    schedule = scheduleOf(graph, context_, storage_);
  }
  Program program = prepare(std::move(schedule));
  keptBytes_ += fingerprint.size();
  return programs_.emplace(std::move(fingerprint), std::move(program)).first->second;
}

Runner::Program Runner::prepare(Schedule schedule) {
  Program program{{}, sized<tenon_launch_options>()};
  if (plans_.size() > kMostIds) plans_.clear();
  program.steps.reserve(schedule.launches.size());
  std::vector<const Step*> compiling;
  for (Launch& launch : schedule.launches) {
    Step& step = program.steps.emplace_back(std::move(launch));
    const Request& request = step.launch.request;
    step.tensors = request.tensors();
    std::shared_ptr<const Plan>& plan = plans_[request.fingerprint()];
    if (!plan) {
      at(step.launch, [&] {
        plan = std::make_shared<Plan>(context_.plan(request.op, step.tensors, nullptr, TENON_PLAN_BACKGROUND));
      });
      compiling.push_back(&step);
    }
    step.plan = plan;
    program.options.workspace_bytes = std::max(program.options.workspace_bytes, plan->workspaceBytes());
  }
  for (const Step* step : compiling) at(step->launch, [&] { return step->plan->wait(); });

  const uint64_t bytes = schedule.scratchBytes + program.options.workspace_bytes;
  if (bytes > arenaBytes_) {
    dropPrograms();
    const uint64_t wanted = std::max(arenaBytes_ + promisedBytes_, bytes);
    arena_.reset();
    arenaBytes_ = 0;
    arena_ = hardware_.allocate(wanted);
    arenaBytes_ = wanted;
    promise(0);
  }
  program.options.stream = stream_->handle();
  if (arena_) program.options.workspace = hardware_.forKernels(arena_.get() + schedule.scratchBytes);
  for (Step& step : program.steps) {
    for (size_t i = 0; i < step.tensors.size(); ++i)
      step.addresses.push_back(addressOf(step.launch.request.operands[i], step.launch.homes[i]));
  }
  return program;
}

// Null for a scalar, and for an empty operand that has no tensor.
std::byte* Runner::addressOf(const Operand& operand, const Home& home) {
  if (operand.constants.empty()) return home.scratch ? arena_.get() + *home.scratch : home.data;
  std::string bytes(reinterpret_cast<const char*>(operand.constants.data()),
                    operand.constants.size() * sizeof(int32_t));
  const auto found = constants_.find(bytes);
  if (found != constants_.end()) return found->second.get();
  Memory memory = hardware_.allocate(bytes.size());
  storage_.upload(memory.get(), bytes.data(), bytes.size());
  return constants_.emplace(std::move(bytes), std::move(memory)).first->second.get();
}

void Runner::start(Program& program) {
  const auto launchAll = [this, &program] {
    tenon_launch_options options = program.options;
    for (Step& step : program.steps) {
      for (size_t i = 0; i < step.tensors.size(); ++i) {
        if (step.addresses[i] != nullptr) step.tensors[i].data = hardware_.forKernels(step.addresses[i]);
      }
      options.flags = step.launch.isDependent ? TENON_LAUNCH_DEPENDENT : 0;
      at(step.launch, [&] { step.plan->launch(step.tensors, options); });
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
  known_.clear();
  programs_.clear();
  keptBytes_ = 0;
  generation_ = storage_.generation();
}

}  // namespace tenon::ggml
