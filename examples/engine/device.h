// The engine's own memory, stream and graph. Without a GPU, memory is the host's and a graph is a function.
//
// It opens the driver at run time, so that the example builds without a CUDA toolkit.
#pragma once

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <functional>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

class Device {
 public:
  explicit Device(bool isGpu) : driver_(isGpu ? dlopen("libcuda.so.1", RTLD_LAZY) : nullptr) {
    if (!isGpu) return;
    void* context = nullptr;
    call("cuDeviceGet", &device_, 0);
    call("cuDevicePrimaryCtxRetain", &context, device_);
    call("cuCtxSetCurrent", context);
    call("cuStreamCreate", &stream_, 0U);
  }
  Device(const Device&) = delete;
  ~Device() {
    if (graph_ != nullptr) attempt("cuGraphExecDestroy", graph_);
    for (void* memory : allocations_) driver_ != nullptr ? void(attempt("cuMemFree_v2", memory)) : std::free(memory);
    if (driver_ == nullptr) return;
    attempt("cuStreamDestroy_v2", stream_);
    attempt("cuDevicePrimaryCtxRelease_v2", device_);
  }

  void* stream() const { return stream_; }

  // On a multiple of 256 bytes. It lives as long as this object.
  void* allocate(size_t bytes) {
    void* memory = nullptr;
    if (driver_ != nullptr) {
      call("cuMemAlloc_v2", &memory, bytes + 1);
    } else if (posix_memalign(&memory, 256, bytes + 1) != 0) {
      throw std::bad_alloc();
    }
    return allocations_.emplace_back(memory);
  }

  // In either direction, in order with the stream's work.
  void copy(void* to, const void* from, size_t bytes) const {
    driver_ != nullptr ? call("cuMemcpy", to, from, bytes) : void(std::memcpy(to, from, bytes));
  }

  void capture(const std::function<void()>& work) {
    work_ = work;
    if (driver_ == nullptr) return;
    void* captured = nullptr;
    call("cuStreamBeginCapture_v2", stream_, 0);
    work();
    call("cuStreamEndCapture", stream_, &captured);
    call("cuGraphInstantiateWithFlags", &graph_, captured, 0ULL);
    call("cuGraphDestroy", captured);
  }

  void replay() const { driver_ != nullptr ? call("cuGraphLaunch", graph_, stream_) : work_(); }

 private:
  template <class... Arguments>
  int attempt(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, name));
    return function != nullptr ? function(arguments...) : -1;
  }
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int result = attempt(name, arguments...))
      throw std::runtime_error(std::string(name) + " failed with " + std::to_string(result));
  }

  void* driver_;
  int device_ = 0;
  void* stream_ = nullptr;
  void* graph_ = nullptr;
  std::function<void()> work_;
  std::vector<void*> allocations_;
};
