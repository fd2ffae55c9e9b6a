// Chooses the device and the architecture.
#include "tools/cli/request/target.h"

#include <llvm/ADT/StringRef.h>

#include "runtime/jit.h"

namespace tenon::cli {
namespace {

int parseArch(const std::string& text) {
  llvm::StringRef number = text;
  number.consume_front_insensitive("sm_");
  for (const int arch : kArchitectures) {
    if (number == std::to_string(arch)) return arch;
  }
  failUsage("unknown architecture '", text, "'; the architectures are sm_", join(kArchitectures, ", sm_"));
}

}  // namespace

const KernelCache& kernelCache() {
  static const KernelCache kCache(KernelCache::Options::fromEnvironment());
  return kCache;
}

Target::Target(const Options& options, bool mayUseGpu) {
  if (!options.arch.empty()) arch = parseArch(options.arch);
  if (options.multiprocessors != 0) multiprocessors = options.multiprocessors;
  if (!mayUseGpu || options.device == "sim") return;
  if (const std::string reason = Gpu::whyUnavailable(); !reason.empty()) {
    if (options.device == "cuda") failUsage("cannot use a GPU: ", reason);
    return;
  }
  const Device actual = deviceOf(device.emplace(), options.arch.empty() ? 0 : arch);
  arch = actual.arch;
  if (options.multiprocessors == 0) multiprocessors = actual.multiprocessors;
}

Target Target::forTiming(Options options) {
  if (options.device == "sim") failUsage("this times a GPU; the simulator's speed says nothing about a kernel");
  options.device = "cuda";
  return {options, /*mayUseGpu=*/true};
}

std::string Target::describe() const {
  return device ? concat(device->name(), " (sm_", device->arch(), ")") : concat("the simulator (sm_", arch, ")");
}

}  // namespace tenon::cli
