// A new graph is launched while it is scheduled, so the GPU hides most of the host's work. Few of a server's shapes
// come often, so only those are captured, and that too while the GPU is busy.
#include "integrations/ggml/runner.h"

#include <algorithm>

namespace tenon::ggml {
namespace {

// Of fingerprints, which a program's size follows: about 24 graphs of a model with 32 layers.
constexpr size_t kMostKeptBytes = size_t{8} << 20;
constexpr size_t kLeastKeptPrograms = 8;
constexpr int64_t kRunsBeforeReplay = 3;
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
  Forms forms = storage_.keepForms();
  if (const uint64_t now = storage_.generation(); std::exchange(generation_, now) != now) dropPrograms();
  // Only a wait hears of a kernel's fault, and ggml takes a status from no later call.
  try {
    start(id, describe, forms);
  } catch (...) {
    stream_->wait();
    throw;
  }
  evictPrograms();
  stream_->wait();
}

void Runner::expect(const Graph& graph, bool compiles) {
  uint64_t scratch = 0;
  uint64_t workspace = 0;
  Requests requests;
  const auto count = [&](const Launch& launch) {
    requests.push_back(launch.request);
    const tenon_route route = at(launch, [&] { return context_.route(launch.request.op, launch.request.tensors()); });
    scratch = launch.scratchBytes;
    workspace = std::max(workspace, aligned(route.workspace_bytes));
  };
  schedule(graph, device_, {count, [](auto) {}});
  if (compiles) forecast_.add(requests);
  promise(std::max(scratch + workspace, arenaBytes_ + promisedBytes_) - arenaBytes_);
}

void Runner::promise(uint64_t bytes) {
  hardware_.promisedBytes += static_cast<int64_t>(bytes - std::exchange(promisedBytes_, bytes));
}

void Runner::start(uint64_t id, const std::function<Graph()>& describe, Forms& forms) {
  Program* program = knows(id) ? known_.at(id) : nullptr;
  if (program != nullptr) {
    startAgain(*program);
  } else {
    const Graph graph = describe();
    std::string fingerprint = graph.fingerprint();
    if (const auto found = programs_.find(fingerprint); found != programs_.end()) {
      startAgain(*(program = &found->second));
    } else {
      Program made = startNew(graph, forms);
      keptBytes_ += fingerprint.size();
      program = &programs_.emplace(std::move(fingerprint), std::move(made)).first->second;
    }
    if (known_.size() >= kMostIds) known_.clear();
    if (id != 0) known_[id] = program;
  }
  ++program->runs;
  program->lastRun = ++counts_.graphs;
  counts_.launches = std::ssize(program->steps);
}

// From the first step that lacks a kernel or memory on, the steps wait for the schedule's end, so that they compile
// together.
Runner::Program Runner::startNew(const Graph& graph, Forms& forms) {
  if (plans_.size() > kMostIds) plans_.clear();
  Program program;
  size_t started = 0;
  const auto catchUp = [&] {
    for (const Step& step : std::span(program.steps).subspan(started))
      at(step.launch, [&] { return step.plan->wait(); });
    growArena(program.scratchBytes + program.workspaceBytes,
              started > 0 ? program.steps[started - 1].launch.scratchBytes : 0);
    for (; started < program.steps.size(); ++started) launch(program.steps[started], program);
  };
  const auto add = [&](Launch next) {
    const bool isReady = addStep(program, std::move(next));
    if (isReady && started + 1 == program.steps.size() && program.scratchBytes + program.workspaceBytes <= arenaBytes_)
      launch(program.steps[started++], program);
  };
  // This changes the storage's generation, so the program will not run again.
  const auto unpack = [&](std::span<const Tensor* const> tensors) {
    catchUp();
    stream_->wait();
    forms.unlock();
    for (const Tensor* tensor : tensors) storage_.unpack(*tensor);
    forms = storage_.keepForms();
  };
  schedule(graph, device_, {add, unpack});
  catchUp();
  return program;
}

// False if its kernels have yet to be loaded.
bool Runner::addStep(Program& program, Launch launch) {
  Step& step = program.steps.emplace_back(std::move(launch));
  const Request& request = step.launch.request;
  step.tensors = request.tensors();
  for (size_t i = 0; i < request.operands.size(); ++i) {
    if (!request.operands[i].constants.empty()) step.launch.homes[i].data = constantsOf(request.operands[i]);
  }
  std::shared_ptr<const Plan>& plan = plans_[request.fingerprint()];
  const bool isReady =
      plan || at(step.launch, [&] {
        plan = std::make_shared<Plan>(context_.plan(request.op, step.tensors, nullptr, TENON_PLAN_BACKGROUND));
        return plan->wait(std::chrono::milliseconds(0));
      });
  step.plan = plan;
  program.scratchBytes = step.launch.scratchBytes;
  program.workspaceBytes = std::max(program.workspaceBytes, aligned(plan->workspaceBytes()));
  return isReady;
}

void Runner::startAgain(Program& program) {
  if (program.replay) {
    program.replay();
    ++counts_.replays;
    return;
  }
  const auto launchAll = [this, &program] {
    for (Step& step : program.steps) launch(step, program);
  };
  launchAll();
  if (program.runs + 1 >= kRunsBeforeReplay && !program.steps.empty()) program.replay = stream_->record(launchAll);
}

// A scalar has no home, and nor has an empty operand without a tensor.
void Runner::launch(Step& step, const Program& program) {
  for (size_t i = 0; i < step.tensors.size(); ++i) {
    const Home& home = step.launch.homes[i];
    std::byte* address = home.scratch ? arena_.get() + *home.scratch : home.data;
    if (address != nullptr) step.tensors[i].data = hardware_.forKernels(address);
  }
  auto options = sized<tenon_launch_options>();
  options.stream = stream_->handle();
  options.flags = step.launch.isDependent ? TENON_LAUNCH_DEPENDENT : 0;
  options.workspace_bytes = program.workspaceBytes;
  if (arena_) options.workspace = hardware_.forKernels(arena_.get() + arenaBytes_ - program.workspaceBytes);
  at(step.launch, [&] { step.plan->launch(step.tensors, options); });
}

std::byte* Runner::constantsOf(const Operand& operand) {
  std::string bytes(reinterpret_cast<const char*>(operand.constants.data()),
                    operand.constants.size() * sizeof(int32_t));
  const auto found = constants_.find(bytes);
  if (found != constants_.end()) return found->second.get();
  Memory memory = hardware_.allocate(bytes.size());
  storage_.upload(memory.get(), bytes.data(), bytes.size());
  return constants_.emplace(std::move(bytes), std::move(memory)).first->second.get();
}

// The first `keptBytes` hold results of the graph that is running.
void Runner::growArena(uint64_t bytes, uint64_t keptBytes) {
  if (bytes <= arenaBytes_) return;
  stream_->wait();
  dropPrograms();
  const uint64_t wanted = std::max(arenaBytes_ + promisedBytes_, bytes);
  Memory old = std::exchange(arena_, nullptr);
  arenaBytes_ = 0;
  if (keptBytes == 0) old.reset();
  arena_ = hardware_.allocate(wanted);
  arenaBytes_ = wanted;
  promise(0);
  if (keptBytes == 0) return;
  stream_->copy(arena_.get(), old.get(), keptBytes);
  stream_->wait();
}

void Runner::evictPrograms() {
  while (keptBytes_ > kMostKeptBytes && programs_.size() > kLeastKeptPrograms) {
    const auto oldest = std::ranges::min_element(programs_, {}, [](const auto& each) { return each.second.lastRun; });
    std::erase_if(known_, [&](const auto& each) { return each.second == &oldest->second; });
    keptBytes_ -= oldest->first.size();
    programs_.erase(oldest);
  }
}

void Runner::dropPrograms() {
  known_.clear();
  programs_.clear();
  keptBytes_ = 0;
}

}  // namespace tenon::ggml
