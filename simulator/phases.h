// The barriers of one block's pipelines, as the hardware keeps them: arrivals end a phase, and a wait tests its parity.
#pragma once

#include <vector>

#include "simulator/shadow.h"
#include "simulator/thread.h"

namespace tenon::simulator {

class Phases {
 public:
  Phases(const Program& program, Clock& clock);

  void startBlock();
  // Takes the step for the thread's warp. False if that has to wait.
  bool pass(const PhaseStep& step, const Thread& thread);
  // What was written to a stage before this time belongs to an earlier slot.
  uint64_t releaseOf(int32_t pipeline, int64_t stage) const { return barriers_[pipeline][2 * stage].endedAt; }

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
  std::vector<std::vector<Barrier>> barriers_;  // for each buffer and stage, the one of the consumers and the full one
};

}  // namespace tenon::simulator
