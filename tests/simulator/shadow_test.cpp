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
  bool otherBlock = false;
  bool barrier = false;
  bool warpBarrier = false;

  bool racesWith(const Event& later) const {
    const bool ordered = thread == later.thread || barrier || (warpBarrier && thread / 32 == later.thread / 32);
    return (writes || later.writes) && (otherBlock || !ordered);
  }
};

TEST_CASE("the shadow finds exactly the races of a random history") {
  const bool isShared = GENERATE(false, true);
  Buffer buffer;
  if (isShared) buffer.kind = Buffer::Kind::Shared;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int races = 0;
  for (int trial = 0; trial < 50000; ++trial) {
    Clock clock;
    const Shadow shadow(clock, buffer);
    Cell cell;
    std::vector<Event> history;
    clock.startBlock();
    const unsigned warps = 1 + random() % 3;
    for (int step = 0; step < 30; ++step) {
      const int thread = static_cast<int>(32 * (random() % warps) + random() % 3);
      const unsigned choice = random() % 32;
      if (choice == 0) {
        clock.startBlock();
        if (isShared) history.clear();
        for (Event& event : history) event.otherBlock = true;
      } else if (choice < 5) {
        clock.passBarrier();
        for (Event& event : history) event.barrier = true;
      } else if (choice < 13) {
        clock.passWarpBarrier(thread / 32);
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
