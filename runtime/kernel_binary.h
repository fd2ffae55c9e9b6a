// A kernel that is compiled for a GPU. Making one needs no GPU, and loading one needs no compiler.
#pragma once

#include <chrono>
#include <mutex>

#include "compiler/compiler.h"
#include "contracts/tensor_map.h"

namespace tenon {

// All that decides which of a program's kernels is compiled, and how.
struct Variant {
  Instance instance;
  // What it reads of the device, whether its grid is long, and the dimensions that it is specialized on.
  Values constants;
  bool isBatched = false;

  // `mat_vec<W=f16, WARPS=4> for K=4096, arch=90, batched`
  std::string spelling() const;
};

struct KernelBinary {
  std::vector<std::string> parameters;  // as `SpecializedKernel` gives them
  int threads = 0;
  int sharedBytes = 0;
  std::string entry = {};
  bool awaitsPrevious = false;
  std::string cubin = {};
  int nvrtcRelease = 0;
  std::vector<TensorMap> tensorMaps = {};

  bool operator==(const KernelBinary&) const = default;
};

struct CompileTimes {
  std::chrono::duration<double, std::milli> own{};  // the passes and the emitter
  std::chrono::duration<double, std::milli> nvrtc{};
};

// `arch` is the GPU's compute capability. It changes nothing but `compiler` and `times`. A `turn` at a shared compiler
// ends before NVRTC starts.
KernelBinary compileKernel(Compiler& compiler, const Variant& variant, int arch, CompileTimes& times,
                           std::unique_lock<std::mutex> turn = {});

}  // namespace tenon
