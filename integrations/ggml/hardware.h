// Memory and streams, which Tenon leaves to its caller: on a GPU, or for the simulator.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::ggml {

inline constexpr size_t kAlignment = 256;
constexpr uint64_t aligned(uint64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

using Memory = std::shared_ptr<std::byte>;

// Work runs in order, and may end after the call that starts it. Errors are exceptions.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void* handle() const = 0;
  // Either end may be on the host.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void fill(void* to, uint8_t value, size_t bytes) = 0;
  virtual void wait() = 0;
  // Gives a quicker way to make the launches of `work`, without making them now.
  virtual std::function<void()> record(const std::function<void()>& work) = 0;
};

class Hardware {
 public:
  struct Room {
    size_t free;
    size_t total;
  };

  virtual ~Hardware() = default;

  virtual std::string description() const = 0;
  // As "0000:c1:00.0", or empty.
  virtual std::string busId() const = 0;
  virtual tenon_context_options contextOptions() const = 0;
  virtual Room room() = 0;
  // The host cannot touch it.
  virtual Memory allocate(size_t bytes) = 0;
  // On the host, where copies are quickest and kernels can reach it.
  virtual Memory allocateOnHost(size_t bytes) = 0;
  // What Tenon must be given for an address in either kind of memory. It holds until that is freed.
  virtual std::byte* forKernels(std::byte* address) const = 0;
  virtual std::unique_ptr<Stream> makeStream() = 0;

  // What runners expect to allocate when their graphs come.
  std::atomic<int64_t> promisedBytes = 0;
};

// Addresses with no memory behind them.
Memory untouchableAddresses(size_t bytes);

std::unique_ptr<Hardware> simulator();
// A GPU that is not there. Its kernels go to the cache, and nothing runs or is copied.
std::unique_ptr<Hardware> absentGpu(int capability, int multiprocessors);
// Throws the reason if there is none.
std::vector<std::unique_ptr<Hardware>> findGpus();

}  // namespace tenon::ggml
