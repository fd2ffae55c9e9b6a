// Reads a context's options, and opens its GPU.
#include "api/environment.h"

#include <algorithm>

#include "runtime/jit.h"

namespace tenon::api {
namespace {

constexpr int kDefaultSimulatedArch = 90;
constexpr int kMaxCompileThreads = 1024;

int threadsOf(const tenon_context_options& options) {
  if (options.compile_threads < 0 || options.compile_threads > kMaxCompileThreads)
    invalid("compile_threads is ", options.compile_threads, "; it takes 0 to ", kMaxCompileThreads);
  return options.compile_threads;
}

KernelCache::Options cacheOf(const tenon_context_options& options) {
  if ((options.flags & (TENON_NO_CACHE | TENON_SIMULATE)) != 0) return {};
  KernelCache::Options cache = blaming(TENON_INVALID_ARGUMENT, Sources(), KernelCache::Options::fromEnvironment);
  if (options.cache_dir != nullptr) {
    if (*options.cache_dir == '\0') invalid("cache_dir is empty; make it null for the default");
    cache.root = std::filesystem::absolute(options.cache_dir);
  }
  if (options.cache_bytes != 0) cache.mostBytes = options.cache_bytes;
  return cache;
}

}  // namespace

Environment::Environment(const tenon_context_options& options)
    : workers(threadsOf(options)), cache_(cacheOf(options)), logFunction_(options.log) {
  sink_ = [this, data = options.log_data](bool isWarning, std::string_view message) {
    const std::scoped_lock lock(logMutex_);
    if (logFunction_ == nullptr) return;
    logFunction_(data, isWarning ? TENON_LOG_WARNING : TENON_LOG_DEBUG, std::string(message).c_str());
  };
  if ((options.flags & (TENON_SIMULATE | TENON_PRECOMPILE)) != 0) {
    const int arch = options.simulated_arch != 0 ? options.simulated_arch : kDefaultSimulatedArch;
    if ((options.flags & TENON_PRECOMPILE) != 0) {
      if (!cache_.isOn())
        invalid(
            "TENON_PRECOMPILE needs a disk cache, which TENON_CACHE=off and the flags TENON_NO_CACHE and "
            "TENON_SIMULATE turn off");
      if (arch < kArchitectures.front()) invalid("simulated_arch is ", arch, "; it starts at ", kArchitectures.front());
      absentArch_ = arch;
    } else if (std::ranges::count(kArchitectures, arch) == 0) {
      invalid("simulated_arch is ", arch, "; it takes ", join(kArchitectures));
    }
    if (options.multiprocessors < 0 || options.multiprocessors > kMaxMultiprocessors)
      invalid("multiprocessors is ", options.multiprocessors, "; it takes 0 to ", kMaxMultiprocessors);
    device_ = contractArch(arch);
    if (options.multiprocessors != 0) device_.multiprocessors = static_cast<int>(options.multiprocessors);
    return;
  }
  if (options.simulated_arch != 0) invalid("simulated_arch needs the flag TENON_SIMULATE");
  if (options.multiprocessors != 0) invalid("multiprocessors needs the flag TENON_SIMULATE or TENON_PRECOMPILE");
  ordinal_ = options.gpu;
  device_ =
      blaming(TENON_DEVICE_ERROR, Sources(), [&] { return deviceOf(gpu_.emplace(ordinal_, /*makeCurrent=*/false)); });
}

void Environment::closeLog() {
  const std::scoped_lock lock(logMutex_);
  logFunction_ = nullptr;
}

}  // namespace tenon::api
