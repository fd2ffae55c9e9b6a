// The way from a chosen route to a kernel that can be launched.
#include "runtime/jit.h"

#include <utility>

#include <llvm/Support/Parallel.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/log.h"

namespace tenon {

int contractArch(int capability) {
  int arch = kArchitectures.front();
  for (const int listed : kArchitectures) arch = listed <= capability ? listed : arch;
  return arch;
}

Device deviceOf(const Gpu& gpu, int arch) {
  const int own = contractArch(gpu.arch());
  const std::string asked = llvm::StringRef(std::getenv("TENON_ARCH")).trim().lower();
  if (llvm::StringRef number = asked; arch == 0 && !number.empty()) {
    number.consume_front("sm_");
    if (number.getAsInteger(10, arch) || std::ranges::count(kArchitectures, arch) == 0)
      failUsage("TENON_ARCH is '", asked, "'; it takes sm_", join(kArchitectures, ", sm_"));
  }
  if (arch == 0) arch = own;
  const bool lacksInstructions = (arch == 90 && own != 90) || (arch > 90 && own < 90);
  if (lacksInstructions || sharedBytesOfMultiprocessor(arch) > sharedBytesOfMultiprocessor(own)) {
    failUsage("this GPU is sm_", gpu.arch(), ", and lacks the ", lacksInstructions ? "instructions" : "shared memory",
              " to run as sm_", arch, "; the simulator can");
  }
  return {arch, std::min(gpu.multiprocessors(), kMaxMultiprocessors)};
}

std::vector<Variant> variantsOf(const Choice& choice, Request request) {
  const Schedule& schedule = *choice.candidate->schedule;
  std::vector<int64_t> numbers(schedule.size());
  schedule.compute(request, numbers);
  std::vector<Variant> variants;
  for (const Instance& instance : choice.candidate->steps) {
    Values constants = schedule.deviceOf(variants.size());
    if (Schedule::isLong(Schedule::gridOf(variants.size(), numbers))) constants[kLongGrid] = 1;
    for (const std::string& name : choice.candidate->chain->links[variants.size()].kernel->specialized)
      constants[name] = numbers[schedule.sourceOf(variants.size(), name).number];
    variants.push_back({instance, std::move(constants), batchOf(request, schedule.rules()) != kNoBatch});
  }
  return variants;
}

Jit::~Jit() {
  if (gpu_ == nullptr || slots_.empty()) return;
  const Gpu::Scope scope(*gpu_, Gpu::Scope::Loading);
  slots_.clear();
}

LoadedRoute Jit::routeFor(const Choice& choice, Request request) {
  return routeFor(*choice.candidate, variantsOf(choice, request));
}

LoadedRoute Jit::routeFor(const Candidate& candidate, std::span<const Variant> variants) {
  LoadedRoute route;
  route.schedule_ = candidate.schedule;
  route.main_ = candidate.chain->main;
  for (const Variant& variant : variants) {
    const LoadedKernel& kernel = kernelFor(variant);
    std::vector<Schedule::Source>& sources = route.sources_.emplace_back();
    for (const std::string& name : kernel.parameters_)
      sources.push_back(route.schedule_->sourceOf(route.kernels_.size(), name));
    route.kernels_.push_back(&kernel);
    route.isBatched_ = variant.isBatched;
  }
  return route;
}

// The simulator runs the slices of a batch in turn.
Jit::Key Jit::keyOf(const Variant& variant) const {
  return {variant.instance.spelling(), variant.constants, variant.isBatched && arch_ != 0};
}

Jit::Slot& Jit::slotOf(const Variant& variant) {
  const std::scoped_lock lock(mutex_);
  return slots_[keyOf(variant)];
}

bool Jit::isLoaded(const Variant& variant) const {
  const std::scoped_lock lock(mutex_);
  const auto found = slots_.find(keyOf(variant));
  return found != slots_.end() && found->second.isLoaded;
}

Jit::Counters Jit::counters() const {
  const std::scoped_lock lock(mutex_);
  return counters_;
}

const LoadedKernel& Jit::kernelFor(const Variant& variant) {
  Slot& slot = slotOf(variant);
  const std::scoped_lock turn(slot.turn);
  if (slot.isLoaded) {
    const std::scoped_lock lock(mutex_);
    ++counters_.hits;
    return slot.kernel;
  }
  if (slot.prepared && std::holds_alternative<Diagnostic>(*slot.prepared))
    throw Error(std::get<Diagnostic>(*slot.prepared));
  auto prepared = std::exchange(slot.prepared, std::nullopt);
  slot.kernel = load(prepared ? std::get<Compiled>(std::move(*prepared)) : compile(variant, /*mayBorrow=*/true));
  slot.kernel.isForLongGrids_ = variant.constants.contains(kLongGrid);
  slot.isLoaded = true;
  return slot.kernel;
}

void Jit::prepare(std::span<const Variant> variants) {
  if (gpu_ == nullptr) return;
  std::map<Slot*, const Variant*> distinct;
  for (const Variant& variant : variants) distinct.try_emplace(&slotOf(variant), &variant);
  const std::vector<std::pair<Slot*, const Variant*>> tasks(distinct.begin(), distinct.end());
  llvm::parallelFor(0, tasks.size(), [&](size_t index) {
    const auto [slot, variant] = tasks[index];
    const std::scoped_lock turn(slot->turn);
    if (slot->isLoaded || slot->prepared) return;
    try {
      slot->prepared = compile(*variant, /*mayBorrow=*/false);
    } catch (const Error& error) {
      slot->prepared = error.diagnostic();
    }
  });
}

Jit::Compiled Jit::compile(const Variant& variant, bool mayBorrow) const {
  using Clock = std::chrono::steady_clock;
  const KernelKey key{loaded_.sourceHash(), variant, arch_};
  const bool usesCache = arch_ != 0 && cache_ != nullptr;
  auto start = Clock::now();
  std::optional<KernelBinary> cached = usesCache ? cache_->find(key) : std::nullopt;
  Compiled compiled{.binary = {}, .isFromDisk = cached.has_value(), .disk = Clock::now() - start};
  const auto count = [&] {
    if (usesCache && gpu_ == nullptr) cache_->expectRoomFor(compiled.binary);
  };
  if (cached) {
    compiled.binary = std::move(*cached);
    count();
    return compiled;
  }

  std::unique_lock<std::mutex> turn;
  if (mayBorrow) turn = {loaded_.op().catalogMutex(), std::try_to_lock};
  std::optional<Compiler> own;
  Compiler& compiler = turn ? loaded_.compiler() : own.emplace(loaded_.program());
  if (arch_ == 0) {
    start = Clock::now();
    logDebug("compiling " + variant.instance.spelling());
    const SpecializedKernel specialized = compiler.specialize(variant.instance, variant.constants);
    compiled.binary = {specialized.parameters(), specialized.threads(), specialized.sharedBytes()};
    compiled.simulation = std::make_unique<Simulation>(specialized.module());
    compiled.times.own = Clock::now() - start;
    return compiled;
  }
  const auto build = [&] { return compileKernel(compiler, variant, arch_, compiled.times, std::move(turn)); };
  compiled.binary = usesCache ? cache_->compileMissing(key, build) : build();
  start = Clock::now();
  // It logs a failure, which matters only where the cache is the aim.
  const std::error_code failure = usesCache ? cache_->store(key, compiled.binary) : std::error_code();
  if (failure && gpu_ == nullptr)
    failUsage("cannot write to ", cache_->folder().path().string(), ": ", failure.message());
  count();
  compiled.disk += Clock::now() - start;
  return compiled;
}

LoadedKernel Jit::load(Compiled compiled) {
  KernelBinary& binary = compiled.binary;
  LoadedKernel kernel;
  kernel.parameters_ = std::move(binary.parameters);
  kernel.threads_ = binary.threads;
  kernel.sharedBytes_ = binary.sharedBytes;
  kernel.simulation_ = std::move(compiled.simulation);
  kernel.compileMilliseconds_ = (compiled.times.own + compiled.times.nvrtc).count();
  Milliseconds driver{};
  if (gpu_ != nullptr) {
    expectDriverRuns(binary.nvrtcRelease);
    const auto start = std::chrono::steady_clock::now();
    const Gpu::Scope scope(*gpu_, Gpu::Scope::Loading);
    kernel.gpuKernel_ = std::make_unique<GpuKernel>(binary.cubin, binary.entry, binary.threads, binary.sharedBytes,
                                                    binary.awaitsPrevious, std::move(binary.tensorMaps));
    driver = std::chrono::steady_clock::now() - start;
  }
  const std::scoped_lock lock(mutex_);
  counters_.own += compiled.times.own;
  counters_.nvrtc += compiled.times.nvrtc;
  counters_.disk += compiled.disk;
  counters_.driver += driver;
  ++(compiled.isFromDisk ? counters_.diskHits : counters_.compilations);
  return kernel;
}

}  // namespace tenon
