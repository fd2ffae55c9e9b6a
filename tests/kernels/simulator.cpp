// Makes a test program run its kernels in the simulator.
#include "tests/kernels/rig.h"

const tenon::Gpu* tenon::testedGpu() { return nullptr; }
