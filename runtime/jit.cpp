// The way from a chosen route to a kernel that can be launched.
#include "runtime/jit.h"

#include <utility>

#include <llvm/Support/Parallel.h>

#include "runtime/log.h"

namespace tenon {

int contractArch(int capability) {
  int arch = kArchitectures.front();
  for (const int listed : kArchitectures) arch = listed <= capability ? listed : arch;
  return arch;
}

std::vector<Variant> variantsOf(const Dispatcher& dispatcher, const Choice& choice, Request request) {
  const Schedule& schedule = *choice.candidate->schedule;
  std::vector<int64_t> numbers(schedule.size());
  schedule.compute(request, numbers);
  std::vector<Variant> variants;
  for (const Instance& instance : choice.candidate->steps) {
    Values constants{{"arch", dispatcher.arch()}};
    for (const std::string& name : dispatcher.op().signatures().at(instance.kernel).specialized)
      constants[name] = numbers[schedule.sourceOf(variants.size(), name).number];
    variants.push_back({instance, std::move(constants), batchOf(request, schedule.rules()) != kNoBatch});
  }
  return variants;
}

LoadedRoute Jit::routeFor(const Dispatcher& dispatcher, const Choice& choice, Request request) {
  LoadedRoute route;
  route.schedule_ = choice.candidate->schedule;
  route.main_ = dispatcher.op().chainOf(*choice.candidate->route).main;
  for (const Variant& variant : variantsOf(dispatcher, choice, request)) {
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
  return {variant.instance.spelling(), variant.constants, variant.isBatched && gpu_ != nullptr};
}

const LoadedKernel& Jit::kernelFor(const Variant& variant) {
  if (const auto found = kernels_.find(keyOf(variant)); found != kernels_.end()) {
    ++counters_.hits;
    return found->second;
  }
  if (const auto found = prepared_.find(keyOf(variant)); found != prepared_.end()) {
    if (const auto* failure = std::get_if<Diagnostic>(&found->second)) throw Error(*failure);
    return load(variant, std::get<Compiled>(std::move(prepared_.extract(found).mapped())));
  }
  if (gpu_ == nullptr) return load(variant, compileForSimulator(variant));
  return load(variant, compileForGpu(&loaded_.compiler(), variant, gpu_->arch()));
}

void Jit::prepare(std::span<const Variant> variants) {
  if (gpu_ == nullptr) return;
  std::vector<std::pair<const Variant*, std::variant<Diagnostic, Compiled>*>> tasks;
  for (const Variant& variant : variants) {
    if (kernels_.contains(keyOf(variant))) continue;
    if (const auto [entry, isNew] = prepared_.try_emplace(keyOf(variant)); isNew)
      tasks.emplace_back(&variant, &entry->second);
  }
  const int arch = gpu_->arch();
  llvm::parallelFor(0, tasks.size(), [&](size_t index) {
    const auto [variant, result] = tasks[index];
    try {
      *result = compileForGpu(nullptr, *variant, arch);
    } catch (const Error& error) {
      *result = error.diagnostic();
    }
  });
}

Jit::Compiled Jit::compileForSimulator(const Variant& variant) {
  const auto start = std::chrono::steady_clock::now();
  logDebug("compiling " + variant.instance.spelling());
  const SpecializedKernel specialized = loaded_.compiler().specialize(variant.instance, variant.constants);
  Compiled compiled{{specialized.parameters(), specialized.threads(), specialized.sharedBytes()},
                    std::make_unique<Simulation>(specialized.module())};
  compiled.times.own = std::chrono::steady_clock::now() - start;
  return compiled;
}

Jit::Compiled Jit::compileForGpu(Compiler* compiler, const Variant& variant, int arch) const {
  auto start = std::chrono::steady_clock::now();
  const KernelKey key{loaded_.sourceHash(), variant, arch};
  std::optional<KernelBinary> cached = cache_ != nullptr ? cache_->find(key) : std::nullopt;
  Compiled compiled{.binary = {}, .isFromDisk = cached.has_value(), .disk = std::chrono::steady_clock::now() - start};
  if (cached) {
    compiled.binary = std::move(*cached);
    return compiled;
  }
  std::optional<Compiler> own;
  if (compiler == nullptr) compiler = &own.emplace(loaded_.program());
  compiled.binary = compileKernel(*compiler, variant, arch, compiled.times);
  start = std::chrono::steady_clock::now();
  if (cache_ != nullptr) cache_->store(key, compiled.binary);
  compiled.disk += std::chrono::steady_clock::now() - start;
  return compiled;
}

const LoadedKernel& Jit::load(const Variant& variant, Compiled compiled) {
  KernelBinary& binary = compiled.binary;
  LoadedKernel kernel;
  kernel.parameters_ = std::move(binary.parameters);
  kernel.threads_ = binary.threads;
  kernel.sharedBytes_ = binary.sharedBytes;
  kernel.simulation_ = std::move(compiled.simulation);
  if (gpu_ != nullptr) {
    const auto start = std::chrono::steady_clock::now();
    kernel.gpuKernel_ = std::make_unique<GpuKernel>(binary.cubin, binary.entry, binary.threads, binary.sharedBytes,
                                                    binary.awaitsPrevious);
    counters_.driver += std::chrono::steady_clock::now() - start;
  }
  kernel.compileMilliseconds_ = (compiled.times.own + compiled.times.nvrtc).count();
  counters_.own += compiled.times.own;
  counters_.nvrtc += compiled.times.nvrtc;
  counters_.disk += compiled.disk;
  ++(compiled.isFromDisk ? counters_.diskHits : counters_.compilations);
  return kernels_.emplace(keyOf(variant), std::move(kernel)).first->second;
}

}  // namespace tenon
