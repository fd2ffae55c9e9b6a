// Runs the passes, the emitter and NVRTC.
#include "runtime/kernel_binary.h"

#include "runtime/cuda/nvrtc.h"
#include "runtime/log.h"

namespace tenon {

std::string Variant::spelling() const {
  const auto binding = [](const auto& entry) { return concat(entry.first, "=", entry.second); };
  return concat(instance.spelling(), " for ", join(constants, ", ", binding), isBatched ? ", batched" : "");
}

KernelBinary compileKernel(Compiler& compiler, const Variant& variant, int arch, CompileTimes& times,
                           std::unique_lock<std::mutex> turn) {
  logDebug("compiling " + variant.instance.spelling());
  const auto start = std::chrono::steady_clock::now();
  KernelBinary kernel;
  CudaSource source;
  {
    const SpecializedKernel specialized = compiler.specialize(variant.instance, variant.constants);
    source = specialized.emitCuda(variant.isBatched);
    kernel = {specialized.parameters(), specialized.threads(), specialized.sharedBytes(), source.entry,
              source.awaitsPrevious};
  }
  if (turn) turn.unlock();
  const auto emitted = std::chrono::steady_clock::now();
  CudaBinary binary;
  try {
    binary = compileCuda(source.located, arch, CudaOutput::Cubin);
  } catch (const Error& error) {
    failUsage("cannot compile ", variant.spelling(), ": ", error.diagnostic().message);
  }
  if (!binary.log.empty()) logWarning("NVRTC says: " + binary.log);
  times = {emitted - start, std::chrono::steady_clock::now() - emitted};
  kernel.tensorMaps = std::move(source.tensorMaps);
  kernel.cubin = std::move(binary.bytes);
  kernel.nvrtcRelease = binary.release;
  return kernel;
}

}  // namespace tenon
