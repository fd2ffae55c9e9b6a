// Compiles each kernel at its first use, keeps it, and launches it.
#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "dispatcher/dispatcher.h"
#include "runtime/cuda/driver.h"
#include "runtime/loaded_op.h"
#include "simulator/simulator.h"

namespace tenon {

// The architecture that contracts see on a GPU of this compute capability: the newest listed one that is not newer.
int contractArch(int capability);

// `arch`, and the dimensions that the candidate's kernel is specialized on. `valueOf` gives a dimension by its name.
Values specializedValues(const Dispatcher& dispatcher, const Candidate& candidate,
                         const std::function<int64_t(const std::string&)>& valueOf);

class LoadedKernel {
 public:
  // On the GPU it returns at once, and never gives a fault. The simulator reads the request's addresses as the host's.
  std::optional<Diagnostic> launch(const Choice& choice, Request request, void* stream = nullptr) const;

  const GpuKernel* onGpu() const { return gpuKernel_.get(); }
  int threads() const { return threads_; }
  int sharedBytes() const { return sharedBytes_; }

 private:
  friend class Jit;

  std::vector<int> slots_;  // of its parameters
  int threads_ = 0;
  int sharedBytes_ = 0;
  std::unique_ptr<GpuKernel> gpuKernel_;
  std::unique_ptr<Simulation> simulation_;
};

// Not thread-safe.
class Jit {
 public:
  using Milliseconds = std::chrono::duration<double, std::milli>;
  struct Counters {
    int64_t compilations = 0;
    int64_t hits = 0;
    Milliseconds own{};  // the passes and the emitter
    Milliseconds nvrtc{};
    Milliseconds driver{};
  };

  // Without a GPU its kernels run in the simulator. Both must outlive it.
  Jit(LoadedOp& loaded, const Gpu* gpu) : loaded_(loaded), gpu_(gpu) {}

  // The kernel for a request that `dispatcher` gave `choice` for.
  const LoadedKernel& kernelFor(const Dispatcher& dispatcher, const Choice& choice, Request request);
  const Counters& counters() const { return counters_; }

 private:
  LoadedKernel compile(const Instance& instance, const Values& constants);

  LoadedOp& loaded_;
  const Gpu* gpu_;
  std::map<std::pair<std::string, Values>, LoadedKernel> kernels_;
  Counters counters_;
};

}  // namespace tenon
