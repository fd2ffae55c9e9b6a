// The clock, and the pages of shadow memory.
#include "simulator/shadow.h"

#include <algorithm>

namespace tenon::simulator {

uint64_t Clock::tick() {
  ++now_;
  if (stamp(0, 0).time != now_) failUsage("the simulator cannot count ", now_, " blocks and barriers");
  return now_;
}

void Clock::startCluster() {
  clusterStart_ = tick();
  clusterStarts_.push_back(clusterStart_);
}

int64_t Clock::blockOf(Stamp stamp) const {
  const int64_t cluster = std::ranges::upper_bound(clusterStarts_, uint64_t{stamp.time}) - clusterStarts_.begin() - 1;
  return cluster * std::ssize(blocks_) + static_cast<int64_t>(stamp.thread / kMaxThreads);
}

std::optional<Race> Shadow::write(Cell& cell, Stamp stamp) const {
  const Cell before = std::exchange(cell, {.write = stamp, .reads = {}});
  if (conflicts(before.write, stamp)) return Race{before.write, true};
  for (const Stamp read : before.reads) {
    if (conflicts(read, stamp)) return Race{read, false};
  }
  return std::nullopt;
}

void Shadow::turnTo(int64_t pageNumber) {
  page_ = pages_[pageNumber].data();
  pageNumber_ = pageNumber;
}

}  // namespace tenon::simulator
