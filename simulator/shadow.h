// Remembers who touched each element, and decides by happens-before whether another access races with that.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "simulator/program.h"

namespace tenon::simulator {

// One access to one element. No access has the time 0.
struct Stamp {
  uint64_t time : 32 = 0;
  uint64_t thread : 13 = 0;  // its id
  uint64_t access : 18 = 0;
  uint64_t inFlight : 1 = 0;  // the write of a copy that its thread has not waited for
};
static_assert(sizeof(Stamp) == 8 && kMaxThreads * kMaxClusterSize == 1 << 13 && kMaxAccesses == 1 << 18);

// For each warp, the time before which its accesses are known to have happened.
using Knowledge = std::array<uint64_t, kMaxThreads / kWarpSize>;

inline void learn(Knowledge& own, const Knowledge& other) {
  std::ranges::transform(own, other, own.begin(), [](uint64_t a, uint64_t b) { return std::max(a, b); });
}

// Ticks at the start of each cluster and at each barrier. Clusters run one after another. Threads go by their ids.
class Clock {
 public:
  explicit Clock(int clusterSize = 1) : blocks_(clusterSize) {}

  void startCluster();
  void passClusterBarrier() { clusterBarrier_ = tick(); }
  void passBarrier(int thread) { blocks_[thread / kMaxThreads].barrier = tick(); }
  void passWarpBarrier(int thread) { blocks_[thread / kMaxThreads].warpBarriers[warpOf(thread)] = tick(); }

  Stamp stamp(int thread, int32_t access) const {
    return {.time = now_, .thread = static_cast<uint64_t>(thread), .access = static_cast<uint64_t>(access)};
  }

  // Whether an earlier access happens before what `thread` of the running cluster does now.
  bool orders(Stamp earlier, uint64_t thread) const {
    if (earlier.time < clusterStart_ || earlier.inFlight) return false;
    if (earlier.thread == thread || earlier.time < clusterBarrier_) return true;
    if (earlier.thread / kMaxThreads != thread / kMaxThreads) return false;
    const Block& block = blocks_[thread / kMaxThreads];
    return earlier.time < block.barrier ||
           (warpOf(earlier.thread) == warpOf(thread) && earlier.time < block.warpBarriers[warpOf(thread)]);
  }

  // Slots are ordered by their pipelines' barriers alone. A warp that arrives at one tells it all that it knows.
  const Knowledge& tell(int thread) {
    Knowledge& known = blocks_[thread / kMaxThreads].known[warpOf(thread)];
    known[warpOf(thread)] = tick();
    return known;
  }
  void hear(int thread, const Knowledge& news) { learn(blocks_[thread / kMaxThreads].known[warpOf(thread)], news); }
  bool ordersSlot(Stamp earlier, uint64_t thread) const {
    const Knowledge& known = blocks_[thread / kMaxThreads].known[warpOf(thread)];
    return !earlier.inFlight && (earlier.thread == thread || earlier.time < known[warpOf(earlier.thread)]);
  }

  uint64_t now() const { return now_; }
  uint64_t clusterStart() const { return clusterStart_; }
  // How many blocks of the grid come before the one that made the stamp.
  int64_t blockOf(Stamp stamp) const;

 private:
  struct Block {
    uint64_t barrier = 0;
    Knowledge warpBarriers = {};
    std::array<Knowledge, kMaxThreads / kWarpSize> known = {};
  };

  static uint64_t warpOf(uint64_t thread) { return thread % kMaxThreads / kWarpSize; }
  uint64_t tick();

  uint64_t now_ = 0;
  uint64_t clusterStart_ = 0;
  uint64_t clusterBarrier_ = 0;
  std::vector<Block> blocks_;
  std::vector<uint64_t> clusterStarts_;
};

// Two reads are enough. A read that happens before a later one may go, as whatever races with it races with the later
// one too. Of three unordered reads the two farthest apart stay (by cluster, block, warp and thread): whatever orders a
// write after both of them orders it after the third.
struct Cell {
  Stamp write;
  std::array<Stamp, 2> reads;
};

struct Race {
  Stamp other;
  bool otherWrites;
};

// The cells of one buffer, by row-major position, so that strides cost nothing.
class Shadow {
 public:
  // A shared array starts each cluster afresh: stamps from before its start count as none.
  Shadow(const Clock& clock, const Buffer& buffer)
      : clock_(clock), isShared_(buffer.kind == Buffer::Kind::Shared), isPipeline_(buffer.stages > 0) {}

  Cell& operator[](int64_t position) {
    if (position >> kPageBits != pageNumber_) turnTo(position >> kPageBits);
    return page_[position & ((1 << kPageBits) - 1)];
  }

  bool isWritten(const Cell& cell) const { return exists(cell.write); }

  // These record an access, and give an earlier one that it races with.
  std::optional<Race> read(Cell& cell, Stamp stamp) const {
    auto& [first, second] = cell.reads;
    const auto distance = [](Stamp a, Stamp b) {
      const uint64_t apart = a.thread ^ b.thread;
      return apart >= kMaxThreads ? 2 : apart >= kWarpSize ? 1 : 0;
    };
    if (!conflicts(first, stamp)) {
      first = stamp;
    } else if (!conflicts(second, stamp) || distance(first, stamp) > distance(first, second)) {
      second = stamp;
    }
    if (conflicts(cell.write, stamp)) return Race{cell.write, true};
    return std::nullopt;
  }
  std::optional<Race> write(Cell& cell, Stamp stamp) const;
  // One of the cell's reads that races with an access now. It records nothing.
  std::optional<Stamp> findRival(const Cell& cell, Stamp stamp) const {
    const auto* rival = std::ranges::find_if(cell.reads, [&](Stamp read) { return conflicts(read, stamp); });
    return rival == cell.reads.end() ? std::nullopt : std::optional(*rival);
  }
  bool racesWithWrite(const Cell& cell, Stamp stamp) const { return conflicts(cell.write, stamp); }

 private:
  static constexpr int kPageBits = 10;

  bool exists(Stamp stamp) const { return stamp.time >= (isShared_ ? clock_.clusterStart() : 1); }
  bool conflicts(Stamp earlier, Stamp now) const {
    return exists(earlier) &&
           !(isPipeline_ ? clock_.ordersSlot(earlier, now.thread) : clock_.orders(earlier, now.thread));
  }
  void turnTo(int64_t pageNumber);

  const Clock& clock_;
  bool isShared_;
  bool isPipeline_;
  std::unordered_map<int64_t, std::array<Cell, 1 << kPageBits>> pages_;
  int64_t pageNumber_ = INT64_MIN;
  Cell* page_ = nullptr;
};

}  // namespace tenon::simulator
