// Watches the heap of the whole process, libtenon.so included.
#pragma once

#include <cstdint>

namespace tenon {

// This thread's calls of malloc, calloc, realloc and aligned_alloc so far. `operator new` calls them.
int64_t heapCalls();
// Of all threads.
int64_t heapBytesInUse();

}  // namespace tenon
