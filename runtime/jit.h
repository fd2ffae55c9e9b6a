// Compiles each kernel at its first use, keeps it, and launches it.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "dispatcher/dispatcher.h"
#include "runtime/kernel_cache.h"
#include "runtime/loaded_op.h"
#include "runtime/loaded_route.h"

namespace tenon {

// The architecture that contracts see on a GPU of this compute capability: the newest listed one that is not newer.
int contractArch(int capability);

// With `arch`, or else the variable TENON_ARCH, the GPU takes the routes and the code of that architecture in place of
// its own. Throws if it cannot run those.
Device deviceOf(const Gpu& gpu, int arch = 0);

// One for each step of the request's choice.
std::vector<Variant> variantsOf(const Choice& choice, Request request);

// Any number of threads may use it. Those that want one kernel wait for the first to compile it.
class Jit {
 public:
  using Milliseconds = std::chrono::duration<double, std::milli>;
  struct Counters {
    int64_t compilations = 0;
    int64_t hits = 0;  // in memory
    int64_t diskHits = 0;
    Milliseconds own{};  // the passes and the emitter
    Milliseconds nvrtc{};
    Milliseconds disk{};  // reading and writing the cache
    Milliseconds driver{};
  };

  // Without a GPU its kernels run in the simulator, and the cache is not used. With an `absentArch` they are compiled
  // into the cache instead, and cannot be launched. The first three must outlive it.
  Jit(LoadedOp& loaded, const Gpu* gpu, const KernelCache* cache = nullptr, int absentArch = 0)
      : loaded_(loaded), gpu_(gpu), cache_(cache), arch_(gpu != nullptr ? gpu->arch() : absentArch) {}
  ~Jit();

  // The kernels for a request and its choice.
  LoadedRoute routeFor(const Choice& choice, Request request);
  // `variants` are those of the candidate's steps.
  LoadedRoute routeFor(const Candidate& candidate, std::span<const Variant> variants);
  // A failure is not kept: the next call tries again.
  const LoadedKernel& kernelFor(const Variant& variant);
  bool isLoaded(const Variant& variant) const;
  // Compiles many kernels on all cores, ahead of `routeFor`, which throws the error of one that fails. It does not call
  // the driver, and leaves the op's own compiler alone. Without a GPU it does nothing.
  void prepare(std::span<const Variant> variants);
  Counters counters() const;

 private:
  using Key = std::tuple<std::string, Values, bool>;
  // A kernel that only lacks the driver's part.
  struct Compiled {
    KernelBinary binary;  // for the simulator, without a cubin
    std::unique_ptr<Simulation> simulation = {};
    CompileTimes times = {};
    bool isFromDisk = false;
    Milliseconds disk{};
  };
  struct Slot {
    std::mutex turn;  // of the thread that compiles or loads
    std::optional<std::variant<Diagnostic, Compiled>> prepared;
    LoadedKernel kernel;
    std::atomic<bool> isLoaded = false;
  };

  Key keyOf(const Variant& variant) const;
  Slot& slotOf(const Variant& variant);
  // From the cache if it is there. It makes a compiler unless it may borrow the op's, and that is free.
  Compiled compile(const Variant& variant, bool mayBorrow) const;
  LoadedKernel load(Compiled compiled);

  LoadedOp& loaded_;
  const Gpu* gpu_;
  const KernelCache* cache_;
  int arch_;                  // 0 for the simulator
  mutable std::mutex mutex_;  // for the map itself, and the counters
  std::map<Key, Slot> slots_;
  Counters counters_;
};

}  // namespace tenon
