// Times calls on the GPU with a cold L2. docs/performance.md describes the method.
#pragma once

#include "runtime/jit.h"
#include "tools/cli/request/target.h"
#include "tools/data/placed.h"

namespace tenon::cli {

inline constexpr int64_t kColdBytes = int64_t{300} << 20;

// Copies of the weights, enough that each call finds its own gone from L2.
class Rotation {
 public:
  // `bytes` is the size of all parts as a model stores them, and is above zero.
  Rotation(const std::vector<const PlacedTensor*>& parts, int64_t bytes);

  int64_t bytes() const { return bytes_; }
  int64_t copies() const { return copies_; }
  int64_t calls() const;
  int64_t address(int64_t call, size_t part = 0) const {
    return static_cast<int64_t>(buffer_->address()) + call % copies_ * pitch_ + bases_[part];
  }

 private:
  int64_t bytes_;
  int64_t copies_;
  int64_t pitch_ = 0;
  std::vector<int64_t> bases_;
  std::optional<GpuBuffer> buffer_;
};

// Enqueues call number `call` on a stream.
using Enqueue = std::function<void(int64_t call, void* stream)>;

struct Timing {
  enum class Care : uint8_t { OneCall, Brief, Full };

  double us = 0;  // per call
  int64_t calls = 1;
  Care care = Care::Full;
};

// Whether a lone call that took `us`, with the cost of its launch, cannot come near `bestUs`.
inline bool isHopeless(double us, double bestUs) { return us > 2 * bestUs + 20; }

// The median replay of a graph of `calls` calls; of fewer if they are very long. A search gives `bestUs`, the time to
// beat: it spends less time, and stops early on what is well behind.
Timing timeCalls(int64_t calls, const Enqueue& enqueue, std::optional<double> bestUs = std::nullopt);

// The kernel that only reads.
class Floor {
 public:
  // Both must outlive it.
  Floor(Sources& sources, const Target& target);

  double microseconds(const Rotation& rotation);

 private:
  LoadedOp loaded_;
  Dispatcher dispatcher_;
  Jit jit_;
};

}  // namespace tenon::cli
