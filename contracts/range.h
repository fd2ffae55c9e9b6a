// The abstract domain: an interval times a congruence class.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "contracts/term.h"

namespace tenon {

using Wide = __int128;

// A bound past 2^64 either way becomes this or 2^64, whichever keeps it true. So the domain describes mathematical
// integers: nothing wraps, and it can tell when a value leaves 64 bits.
inline constexpr Wide kInfinity = Wide{1} << 100;

// The integers x with lo <= x <= hi and x = residue (mod modulus). It is never empty, and its finite bounds are
// members. Modulus 0 says that x is `residue`.
struct Range {
  Wide lo = -kInfinity;
  Wide hi = kInfinity;
  int64_t modulus = 1;
  int64_t residue = 0;

  static Range exactly(int64_t value) { return {value, value, 0, value}; }
  static Range between(Wide lo, Wide hi);
  static Range congruent(Wide modulus, Wide residue);
  // The values of a signed integer of that many bits.
  static Range ofBits(int bits) { return between(-(Wide{1} << (bits - 1)), (Wide{1} << (bits - 1)) - 1); }

  std::optional<int64_t> constant() const { return modulus == 0 ? std::optional(residue) : std::nullopt; }
  bool fits(int bits) const { return lo >= -(Wide{1} << (bits - 1)) && hi < (Wide{1} << (bits - 1)); }
  bool contains(Wide value) const;
  // The largest number known to divide every member; 0 if the only member is 0.
  int64_t divisor() const;

  friend bool operator==(const Range&, const Range&) = default;
};

// Holds every member of either.
Range join(const Range& a, const Range& b);
// Holds every member of both; none if there is surely no such member.
std::optional<Range> meet(const Range& a, const Range& b);
// Holds every result of an op with one or two operands. Where the op may be undefined, anything of its type.
Range transfer(TermOp op, const Range& a, const Range& b);

Wide floorDiv(Wide a, Wide b);

}  // namespace tenon
