// Seeded choices that are the same on every machine, with a liking for the edges of 32 and 64 bits.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace tenon {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t between(int64_t lo, int64_t hi) {
    const uint64_t count = static_cast<uint64_t>(hi) - static_cast<uint64_t>(lo) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(lo) + (count == 0 ? engine_() : engine_() % count));
  }
  bool oneIn(int count) { return between(1, count) == 1; }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }
  template <class Items>
  auto pick(const Items& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

  // Mostly small; else within a few of a power of two, of either sign.
  int64_t integer() {
    if (!oneIn(3)) return oneIn(4) ? between(-70, 70) : between(0, 12);
    const uint64_t power = uint64_t{1} << pick({5, 8, 15, 16, 30, 31, 31, 31, 32, 33, 62, 63});
    const uint64_t near = power + static_cast<uint64_t>(between(-3, 2));
    return static_cast<int64_t>(oneIn(4) ? -near : near);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tenon
