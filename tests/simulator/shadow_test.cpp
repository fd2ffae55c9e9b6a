// Compares the shadow's three stamps with the whole history of an element.
#include "simulator/shadow.h"

#include <algorithm>
#include <random>

#include <catch2/catch.hpp>

namespace tenon::simulator {
namespace {

// An access, and the synchronization that has followed it.
struct Event {
  int thread;
  bool writes;
  bool otherCluster = false;
  bool clusterBarrier = false;
  bool barrier = false;
  bool warpBarrier = false;

  bool racesWith(const Event& later) const {
    const bool ordered = thread == later.thread || clusterBarrier ||
                         (barrier && thread / 1024 == later.thread / 1024) ||
                         (warpBarrier && thread / 32 == later.thread / 32);
    return (writes || later.writes) && (otherCluster || !ordered);
  }
};

TEST_CASE("the shadow finds exactly the races of a random history") {
  const bool isShared = GENERATE(false, true);
  Buffer buffer;
  if (isShared) buffer.kind = Buffer::Kind::Shared;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int races = 0;
  for (int trial = 0; trial < 50000; ++trial) {
    const int blocks = 1 + trial % 3;
    Clock clock(blocks);
    const Shadow shadow(clock, buffer);
    Cell cell;
    std::vector<Event> history;
    clock.startCluster();
    const unsigned warps = 1 + random() % 3;
    for (int step = 0; step < 30; ++step) {
      const int thread = static_cast<int>(1024 * (random() % blocks) + 32 * (random() % warps) + random() % 3);
      const unsigned choice = random() % 32;
      if (choice == 0) {
        clock.startCluster();
        if (isShared) history.clear();
        for (Event& event : history) event.otherCluster = true;
      } else if (choice < 3) {
        clock.passClusterBarrier();
        for (Event& event : history) event.clusterBarrier = true;
      } else if (choice < 7) {
        clock.passBarrier(thread);
        for (Event& event : history) event.barrier |= event.thread / 1024 == thread / 1024;
      } else if (choice < 13) {
        clock.passWarpBarrier(thread);
        for (Event& event : history) event.warpBarrier |= event.thread / 32 == thread / 32;
      } else {
        const Event now{.thread = thread, .writes = choice < 16};
        const Stamp stamp = clock.stamp(thread, step);
        const bool found = (now.writes ? shadow.write(cell, stamp) : shadow.read(cell, stamp)).has_value();
        if (found != std::ranges::any_of(history, [&](const Event& event) { return event.racesWith(now); })) {
          FAIL("trial " << trial << " differs at step " << step);
        }
        races += found ? 1 : 0;
        if (found) break;
        history.push_back(now);
      }
    }
  }
  CHECK(races > 10000);
  CHECK(races < 49000);
}

}  // namespace
}  // namespace tenon::simulator
