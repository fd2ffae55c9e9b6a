// What a compiled kernel takes of a multiprocessor, and how many of its blocks fit on one.
#pragma once

#include <string>
#include <string_view>

namespace tenon {

// Per thread, as ptxas counts them.
struct ThreadResources {
  int registers = 0;
  int stackBytes = 0;
  int spillStoreBytes = 0;
  int spillLoadBytes = 0;
};

// From what `ptxas -v` prints for one kernel. Fails if that names no registers.
ThreadResources parsePtxasLog(std::string_view log);

struct Occupancy {
  int blocks = 0;  // resident on one multiprocessor
  int warps = 0;
  int mostWarps = 0;      // that the architecture allows
  std::string limitedBy;  // `registers`, `shared memory`, `warps` or `blocks`
};

// `arch` is one of kArchitectures.
Occupancy occupancyOf(int arch, int threads, int registers, int sharedBytes);

}  // namespace tenon
