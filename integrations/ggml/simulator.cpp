// The simulator works on host memory, and all its work is done when a call returns. As on a GPU, the host cannot touch
// the addresses that it hands out for the device: they are mapped without access, and stand for memory elsewhere.
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <sys/mman.h>
#include <unistd.h>

#include "integrations/ggml/hardware.h"

namespace tenon::ggml {
namespace {

// What kernels can reach.
class Allocations {
 public:
  void add(const std::byte* address, size_t bytes, std::byte* contents) {
    const std::scoped_lock lock(mutex_);
    regions_[address] = {bytes, contents};
  }

  void remove(const std::byte* address) {
    const std::scoped_lock lock(mutex_);
    regions_.erase(address);
  }

  // Null if the address is in no allocation.
  std::byte* contentsAt(const void* address, size_t bytes) const {
    const std::scoped_lock lock(mutex_);
    const auto* first = static_cast<const std::byte*>(address);
    const auto after = regions_.upper_bound(first);
    if (after == regions_.begin()) return nullptr;
    const auto& [start, region] = *std::prev(after);
    const auto offset = static_cast<size_t>(first - start);
    if (offset > region.bytes) return nullptr;
    if (bytes > region.bytes - offset) throw std::runtime_error("an access runs past the end of its allocation");
    return region.contents + offset;
  }

  std::byte* expectContentsAt(const void* address, size_t bytes) const {
    std::byte* contents = contentsAt(address, bytes);
    if (contents == nullptr) throw std::runtime_error("the device cannot reach an address of the host");
    return contents;
  }

 private:
  struct Region {
    size_t bytes;
    std::byte* contents;
  };

  mutable std::mutex mutex_;
  std::map<const std::byte*, Region> regions_;
};

class SimulatedStream : public Stream {
 public:
  explicit SimulatedStream(std::shared_ptr<const Allocations> allocations) : allocations_(std::move(allocations)) {}

  void* handle() const override { return nullptr; }
  void copy(void* to, const void* from, size_t bytes) override {
    std::byte* target = allocations_->contentsAt(to, bytes);
    const std::byte* source = allocations_->contentsAt(from, bytes);
    std::memmove(target != nullptr ? target : to, source != nullptr ? source : from, bytes);
  }
  void fill(void* to, uint8_t value, size_t bytes) override {
    std::memset(allocations_->expectContentsAt(to, bytes), value, bytes);
  }
  void wait() override {}
  std::function<void()> record(const std::function<void()>& work) override { return work; }

 private:
  std::shared_ptr<const Allocations> allocations_;
};

// One byte more, so that the end of an allocation is never the start of another.
Memory hostMemory(size_t bytes) {
  return {static_cast<std::byte*>(operator new(bytes + 1, std::align_val_t{kAlignment})),
          [](std::byte* data) { operator delete(data, std::align_val_t{kAlignment}); }};
}

class Simulator : public Hardware {
 public:
  std::string description() const override { return "Tenon's simulator"; }
  std::string busId() const override { return {}; }

  tenon_context_options contextOptions() const override {
    auto options = sized<tenon_context_options>();
    options.flags = TENON_SIMULATE;
    return options;
  }

  Room room() override {
    const auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    return {bytes, bytes};
  }

  Memory allocate(size_t bytes) override { return enter(untouchableAddresses(bytes), bytes, hostMemory(bytes)); }

  Memory allocateOnHost(size_t bytes) override {
    const Memory contents = hostMemory(bytes);
    return enter(contents, bytes, contents);
  }

  std::byte* forKernels(std::byte* address) const override { return allocations_->expectContentsAt(address, 0); }
  std::unique_ptr<Stream> makeStream() override { return std::make_unique<SimulatedStream>(allocations_); }

 private:
  Memory enter(const Memory& addresses, size_t bytes, const Memory& contents) {
    allocations_->add(addresses.get(), bytes, contents.get());
    return {addresses.get(),
            [allocations = allocations_, addresses, contents](const std::byte* data) { allocations->remove(data); }};
  }

  std::shared_ptr<Allocations> allocations_ = std::make_shared<Allocations>();
};

}  // namespace

Memory untouchableAddresses(size_t bytes) {
  void* addresses = mmap(nullptr, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (addresses == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(addresses), [bytes](std::byte* data) { munmap(data, bytes + 1); }};
}

std::unique_ptr<Hardware> simulator() { return std::make_unique<Simulator>(); }

}  // namespace tenon::ggml
