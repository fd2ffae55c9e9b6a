// Stands in front of glibc's allocator.
#include "tests/api/heap.h"

#include <malloc.h>

namespace {

thread_local int64_t calls = 0;

void* counted(void* memory) {
  ++calls;
  return memory;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name): glibc's names.
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t bytes) noexcept { return counted(__libc_malloc(bytes)); }
void* calloc(size_t count, size_t bytes) noexcept { return counted(__libc_calloc(count, bytes)); }
void* realloc(void* memory, size_t bytes) noexcept { return counted(__libc_realloc(memory, bytes)); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return counted(__libc_memalign(alignment, bytes)); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

int64_t tenon::heapCalls() { return calls; }

int64_t tenon::heapBytesInUse() {
  const struct mallinfo2 info = mallinfo2();
  return static_cast<int64_t>(info.uordblks + info.hblkhd);
}
