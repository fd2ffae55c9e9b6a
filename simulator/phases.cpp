// Counts arrivals, and passes on what the arriving warps have done.
#include "simulator/phases.h"

namespace tenon::simulator {

Phases::Phases(const Program& program, Clock& clock) : program_(program), clock_(clock) {
  for (const Buffer& buffer : program.buffers) barriers_.emplace_back(2 * buffer.stages);
}

void Phases::startBlock() {
  for (std::vector<Barrier>& pipeline : barriers_) std::ranges::fill(pipeline, Barrier());
}

bool Phases::pass(const PhaseStep& step, const Thread& thread) {
  Barrier& barrier = barriers_[step.pipeline].at(2 * thread.registers[step.stage] + (step.isFull ? 1 : 0));
  const int warp = thread.index() / kWarpSize;
  if (step.parity) {
    if (barrier.parity == thread.registers[*step.parity]) return false;
    clock_.hear(warp, barrier.published);
    return true;
  }
  learn(barrier.gathered, clock_.tell(warp));
  if (++barrier.arrivals * kWarpSize == (step.isFull ? program_.producers : program_.threads - program_.producers))
    barrier = {.parity = 1 - barrier.parity, .endedAt = clock_.now(), .published = barrier.gathered};
  return true;
}

}  // namespace tenon::simulator
