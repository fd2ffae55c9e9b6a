// Compiles each kernel at its first use, keeps it, and launches it.
#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "dispatcher/dispatcher.h"
#include "runtime/kernel_cache.h"
#include "runtime/loaded_op.h"
#include "runtime/loaded_route.h"

namespace tenon {

// The architecture that contracts see on a GPU of this compute capability: the newest listed one that is not newer.
int contractArch(int capability);

// One for each step of a choice that `dispatcher` gave for the request.
std::vector<Variant> variantsOf(const Dispatcher& dispatcher, const Choice& choice, Request request);

// Not thread-safe.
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

  // Without a GPU its kernels run in the simulator, and the cache is not used. All three must outlive it.
  Jit(LoadedOp& loaded, const Gpu* gpu, const KernelCache* cache = nullptr)
      : loaded_(loaded), gpu_(gpu), cache_(cache) {}

  // The kernels for a request that `dispatcher` gave `choice` for.
  LoadedRoute routeFor(const Dispatcher& dispatcher, const Choice& choice, Request request);
  // Compiles many kernels on all cores, ahead of `routeFor`, which throws the error of one that fails. It needs no
  // current context, and leaves the op's own compiler alone. Without a GPU it does nothing.
  void prepare(std::span<const Variant> variants);
  const Counters& counters() const { return counters_; }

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

  Key keyOf(const Variant& variant) const;
  Compiled compileForSimulator(const Variant& variant);
  // From the cache if it is there. Changes nothing but that and `compiler`, and makes a compiler if it is given none.
  Compiled compileForGpu(Compiler* compiler, const Variant& variant, int arch) const;
  const LoadedKernel& load(const Variant& variant, Compiled compiled);
  const LoadedKernel& kernelFor(const Variant& variant);

  LoadedOp& loaded_;
  const Gpu* gpu_;
  const KernelCache* cache_;
  std::map<Key, LoadedKernel> kernels_;
  std::map<Key, std::variant<Diagnostic, Compiled>> prepared_;
  Counters counters_;
};

}  // namespace tenon
