// A stand-in for libcuda.so.1, so that `bench`, `tune` and the API can be tested without a GPU. It runs no kernel.
//
// A launch takes 2 us, and 1 ns for each of its threads. What was not written reads back as zeros, so a product is
// right exactly where its activations are zero. With MOCK_FAULT_AT=N, launch number N and all later calls fail.
// There are two GPUs, an sm_90 and an sm_86. A module is usable only in its own context, and loading one during a
// capture needs the relaxed mode. It suits every NVRTC, unless MOCK_DRIVER_VERSION says otherwise, as 12080 for 12.8.
#include "tests/lit/mock_driver.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

namespace {

constexpr int kNewestVersion = 99000;
constexpr size_t kGuardBytes = 256;
constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kInvalidHandle = 400;
constexpr int kIllegalAddress = 700;
constexpr int kCaptureUnsupported = 900;
constexpr int kCaptureRelaxed = 2;

struct Device {
  const char* name;
  int major;
  int minor;
  unsigned sharedKiB;
};
constexpr std::array<Device, 2> kDevices{{{"Mock H100", 9, 0, 227}, {"Mock A10", 8, 6, 99}}};

// A context is its device, and a function its module.
struct Module {
  const Device* context;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
  void* stream;
  const void* attributes;
  unsigned attributeCount;
};

// The start of CUDA_KERNEL_NODE_PARAMS.
struct Node {
  Module* function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
};

struct Graph {
  double microseconds = 0;
  std::vector<Node> nodes;
};

MockCounts counts;
MockFaults faults;
thread_local bool hasFaulted = false;
thread_local const Device* current = nullptr;
thread_local Graph* captured = nullptr;
thread_local int captureMode = 0;
thread_local double now = 0;
thread_local long launchesLeft =
    std::getenv("MOCK_FAULT_AT") != nullptr ? std::strtol(std::getenv("MOCK_FAULT_AT"), nullptr, 10) : -1;

int status() {
  constexpr int kInvalidContext = 201;
  if (current == nullptr) return kInvalidContext;
  return launchesLeft == 0 ? kIllegalAddress : 0;
}

int block() {
  ++counts.blockingCalls;
  if (hasFaulted) launchesLeft = 0;
  return status();
}

template <class Value>
int give(Value* result, Value value) {
  *result = value;
  return 0;
}

template <class Object>
int release(Object* handle) {
  delete handle;
  return 0;
}

}  // namespace

extern "C" {

MockCounts* mockCounts() { return &counts; }
MockFaults* mockFaults() { return &faults; }

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("MOCK_DRIVER_VERSION");
  return give(version, chosen != nullptr ? static_cast<int>(std::strtol(chosen, nullptr, 10)) : kNewestVersion);
}
int cuGetErrorName(int, const char** name) { return give(name, "CUDA_ERROR_MOCK"); }
int cuGetErrorString(int code, const char** text) { return give(text, code == kIllegalAddress ? "fault" : "misuse"); }
int cuDeviceGetCount(int* count) { return give(count, int{kDevices.size()}); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDeviceGetName(char* name, int size, int device) {
  return std::strncpy(name, kDevices[device].name, size) == nullptr ? 1 : 0;
}
int cuDeviceGetPCIBusId(char* id, int size, int device) {
  return std::snprintf(id, size, "0000:C%d:00.0", device) < size ? 0 : kInvalidValue;
}
// 75 and 76 are the two digits of the compute capability.
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return give(value, attribute == 75 ? kDevices[device].major : (attribute == 76 ? kDevices[device].minor : 132));
}
int cuDevicePrimaryCtxRetain(const Device** context, int device) {
  ++counts.retains;
  return give(context, &kDevices[device]);
}
int cuDevicePrimaryCtxRelease_v2(int) { return --counts.retains < 0 ? kInvalidValue : 0; }
int cuCtxGetCurrent(const Device** context) { return give(context, current); }
int cuCtxSetCurrent(const Device* context) { return give(&current, context); }
int cuCtxSynchronize() { return block(); }

