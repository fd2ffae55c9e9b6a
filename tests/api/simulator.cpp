// Makes a test program run its kernels in the simulator.
#include "tests/api/support.h"

const tenon::Gpu* tenon::testedGpu() { return nullptr; }
