// tenon-bench-cache: the time from asking for a cached kernel of mul_mat to having it. It keeps a cache of its own.
#include <algorithm>
#include <cstdio>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include "runtime/jit.h"
#include "runtime/library.h"

namespace tenon {
namespace {

constexpr int kSamples = 101;
constexpr int64_t kExtent = 4096;

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void measure(const Variant& variant, LoadedOp& loaded, const Gpu* gpu, const KernelCache& cache) {
  const KernelKey key{loaded.sourceHash(), variant, gpu != nullptr ? gpu->arch() : 90};
  CompileTimes times;
  if (const std::error_code error = cache.store(key, compileKernel(loaded.compiler(), variant, key.arch, times)))
    failUsage("cannot fill the cache: ", error.message());
  std::vector<double> reads;
  std::vector<double> loads;
  size_t bytes = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    const auto start = std::chrono::steady_clock::now();
    const auto elapsed = [&] { return Jit::Milliseconds(std::chrono::steady_clock::now() - start).count(); };
    const std::optional<KernelBinary> binary = cache.find(key);
    if (!binary) failUsage("the cache lost ", variant.spelling());
    reads.push_back(elapsed());
    bytes = binary->cubin.size();
    if (gpu == nullptr) continue;
    const GpuKernel kernel(binary->cubin, binary->entry, binary->threads, binary->sharedBytes, binary->awaitsPrevious);
    loads.push_back(elapsed());
  }
  const std::string loading = gpu != nullptr ? std::to_string(median(loads)) : "no GPU";
  std::printf("%8zu %10.1f %8.3f %10s  %s\n", bytes, (times.own + times.nvrtc).count(), median(reads), loading.c_str(),
              variant.instance.spelling().c_str());
}

void measureAll() {
  llvm::SmallString<256> folder;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("tenon-bench", folder))
    failUsage("cannot make a folder: ", error.message());
  const llvm::scope_exit removing([&] { std::filesystem::remove_all(folder.c_str()); });
  const KernelCache cache({folder.c_str()});
  std::optional<Gpu> gpu;
  if (Gpu::whyUnavailable().empty()) gpu.emplace();
  Sources sources(builtinLibrary());
  LoadedOp loaded(sources, readRoutes(sources, findBuiltinOp(sources, "mul_mat")));
  std::printf("%8s %10s %8s %10s  %s\n", "bytes", "compile ms", "read ms", "loaded ms", "kernel");
  for (const std::string type : {"q4_0", "q6_K", "bf16"}) {
    Dispatcher dispatcher(loaded.op(), loaded.op().completeTypes({{"w", type}}), gpu ? deviceOf(*gpu).arch : 90);
    const Storage storage = loaded.program().storageOf(type).value_or(Storage{});
    const auto matrix = [](int64_t index, int64_t rows, int64_t stride) {
      return Argument{.value = index << 40, .extents = {rows, kExtent}, .strides = {stride}};
    };
    for (const int64_t tokens : {1, 512}) {
      const std::array request{matrix(1, kExtent, kExtent / storage.blockValues * storage.blockUnits),
                               matrix(2, tokens, kExtent), matrix(3, tokens, kExtent)};
      const Choice choice = dispatcher.route(request);
      if (!choice) failUsage("mul_mat refuses ", type, " at T = ", tokens);
      for (const Variant& variant : variantsOf(choice, request)) measure(variant, loaded, gpu ? &*gpu : nullptr, cache);
    }
  }
}

}  // namespace
}  // namespace tenon

int main() try { tenon::measureAll(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
