// Counts the program's calls of operator new.
#pragma once

#include <cstdint>

namespace tenon {

// Those of this thread, so far.
int64_t allocationCount();

}  // namespace tenon
