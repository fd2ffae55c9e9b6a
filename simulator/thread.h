// The state of one simulated thread.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "simulator/program.h"

namespace tenon::simulator {

using BlockIndex = std::array<int64_t, 3>;

struct PendingCopy {
  int32_t access;    // of its target
  int64_t position;  // of its first element
  int64_t group;
};

struct Thread {
  std::vector<int64_t> registers;
  int32_t next = 0;                      // the instruction that it runs next, or waits at
  std::vector<PendingCopy> copies = {};  // oldest first
  int64_t closedGroups = 0;
  int rank = 0;  // of its block in the cluster

  int index() const { return static_cast<int>(registers[kThreadRegister]); }
  // Among all threads of its cluster.
  int id() const { return rank * static_cast<int>(kMaxThreads) + index(); }
  BlockIndex block() const {
    return {registers[kBlockRegisters], registers[kBlockRegisters + 1], registers[kBlockRegisters + 2]};
  }
};

// Where a thread waits, or its end.
inline const Meeting& meetingAt(const Program& program, const Thread& thread) {
  return program.meetings[program.code[thread.next].detail];
}

}  // namespace tenon::simulator
