// A stand-in for libcuda.so.1, so that `bench` and `tune` can be tested without a GPU. It runs no kernel.
//
// A launch takes 2 us, and 1 ns for each of its threads. What was not written reads back as zeros, so a product is
// right exactly where its activations are zero. With MOCK_FAULT_AT=N, launch number N and all later calls fail.
#include <cstdlib>
#include <cstring>

namespace {

constexpr size_t kGuardBytes = 256;
constexpr int kIllegalAddress = 700;

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
};

thread_local bool hasContext = false;
thread_local double captured = 0;
thread_local double now = 0;
thread_local long launchesLeft =
    std::getenv("MOCK_FAULT_AT") != nullptr ? std::strtol(std::getenv("MOCK_FAULT_AT"), nullptr, 10) : -1;

int status() {
  constexpr int kInvalidContext = 201;
  if (!hasContext) return kInvalidContext;
  return launchesLeft == 0 ? kIllegalAddress : 0;
}

template <class Value>
int give(Value* result, Value value) {
  *result = value;
  return 0;
}

int release(const double* handle) {
  delete handle;
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return 0; }
int cuGetErrorName(int, const char** name) { return give(name, "CUDA_ERROR_MOCK"); }
int cuGetErrorString(int code, const char** text) { return give(text, code == kIllegalAddress ? "fault" : "misuse"); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int) { return give(device, 0); }
int cuDeviceGetName(char* name, int size, int) { return std::strncpy(name, "Mock H100", size) == nullptr ? 1 : 0; }
// 75 and 76 are the two digits of the compute capability.
int cuDeviceGetAttribute(int* value, int attribute, int) {
  return give(value, attribute == 75 ? 9 : (attribute == 76 ? 0 : 132));
}
int cuDevicePrimaryCtxRetain(void**, int) { return 0; }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxSetCurrent(void*) { return give(&hasContext, true); }
int cuCtxSynchronize() { return status(); }

int cuMemGetInfo_v2(size_t* free, size_t* total) { return give(free, *total = size_t{1} << 34); }
int cuMemAlloc_v2(void** memory, size_t bytes) { return status() + posix_memalign(memory, 256, bytes); }
int cuMemFree_v2(void* memory) {
  std::free(memory);
  return 0;
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return status();
}
int cuMemcpyDtoH_v2(char* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  if (bytes > 2 * kGuardBytes) std::memset(to + kGuardBytes, 0, bytes - 2 * kGuardBytes);
  return status();
}
int cuMemcpyDtoD_v2(void*, const void*, size_t) { return status(); }

int cuStreamCreate(void**, unsigned) { return status(); }
int cuStreamDestroy_v2(void*) { return 0; }
int cuStreamSynchronize(void*) { return status(); }
int cuStreamBeginCapture_v2(void*, int) { return give(&captured, 0.0); }
int cuStreamEndCapture(void*, double** graph) { return give(graph, new double(captured)); }

int cuModuleLoadData(void**, const void*) { return status(); }
int cuModuleUnload(void*) { return 0; }
int cuModuleGetFunction(void**, void*, const char*) { return status(); }
// 4 asks for the registers.
int cuFuncGetAttribute(int* value, int attribute, void*) { return give(value, attribute == 4 ? 32 : 0); }
int cuFuncSetAttribute(void*, int, int) { return status(); }
int cuLaunchKernelEx(const LaunchConfig* config, void*, void**, void**) {
  captured += 2 + 1e-3 * config->grid[0] * config->grid[1] * config->grid[2] * config->block[0];
  if (launchesLeft > 0) --launchesLeft;
  return status();
}

int cuGraphInstantiateWithFlags(double** executable, const double* graph, unsigned long long) {
  return give(executable, new double(*graph));
}
int cuGraphDestroy(double* graph) { return release(graph); }
int cuGraphExecDestroy(double* executable) { return release(executable); }
int cuGraphLaunch(const double* executable, void*) { return give(&now, now + *executable); }

int cuEventCreate(double** event, unsigned) { return give(event, new double); }
int cuEventDestroy_v2(double* event) { return release(event); }
int cuEventRecord(double* event, void*) { return give(event, now); }
int cuEventSynchronize(void*) { return status(); }
int cuEventElapsedTime(float* milliseconds, const double* start, const double* end) {
  return give(milliseconds, static_cast<float>((*end - *start) / 1000));
}
}
