// A device that only has addresses, so that a program can load a model of any size and show what it would launch.
#include "integrations/ggml/hardware.h"

namespace tenon::ggml {
namespace {

class IdleStream : public Stream {
 public:
  void* handle() const override { return nullptr; }
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void fill(void* /*to*/, uint8_t /*value*/, size_t /*bytes*/) override {}
  void wait() override {}
  std::function<void()> record(const std::function<void()>& /*work*/) override {
    return [] {};
  }
};

class AbsentGpu : public Hardware {
 public:
  AbsentGpu(int capability, int multiprocessors) : capability_(capability), multiprocessors_(multiprocessors) {}

  std::string description() const override { return "an absent sm_" + std::to_string(capability_); }
  std::string busId() const override { return {}; }

  tenon_context_options contextOptions() const override {
    auto options = sized<tenon_context_options>();
    options.flags = TENON_PRECOMPILE;
    options.simulated_arch = capability_;
    options.multiprocessors = multiprocessors_;
    return options;
  }

  Room room() override { return {kBytes, kBytes}; }
  Memory allocate(size_t bytes) override { return untouchableAddresses(bytes); }
  Memory allocateOnHost(size_t bytes) override {
    return {static_cast<std::byte*>(operator new(bytes, std::align_val_t{kAlignment})),
            [](std::byte* data) { operator delete(data, std::align_val_t{kAlignment}); }};
  }
  std::byte* forKernels(std::byte* address) const override { return address; }
  std::unique_ptr<Stream> makeStream() override { return std::make_unique<IdleStream>(); }

 private:
  static constexpr size_t kBytes = size_t{1} << 42;
  int capability_;
  int multiprocessors_;
};

}  // namespace

std::unique_ptr<Hardware> absentGpu(int capability, int multiprocessors) {
  return std::make_unique<AbsentGpu>(capability, multiprocessors);
}

}  // namespace tenon::ggml
