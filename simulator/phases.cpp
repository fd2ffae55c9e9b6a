// Counts arrivals, and passes on what the arriving warps have done.
#include "simulator/phases.h"

namespace tenon::simulator {

Phases::Phases(const Program& program, Clock& clock) : program_(program), clock_(clock) {
  for (const Buffer& buffer : program.buffers) barriers_.emplace_back(2 * buffer.stages * program.clusterSize);
}

void Phases::startCluster() {
  for (std::vector<Barrier>& pipeline : barriers_) std::ranges::fill(pipeline, Barrier());
  multicasts_.clear();
  multicastCounts_.assign(program_.clusterSize, 0);
}

// A multicast slot is full when each block's share has come, and free when the consumers of all have released it.
bool Phases::pass(const PhaseStep& step, const Thread& thread) {
  const int64_t number = 2 * thread.registers[step.stage] + (step.isFull ? 1 : 0);
  const std::span all(&barriers_[step.pipeline].at(number * program_.clusterSize), program_.clusterSize);
  Barrier& own = all[thread.rank];
  if (step.parity) {
    if (own.parity == thread.registers[*step.parity]) return false;
    clock_.hear(thread.id(), own.published);
    return true;
  }
  learn(own.gathered, clock_.tell(thread.id()));
  const std::span reached = program_.buffers[step.pipeline].spansCluster ? all : std::span(&own, 1);
  const int warps = (step.isFull ? program_.producers : program_.threads - program_.producers) / kWarpSize;
  for (Barrier& barrier : reached) {
    if (++barrier.arrivals == warps * std::ssize(reached))
      barrier = {.parity = 1 - barrier.parity, .endedAt = clock_.now(), .published = barrier.gathered};
  }
  return true;
}

bool Phases::agreesOn(const std::vector<int64_t>& multicast, const Thread& thread) {
  const size_t turn = multicastCounts_[thread.rank]++;
  if (turn == multicasts_.size()) multicasts_.push_back(multicast);
  return multicasts_[turn] == multicast;
}

}  // namespace tenon::simulator
