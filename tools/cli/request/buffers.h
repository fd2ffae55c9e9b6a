// A job's operands in memory: on the host, and on the GPU if it runs there.
#pragma once

#include <optional>

#include "runtime/jit.h"
#include "tools/cli/request/operand.h"
#include "tools/reference/reference.h"

namespace tenon::cli {

// Random values by the operand's rule, as they are before any packing.
HostTensor drawStored(const Operand& operand, const Shape& shape, uint64_t seed, bool onGpu);

class Buffers {
 public:
  // Inputs come from their files or from `seed`. Those in a packed format are made in its base, and packed
  // on the device. Outputs and all gaps are poison.
  Buffers(const std::vector<Operand>& operands, uint64_t seed, bool onGpu);

  Request request() const { return request_; }
  const PlacedTensor& onHost(size_t operand) const { return *views_[operand].host; }

  // The address of a poisoned workspace for the choice, which lasts until the next call; 0 if it needs none here.
  uint64_t workspace(const Choice& choice);

  // Puts the written operands on the GPU back as they were before any launch.
  void restore();
  // An operand on the GPU as it is now, into a tensor that is placed as it is.
  void download(size_t operand, PlacedTensor& into) const { views_[operand].device->download(into.storage()); }
  // The written operands as they are now, the tiled ones as bytes. Gives a fault if anything around one was written.
  std::optional<Diagnostic> collect(NamedTensors& outputs);
  // The inputs as the kernel saw them, or as they were before packing; only before `collect`, for one that is written
  // too.
  NamedTensors inputs(bool withViews = true) const;

 private:
  struct View {
    std::optional<PlacedTensor> host;
    std::optional<GpuBuffer> device;
    std::optional<HostTensor> stored;  // of a packed one
  };

  const std::vector<Operand>& operands_;
  bool isOnGpu_;
  std::optional<GpuBuffer> workspace_;
  std::vector<View> views_;
  std::vector<Argument> request_;
};

}  // namespace tenon::cli
