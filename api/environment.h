// What all the ops of a context share: the device, the disk cache, the log and the counters.
#pragma once

#include <atomic>
#include <mutex>

#include "api/workers.h"
#include "contracts/device.h"
#include "runtime/contract_cache.h"
#include "runtime/cuda/driver.h"
#include "runtime/kernel_cache.h"
#include "runtime/log.h"

namespace tenon::api {

class Environment {
 public:
  explicit Environment(const tenon_context_options& options);

  // Null for the simulator.
  const Gpu* gpu() const { return gpu_ ? &*gpu_ : nullptr; }
  // Negative for the simulator.
  int ordinal() const { return ordinal_; }
  // The compute capability that a context with TENON_PRECOMPILE compiles for, and else 0.
  int absentArch() const { return absentArch_; }
  // As contracts see it.
  Device device() const { return device_; }
  const KernelCache& cache() const { return cache_; }
  const CacheFolder* contracts() const { return cache_.isOn() ? &contracts_ : nullptr; }

  const LogScope::Sink& log() const { return sink_; }
  // After it, the caller's function is not running, and is not called again.
  void closeLog();

  Workers workers;
  std::function<bool()> isInterrupted;  // may be empty
  std::atomic<bool> isFrozen = false;
  std::atomic<uint64_t> launchHits = 0;
  std::atomic<uint64_t> launchMisses = 0;
  std::atomic<uint64_t> refusals = 0;

 private:
  KernelCache cache_;
  CacheFolder contracts_ = contractFolderUnder(cache_.folder().path().parent_path());
  std::optional<Gpu> gpu_;
  int ordinal_ = -1;
  int absentArch_ = 0;
  Device device_{0};
  std::mutex logMutex_;
  tenon_log_function logFunction_;
  LogScope::Sink sink_;
};

}  // namespace tenon::api
