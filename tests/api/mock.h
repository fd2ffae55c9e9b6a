// For test programs whose GPU is that of the mock driver. Kernels are compiled by NVRTC, and do not run.
#pragma once

#include "tests/lit/mock_driver.h"

namespace tenon {

MockCounts& mock();
// This thread's, or null.
void* currentCudaContext();

}  // namespace tenon
