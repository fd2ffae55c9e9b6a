// Runs a kernel that turns one matrix, or each of a stack, into another of the same shape.
#pragma once

#include <optional>

#include "runtime/jit.h"
#include "tools/data/tensor.h"

namespace tenon {

// The host's format for a type of the program; null if that has no such type.
const Format* formatIn(const Program& program, const std::string& type);

// It compiles each format's kernel once. Not thread-safe.
class Conversion {
 public:
  // `sources` and `cache` must outlive it. The op's two operands have batch axes.
  Conversion(Sources& sources, RouteTable table, int arch, const KernelCache* cache)
      : loaded_(sources, std::move(table)), arch_(arch), cache_(cache) {}

  const LoadedOp& loaded() const { return loaded_; }
  // It runs on GPU 0, or simulated.
  HostTensor run(const HostTensor& input, const Format& output, bool onGpu);

 private:
  LoadedOp loaded_;
  int arch_;
  const KernelCache* cache_;
  std::map<TypeNames, Dispatcher> dispatchers_;
  std::optional<Gpu> gpu_;
  std::optional<Jit> simulated_;
  std::optional<Jit> compiled_;
};

}  // namespace tenon
