// Owners of the CUDA driver's objects. The driver is loaded at first use, and each failure throws `Error`.
//
// All but `Gpu` work in the calling thread's current context, which must outlive them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/tensor_map.h"

namespace tenon {

// One of the driver's handles, with the function that releases it.
using GpuHandle = std::unique_ptr<void, void (*)(void*)>;

class Gpu {
 public:
  // Empty if GPU 0 can run Tenon's kernels; else the cause.
  static std::string whyUnavailable();

  // While it lives, the GPU's context is this thread's current one. Then the earlier one is again.
  class Scope {
   public:
    // `Loading` also allows the calls that a stream capture in progress, on any thread, would count as unsafe.
    enum Purpose : uint8_t { Launching, Loading };
    Scope(const Gpu& gpu, Purpose purpose);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    void* earlier_ = nullptr;
    bool isSwitched_ = false;
    std::optional<int> captureMode_;
  };

  // Retains the device's primary context. It also becomes current on this thread, unless all work is to be in scopes.
  explicit Gpu(int ordinal = 0, bool makeCurrent = true);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  std::string name() const;
  // The compute capability, such as 87 or 90.
  int arch() const;
  int multiprocessors() const;
  size_t freeBytes() const;
  void synchronize() const;

 private:
  int device_ = 0;
  void* context_ = nullptr;
};

// Device memory on a 256-byte boundary. Copies are in order with the work of every `GpuStream`.
class GpuBuffer {
 public:
  explicit GpuBuffer(size_t bytes);

  uint64_t address() const { return reinterpret_cast<uint64_t>(memory_.get()); }
  void upload(std::span<const std::byte> bytes, size_t offset = 0);
  void download(std::span<std::byte> bytes, size_t offset = 0) const;
  // The two ranges must not overlap.
  void copyWithin(size_t from, size_t to, size_t bytes);

 private:
  uint64_t addressOf(size_t offset, size_t bytes) const;

  GpuHandle memory_;
  size_t bytes_;
};

class GpuStream {
 public:
  GpuStream();

  void* handle() const { return stream_.get(); }
  void synchronize() const;

 private:
  GpuHandle stream_;
};

class GpuKernel {
 public:
  // Each block gets `sharedBytes` of dynamic shared memory, also beyond the default limit of 48 KiB.
  GpuKernel(std::string_view cubin, const std::string& entry, int threads, int sharedBytes, bool awaitsPrevious = false,
            std::vector<TensorMap> tensorMaps = {});

  // One word for each parameter before the tensor maps, which is in its low bytes. Allocates nothing for up to 64
  // parameters and 8 maps. A grid with a zero extent launches nothing.
  //
  // With `isDependent`, a kernel that awaits the stream's earlier work may start before that has ended. The caller
  // promises that such work does not write the kernel's stable operands.
  void launch(std::array<int64_t, 3> grid, std::span<const uint64_t> arguments, void* stream,
              bool isDependent = false) const;
  // Both are per thread; local memory holds what was spilled.
  int registers() const;
  int localBytes() const;

 private:
  GpuHandle module_;
  void* function_ = nullptr;
  int threads_;
  int sharedBytes_;
  bool awaitsPrevious_;
  std::vector<TensorMap> tensorMaps_;
};

class GpuGraph {
 public:
  // Captures what `record` launches on the stream, which must outlive the graph.
  GpuGraph(GpuStream& stream, const std::function<void()>& record);

  // Runs the graph and waits for it. The time is that between an event before it and one after it.
  double replayMicroseconds();

 private:
  void* stream_;
  GpuHandle start_;
  GpuHandle end_;
  GpuHandle executable_;
};

}  // namespace tenon
