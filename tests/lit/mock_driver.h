// What the mock driver has seen, for tests that load it into their own process.
#pragma once

#include <atomic>

struct MockCounts {
  std::atomic<long> launches = 0;
  std::atomic<long> dependentLaunches = 0;
  std::atomic<void*> lastStream = nullptr;
  std::atomic<long> blockingCalls = 0;  // those that allocate, load, copy or wait
  std::atomic<long> modules = 0;        // loaded now
  std::atomic<long> retains = 0;        // of primary contexts, not yet released
};

// What such a test makes fail.
struct MockFaults {
  std::atomic<bool> kernels = false;  // as on a GPU, the launch succeeds, and the calls from the next wait on do not
  std::atomic<bool> copies = false;
  std::atomic<bool> pinning = false;
};

extern "C" MockCounts* mockCounts();
extern "C" MockFaults* mockFaults();
