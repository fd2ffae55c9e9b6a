// The barriers of one cluster's pipelines, as the hardware keeps them: arrivals end a phase, and a wait tests its
// parity.
#pragma once

#include <vector>

#include "simulator/shadow.h"
#include "simulator/thread.h"

namespace tenon::simulator {

class Phases {
 public:
  Phases(const Program& program, Clock& clock);

  void startCluster();
  // Takes the step for the thread's warp. False if that has to wait.
  bool pass(const PhaseStep& step, const Thread& thread);
  // What was written to a stage of the thread's block before this time belongs to an earlier slot.
  uint64_t releaseOf(int32_t pipeline, int64_t stage, const Thread& thread) const {
    return barriers_[pipeline][2 * stage * program_.clusterSize + thread.rank].endedAt;
  }
  // Whether the block's next multicast is the one that the others have named in their turn, if they have.
  bool agreesOn(const std::vector<int64_t>& multicast, const Thread& thread);

 private:
  struct Barrier {
    int arrivals = 0;
    int parity = 0;  // of the current phase
    uint64_t endedAt = 0;
    Knowledge gathered = {};
    Knowledge published = {};
  };

  const Program& program_;
  Clock& clock_;
  // For each buffer and stage, each block's barrier of the consumers, and then each block's full one.
  std::vector<std::vector<Barrier>> barriers_;
  std::vector<std::vector<int64_t>> multicasts_;
  std::vector<size_t> multicastCounts_;  // of each block
};

}  // namespace tenon::simulator
