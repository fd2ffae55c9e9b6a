// The way from a chosen route to a kernel that can be launched.
#include "runtime/jit.h"

#include <utility>

#include "runtime/cuda/nvrtc.h"
#include "runtime/log.h"

namespace tenon {

int contractArch(int capability) {
  int arch = kArchitectures.front();
  for (const int listed : kArchitectures) arch = listed <= capability ? listed : arch;
  return arch;
}

Values specializedValues(const Dispatcher& dispatcher, const Candidate& candidate,
                         const std::function<int64_t(const std::string&)>& valueOf) {
  Values constants{{"arch", dispatcher.arch()}};
  for (const std::string& name : dispatcher.op().signatureOf(*candidate.route).specialized)
    constants[name] = valueOf(name);
  return constants;
}

std::optional<Diagnostic> LoadedKernel::launch(const Choice& choice, Request request, void* stream) const {
  std::array<uint64_t, kMaxParameters * kSlotsPerArgument> words;
  for (size_t i = 0; i < slots_.size(); ++i) words[i] = readSlot(request, slots_[i]);
  const std::span<const uint64_t> arguments(words.data(), slots_.size());
  if (simulation_) return simulation_->run(choice.grid, arguments);
  gpuKernel_->launch(choice.grid, arguments, stream);
  return std::nullopt;
}

const LoadedKernel& Jit::kernelFor(const Dispatcher& dispatcher, const Choice& choice, Request request) {
  const Instance& instance = choice.candidate->instance;
  const std::pair key(instance.spelling(),
                      specializedValues(dispatcher, *choice.candidate, [&](const std::string& name) {
                        return readSlot(request, loaded_.op().slotOf(name).value());
                      }));
  if (const auto found = kernels_.find(key); found != kernels_.end()) {
    ++counters_.hits;
    return found->second;
  }
  return kernels_.emplace(key, compile(instance, key.second)).first->second;
}

LoadedKernel Jit::compile(const Instance& instance, const Values& constants) {
  auto start = std::chrono::steady_clock::now();
  const auto charge = [&start](Milliseconds& account) {
    const auto now = std::chrono::steady_clock::now();
    account += now - std::exchange(start, now);
  };
  logDebug("compiling " + instance.spelling());
  const SpecializedKernel specialized = loaded_.compiler().specialize(instance, constants);
  LoadedKernel kernel;
  for (const std::string& name : specialized.parameters()) kernel.slots_.push_back(loaded_.op().slotOf(name).value());
  kernel.threads_ = specialized.threads();
  kernel.sharedBytes_ = specialized.sharedBytes();
  if (gpu_ == nullptr) {
    kernel.simulation_ = std::make_unique<Simulation>(specialized.module());
    charge(counters_.own);
  } else {
    const CudaSource source = specialized.emitCuda();
    charge(counters_.own);
    const CudaBinary binary = compileCuda(source.text, gpu_->arch(), CudaOutput::Cubin);
    if (!binary.log.empty()) logDebug("NVRTC says: " + binary.log);
    charge(counters_.nvrtc);
    kernel.gpuKernel_ = std::make_unique<GpuKernel>(binary.bytes, source.entry, kernel.threads_, kernel.sharedBytes_);
    charge(counters_.driver);
  }
  ++counters_.compilations;
  return kernel;
}

}  // namespace tenon
