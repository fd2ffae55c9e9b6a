// The simulator's memory is the host's, and all its work is done when a call returns.
#include <cstring>
#include <new>
#include <unistd.h>

#include "integrations/ggml/hardware.h"

namespace tenon::ggml {
namespace {

class HostStream : public Stream {
 public:
  void* handle() const override { return nullptr; }
  void copy(void* to, const void* from, size_t bytes) override { std::memmove(to, from, bytes); }
  void fill(void* to, uint8_t value, size_t bytes) override { std::memset(to, value, bytes); }
  void wait() override {}
  std::function<void()> record(const std::function<void()>& work) override { return work; }
};

class Simulator : public Hardware {
 public:
  std::string description() const override { return "Tenon's simulator"; }

  tenon_context_options contextOptions() const override {
    auto options = sized<tenon_context_options>();
    options.flags = TENON_SIMULATE;
    return options;
  }

  Room room() override {
    const auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    return {bytes, bytes};
  }

  Memory allocate(size_t bytes) override {
    return {static_cast<std::byte*>(operator new(bytes, std::align_val_t{kAlignment})),
            [](std::byte* data) { operator delete(data, std::align_val_t{kAlignment}); }};
  }

  Memory allocateOnHost(size_t bytes) override { return allocate(bytes); }
  std::unique_ptr<Stream> makeStream() override { return std::make_unique<HostStream>(); }
};

}  // namespace

std::unique_ptr<Hardware> simulator() { return std::make_unique<Simulator>(); }

}  // namespace tenon::ggml