int cuMemGetInfo_v2(size_t* free, size_t* total) { return give(free, *total = size_t{1} << 34); }
int cuMemAlloc_v2(void** memory, size_t bytes) { return block() + posix_memalign(memory, 256, bytes); }
int cuMemFree_v2(void* memory) {
  std::free(memory);
  return 0;
}
int cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return faults.pinning ? kOutOfMemory : cuMemAlloc_v2(memory, bytes);
}
int cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }
int cuMemcpyAsync(void* to, const void* from, size_t bytes, void*) {
  std::memcpy(to, from, bytes);
  return faults.copies ? kInvalidValue : status();
}
int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, void*) {
  std::memset(to, value, bytes);
  return status();
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return block();
}
int cuMemcpyDtoH_v2(char* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  if (bytes > 2 * kGuardBytes) std::memset(to + kGuardBytes, 0, bytes - 2 * kGuardBytes);
  return block();
}
int cuMemcpyDtoD_v2(void*, const void*, size_t) { return block(); }

int cuStreamCreate(void**, unsigned) { return status(); }
int cuStreamDestroy_v2(void*) { return 0; }
int cuStreamSynchronize(void*) { return block(); }
int cuStreamBeginCapture_v2(void*, int) { return give(&captured, new Graph); }
int cuStreamEndCapture(void*, Graph** graph) { return give(graph, std::exchange(captured, nullptr)); }
int cuThreadExchangeStreamCaptureMode(int* mode) { return give(mode, std::exchange(captureMode, *mode)); }

int cuModuleLoadData(Module** module, const void*) {
  if (captured != nullptr && captureMode != kCaptureRelaxed) return kCaptureUnsupported;
  if (const int result = block()) return result;
  ++counts.modules;
  return give(module, new Module{current});
}
int cuModuleUnload(Module* module) {
  if (module->context != current) return kInvalidHandle;
  --counts.modules;
  return release(module);
}
int cuModuleGetFunction(Module** function, Module* module, const char*) { return give(function, module) + status(); }
// 4 asks for the registers.
int cuFuncGetAttribute(int* value, int attribute, void*) { return give(value, attribute == 4 ? 32 : 0); }
int cuTensorMapEncodeTiled(void* map, int, unsigned rank, void*, const uint64_t*, const uint64_t* strides) {
  const auto isValid = [](uint64_t stride) { return stride % 16 == 0 && stride >> 40 == 0; };
  return reinterpret_cast<uint64_t>(map) % 64 == 0 && std::all_of(strides, strides + rank - 1, isValid) ? status()
                                                                                                        : kInvalidValue;
}
int cuFuncSetAttribute(void*, int, int) { return status(); }
int cuLaunchKernelEx(const LaunchConfig* config, Module* function, void**, void**) {
  const auto [x, y, z] = config->grid;
  if (function->context != current) return kInvalidHandle;
  if (x - 1 >= 0x7fffffffU || y - 1 >= 65535 || z - 1 >= 65535 || config->block[0] - 1 >= 1024 ||
      config->sharedBytes > current->sharedKiB * 1024) {
    return kInvalidValue;
  }
  counts.launches.fetch_add(1, std::memory_order_relaxed);
  counts.dependentLaunches.fetch_add(config->attributeCount, std::memory_order_relaxed);
  counts.lastStream.store(config->stream, std::memory_order_relaxed);
  if (captured != nullptr) {
    captured->microseconds += 2 + 1e-3 * x * y * z * config->block[0];
    captured->nodes.push_back({function, config->grid, config->block, config->sharedBytes});
  }
  if (launchesLeft > 0) --launchesLeft;
  hasFaulted |= faults.kernels && captured == nullptr;
  return status();
}

int cuGraphInstantiateWithFlags(double** executable, const Graph* graph, unsigned long long) {
  return give(executable, new double(graph->microseconds));
}
int cuGraphGetNodes(Graph* graph, Node** nodes, size_t* count) {
  for (size_t i = 0; nodes != nullptr && i < *count && i < graph->nodes.size(); ++i) nodes[i] = &graph->nodes[i];
  return give(count, graph->nodes.size());
}
int cuGraphKernelNodeGetParams_v2(const Node* node, Node* parameters) { return give(parameters, *node); }
int cuGraphDestroy(Graph* graph) { return release(graph); }
int cuGraphExecDestroy(double* executable) { return release(executable); }
int cuGraphLaunch(const double* executable, void*) {
  hasFaulted |= faults.kernels;
  return give(&now, now + *executable);
}

int cuEventCreate(double** event, unsigned) { return give(event, new double); }
int cuEventDestroy_v2(double* event) { return release(event); }
int cuEventRecord(double* event, void*) { return give(event, now); }
int cuEventSynchronize(void*) { return block(); }
int cuEventElapsedTime(float* milliseconds, const double* start, const double* end) {
  return give(milliseconds, static_cast<float>((*end - *start) / 1000));
}
}
