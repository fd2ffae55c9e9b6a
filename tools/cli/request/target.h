// Where a command's kernels run, or what they are compiled for.
#pragma once

#include <optional>

#include "contracts/device.h"
#include "runtime/cuda/driver.h"
#include "tools/cli/options.h"

namespace tenon {
class KernelCache;
}  // namespace tenon

namespace tenon::cli {

// The one that the environment describes.
const KernelCache& kernelCache();

struct Target {
  // Without `mayUseGpu` it is the simulator, and the driver is never loaded.
  Target(const Options& options, bool mayUseGpu);
  // Fails without a GPU.
  static Target forTiming(Options options);

  const Gpu* gpu() const { return device ? &*device : nullptr; }
  const char* kind() const { return device ? "cuda" : "sim"; }
  // `NVIDIA H100 80GB HBM3 (sm_90)`, `the simulator (sm_90)`
  std::string describe() const;

  operator Device() const { return {arch, multiprocessors}; }

  std::optional<Gpu> device;
  int arch = 90;  // as contracts see it
  int multiprocessors = kUsualMultiprocessors;
};

}  // namespace tenon::cli
