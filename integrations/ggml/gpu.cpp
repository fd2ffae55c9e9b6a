// GPUs through the CUDA driver, which is opened at run time so that the plug-in loads without one.
#include <algorithm>
#include <array>
#include <cctype>
#include <dlfcn.h>
#include <mutex>
#include <stdexcept>

#include "integrations/ggml/hardware.h"

namespace tenon::ggml {
namespace {

constexpr unsigned kNonBlocking = 1;
constexpr unsigned kPortable = 1;
constexpr int kThreadLocalCapture = 1;

// The caller gives each argument the type that the driver's function has.
template <class... Arguments>
int attempt(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) throw std::runtime_error("no NVIDIA driver was found; TENON_DEVICE=sim needs none");
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  if (function == nullptr) throw std::runtime_error(std::string("the NVIDIA driver lacks ") + name);
  return function(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  const int result = attempt(name, arguments...);
  if (result == 0) return;
  const char* reason = nullptr;
  attempt("cuGetErrorString", result, &reason);
  throw std::runtime_error(std::string(name) + " failed: " + (reason != nullptr ? reason : std::to_string(result)));
}

// Owns one of the driver's objects. Its context is made current for the release, which any thread may come to.
template <class Object>
std::shared_ptr<Object> own(void* context, void* object, const char* release) {
  return {static_cast<Object*>(object), [=](void* each) {
            attempt("cuCtxSetCurrent", context);
            attempt(release, each);
          }};
}

class GpuStream : public Stream {
 public:
  explicit GpuStream(void* context) : context_(context) {
    void* stream = nullptr;
    inContext("cuStreamCreate", &stream, kNonBlocking);
    stream_ = own<void>(context_, stream, "cuStreamDestroy_v2");
  }

  void* handle() const override { return stream_.get(); }
  void copy(void* to, const void* from, size_t bytes) override {
    inContext("cuMemcpyAsync", to, from, bytes, handle());
  }
  void fill(void* to, uint8_t value, size_t bytes) override {
    inContext("cuMemsetD8Async", to, value, bytes, handle());
  }
  void wait() override { inContext("cuStreamSynchronize", handle()); }

  std::function<void()> record(const std::function<void()>& work) override {
    void* graph = nullptr;
    inContext("cuStreamBeginCapture_v2", handle(), kThreadLocalCapture);
    try {
      work();
    } catch (...) {
      if (attempt("cuStreamEndCapture", handle(), &graph) == 0) attempt("cuGraphDestroy", graph);
      throw;
    }
    call("cuStreamEndCapture", handle(), &graph);
    const std::shared_ptr<void> captured = own<void>(context_, graph, "cuGraphDestroy");
    void* executable = nullptr;
    call("cuGraphInstantiateWithFlags", &executable, graph, uint64_t{0});
    return [this, owner = own<void>(context_, executable, "cuGraphExecDestroy")] {
      inContext("cuGraphLaunch", owner.get(), handle());
    };
  }

 private:
  template <class... Arguments>
  void inContext(const char* name, Arguments... arguments) const {
    call("cuCtxSetCurrent", context_);
    call(name, arguments...);
  }

  void* context_;
  std::shared_ptr<void> stream_;
};

class Gpu : public Hardware {
 public:
  explicit Gpu(int ordinal) : ordinal_(ordinal) { call("cuDeviceGet", &device_, ordinal); }

  std::string description() const override {
    std::array<char, 256> name{};
    call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device_);
    return name.data();
  }

  std::string busId() const override {
    std::array<char, 32> id{};
    call("cuDeviceGetPCIBusId", id.data(), static_cast<int>(id.size()), device_);
    std::ranges::transform(id, id.begin(), [](unsigned char each) { return std::tolower(each); });
    return id.data();
  }

  tenon_context_options contextOptions() const override {
    auto options = sized<tenon_context_options>();
    options.gpu = ordinal_;
    return options;
  }

  Room room() override {
    Room result{};
    enter();
    call("cuMemGetInfo_v2", &result.free, &result.total);
    return result;
  }

  Memory allocate(size_t bytes) override {
    void* data = nullptr;
    enter();
    call("cuMemAlloc_v2", &data, std::max(bytes, kAlignment));
    return own<std::byte>(context_, data, "cuMemFree_v2");
  }

  Memory allocateOnHost(size_t bytes) override {
    void* data = nullptr;
    enter();
    call("cuMemHostAlloc", &data, std::max(bytes, kAlignment), kPortable);
    return own<std::byte>(context_, data, "cuMemFreeHost");
  }

  std::byte* forKernels(std::byte* address) const override { return address; }

  std::unique_ptr<Stream> makeStream() override {
    enter();
    return std::make_unique<GpuStream>(context_);
  }

 private:
  // A context takes hundreds of megabytes, so a GPU that is only listed gets none.
  void enter() {
    std::call_once(hasContext_, [&] { call("cuDevicePrimaryCtxRetain", &context_, device_); });
    call("cuCtxSetCurrent", context_);
  }

  int ordinal_;
  int device_ = 0;
  void* context_ = nullptr;
  std::once_flag hasContext_;
};

}  // namespace

std::vector<std::unique_ptr<Hardware>> findGpus() {
  int count = 0;
  call("cuInit", 0U);
  call("cuDeviceGetCount", &count);
  if (count == 0) throw std::runtime_error("the NVIDIA driver has no GPU");
  std::vector<std::unique_ptr<Hardware>> gpus(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus[ordinal] = std::make_unique<Gpu>(ordinal);
  return gpus;
}

}  // namespace tenon::ggml
