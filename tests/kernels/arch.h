// The architecture whose routes and code a test program runs. On a GPU, TENON_ARCH can make it an older one.
#pragma once

#include "tests/kernels/rig.h"

namespace tenon {

inline int testedArch() { return testedGpu() != nullptr ? deviceOf(*testedGpu()).arch : 90; }

// Tests that say which kernel a route takes mean those of Hopper, which also has the most shared memory.
inline bool isHopper() { return testedArch() == 90; }

}  // namespace tenon
