// Packs stored weights with the built-in op `pack`.
#pragma once

#include <array>
#include <optional>

#include "runtime/jit.h"
#include "tools/data/tensor.h"

namespace tenon {

// It loads the op at its first use, and compiles each format's kernel once. Not thread-safe.
class Packer {
 public:
  // `sources` and `cache` must outlive it.
  Packer(Sources& sources, int arch, const KernelCache* cache = nullptr)
      : sources_(sources), arch_(arch), cache_(cache) {}

  // The packed format of a type such as `q4_0_packed`; null if the op has no such type.
  const Format* findPacked(const std::string& type);
  // `packed` comes from `findPacked`, and `stored` is a matrix in its base format. It runs on GPU 0, or simulated.
  HostTensor pack(const HostTensor& stored, const Format& packed, bool onGpu);

 private:
  LoadedOp& loaded();

  Sources& sources_;
  int arch_;
  const KernelCache* cache_;
  std::optional<LoadedOp> loaded_;
  std::map<const Format*, Dispatcher> dispatchers_;
  std::optional<Gpu> gpu_;
  std::optional<Jit> simulated_;
  std::optional<Jit> compiled_;
};

}  // namespace tenon
