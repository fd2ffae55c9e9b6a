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
  const std::optional<int> arch = gpu_ != nullptr ? std::optional(gpu_->arch()) : std::nullopt;
  return load(variant, compile(loaded_.compiler(), variant, arch));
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
      Compiler compiler(loaded_.program());
      *result = compile(compiler, *variant, arch);
    } catch (const Error& error) {
      *result = error.diagnostic();
    }
  });
}

Jit::Compiled Jit::compile(Compiler& compiler, const Variant& variant, std::optional<int> arch) {
  auto start = std::chrono::steady_clock::now();
  const auto lap = [&start] {
    const auto now = std::chrono::steady_clock::now();
    return now - std::exchange(start, now);
  };
  logDebug("compiling " + variant.instance.spelling());
  const SpecializedKernel specialized = compiler.specialize(variant.instance, variant.constants);
  Compiled compiled{};
  LoadedKernel& kernel = compiled.kernel;
  kernel.parameters_ = specialized.parameters();
  kernel.threads_ = specialized.threads();
  kernel.sharedBytes_ = specialized.sharedBytes();
  if (!arch) {
    kernel.simulation_ = std::make_unique<Simulation>(specialized.module());
    compiled.own = lap();
    return compiled;
  }
  compiled.source = specialized.emitCuda(variant.isBatched);
  compiled.own = lap();
  CudaBinary binary = compileCuda(compiled.source.text, *arch, CudaOutput::Cubin);
  if (!binary.log.empty()) logWarning("NVRTC says: " + binary.log);
  compiled.cubin = std::move(binary.bytes);
  compiled.nvrtc = lap();
  return compiled;
}

const LoadedKernel& Jit::load(const Variant& variant, Compiled compiled) {
  LoadedKernel& kernel = compiled.kernel;
  if (gpu_ != nullptr) {
    const auto start = std::chrono::steady_clock::now();
    kernel.gpuKernel_ = std::make_unique<GpuKernel>(compiled.cubin, compiled.source.entry, kernel.threads_,
                                                    kernel.sharedBytes_, compiled.source.awaitsPrevious);
    counters_.driver += std::chrono::steady_clock::now() - start;
  }
  kernel.compileMilliseconds_ = (compiled.own + compiled.nvrtc).count();
  counters_.own += compiled.own;
  counters_.nvrtc += compiled.nvrtc;
  ++counters_.compilations;
  return kernels_.emplace(keyOf(variant), std::move(kernel)).first->second;
}

}  // namespace tenon
