// Loads the mock driver before anything asks for the real one.
#include "tests/api/mock.h"

#include "runtime/cuda/library.h"
#include "tests/api/support.h"

namespace tenon {
namespace {

const SharedLibrary kDriver(TENON_MOCK_DRIVER, "the mock driver is missing");

}  // namespace

MockCounts& mock() { return *kDriver.find<decltype(mockCounts)>("mockCounts")(); }

void* currentCudaContext() {
  void* context = nullptr;
  kDriver.find<int(void**)>("cuCtxGetCurrent")(&context);
  return context;
}

const Gpu* testedGpu() {
  static const Gpu gpu;
  return &gpu;
}

}  // namespace tenon
