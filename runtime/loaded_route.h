// The compiled kernels of one candidate, ready to launch.
#pragma once

#include <memory>

#include "dispatcher/schedule.h"
#include "runtime/cuda/driver.h"
#include "simulator/simulator.h"

namespace tenon {

class LoadedKernel {
 public:
  const GpuKernel* onGpu() const { return gpuKernel_.get(); }
  int threads() const { return threads_; }
  int sharedBytes() const { return sharedBytes_; }
  // The passes, the emitter and NVRTC; 0 for a kernel from the disk cache.
  double compileMilliseconds() const { return compileMilliseconds_; }

 private:
  friend class Jit;
  friend class LoadedRoute;

  std::vector<std::string> parameters_;
  int threads_ = 0;
  bool isForLongGrids_ = false;
  int sharedBytes_ = 0;
  double compileMilliseconds_ = 0;
  std::unique_ptr<GpuKernel> gpuKernel_;
  std::unique_ptr<Simulation> simulation_;
};

struct LaunchOptions {
  // Device memory of `Choice::workspaceBytes`, on a multiple of kScratchAlignment. The simulator brings its own.
  uint64_t workspace = 0;
  void* stream = nullptr;
  // Lets a kernel that calls `await_previous` start before the one in front of it has ended.
  bool isDependent = false;
  // The same for all but the route's first launch. That needs no promise: the first has waited for all earlier work.
  bool overlapsSteps = false;
  // In the simulator, it takes the lines of `print`.
  const Simulation::Printer* print = nullptr;
};

// It must not outlive its Jit.
class LoadedRoute {
 public:
  // Launches each step that has work to do. The request takes the same candidate as the one that it was loaded for, has
  // the same specialized dimensions, and has batch axes only if that had. On the GPU it returns at once, and never
  // gives a fault. The simulator reads the request's addresses as the host's.
  std::optional<Diagnostic> launch(Request request, const LaunchOptions& options = {}) const;
  // With the numbers that the candidate's schedule has computed for the request.
  std::optional<Diagnostic> launch(Request request, std::span<const int64_t> numbers,
                                   const LaunchOptions& options) const;

  // One for each step.
  const std::vector<const LoadedKernel*>& kernels() const { return kernels_; }
  const LoadedKernel& main() const { return *kernels_[main_]; }

 private:
  friend class Jit;
  class Launch;

  std::shared_ptr<const Schedule> schedule_;
  std::vector<const LoadedKernel*> kernels_;
  std::vector<std::vector<Schedule::Source>> sources_;  // of each kernel's parameters
  size_t main_ = 0;
  bool isBatched_ = false;
};

}  // namespace tenon
