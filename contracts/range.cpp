// The domain's lattice operations and transfer functions.
#include "contracts/range.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tenon {
namespace {

constexpr Wide kLargestBound = Wide{1} << 64;
constexpr Wide kLargestModulus = Wide{1} << 62;

bool isFinite(Wide bound) { return bound > -kInfinity && bound < kInfinity; }
Wide magnitude(Wide value) { return value < 0 ? -value : value; }
// The processor multiplies and divides such numbers far more quickly.
bool isWord(Wide value) { return value > INT64_MIN && value <= INT64_MAX; }
Wide floorMod(Wide a, Wide b) { return (b & (b - 1)) == 0 ? a & (b - 1) : a - b * floorDiv(a, b); }

Wide gcd(Wide a, Wide b) {
  if (a == 1 || b == 1) return 1;
  a = magnitude(a);
  for (b = magnitude(b); b != 0;) a = std::exchange(b, floorMod(a, b));
  return a;
}

// The canonical form; none if it is empty.
std::optional<Range> normalize(Wide lo, Wide hi, Wide modulus, Wide residue) {
  lo = lo < -kLargestBound ? -kInfinity : std::min(lo, kLargestBound);
  hi = hi > kLargestBound ? kInfinity : std::max(hi, -kLargestBound);
  const bool isSmall = residue >= INT64_MIN && residue <= INT64_MAX;
  if (modulus == 0 && isSmall) {
    return lo <= residue && residue <= hi ? std::optional(Range::exactly(static_cast<int64_t>(residue))) : std::nullopt;
  }
  if (modulus == 0 || modulus > kLargestModulus) modulus = gcd(modulus, kLargestModulus);
  residue = floorMod(residue, modulus);
  if (isFinite(lo)) lo += floorMod(residue - lo, modulus);
  if (isFinite(hi)) hi -= floorMod(hi - residue, modulus);
  if (lo > hi) return std::nullopt;
  if (lo == hi && lo >= INT64_MIN && lo <= INT64_MAX) return Range::exactly(static_cast<int64_t>(lo));
  return Range{lo, hi, static_cast<int64_t>(modulus), static_cast<int64_t>(residue)};
}

Range make(Wide lo, Wide hi, Wide modulus = 1, Wide residue = 0) {
  return normalize(lo, hi, modulus, residue).value_or(Range{});
}

Range truth(bool isAlways, bool isNever) {
  if (isAlways || isNever) return Range::exactly(isAlways ? 1 : 0);
  return {0, 1};
}

Wide product(Wide a, Wide b) {
  const bool areWords = isWord(a) && isWord(b);
  Wide result = areWords ? Wide{static_cast<int64_t>(a)} * static_cast<int64_t>(b) : 0;
  if ((areWords || !__builtin_mul_overflow(a, b, &result)) && isFinite(result)) return result;
  return (a < 0) == (b < 0) ? kInfinity : -kInfinity;
}

Range multiply(const Range& a, const Range& b) {
  const auto [lo, hi] =
      std::minmax({product(a.lo, b.lo), product(a.lo, b.hi), product(a.hi, b.lo), product(a.hi, b.hi)});
  const Wide modulus = gcd(Wide{a.modulus} * b.modulus, gcd(Wide{a.modulus} * b.residue, Wide{b.modulus} * a.residue));
  return make(lo, hi, modulus, Wide{a.residue} * b.residue);
}

Range negate(const Range& a) { return make(-a.hi, -a.lo, a.modulus, -Wide{a.residue}); }

// An infinite bound stays far past 2^64 whatever finite bound is added to it.
Range add(const Range& a, const Range& b) {
  return make(a.lo + b.lo, a.hi + b.hi, gcd(a.modulus, b.modulus), Wide{a.residue} + b.residue);
}

Range divide(const Range& a, const Range& b) {
  const Wide lo = isFinite(a.lo) ? floorDiv(a.lo, a.lo < 0 ? b.lo : b.hi) : a.lo;
  const Wide hi = isFinite(a.hi) ? floorDiv(a.hi, a.hi < 0 ? b.hi : b.lo) : a.hi;
  if (b.modulus != 0 || a.modulus % b.residue != 0) return make(lo, hi);
  return make(lo, hi, a.modulus / b.residue, floorDiv(a.residue, b.residue));
}

Range remainder(const Range& a, const Range& b) {
  if (a.lo >= 0 && a.hi < b.lo) return a;
  const Wide modulus = gcd(a.modulus, b.divisor());
  if (b.modulus == 0 && isFinite(a.lo) && isFinite(a.hi) && floorDiv(a.lo, b.lo) == floorDiv(a.hi, b.lo)) {
    return make(floorMod(a.lo, b.lo), floorMod(a.hi, b.lo), modulus, a.residue);
  }
  return make(0, a.lo >= 0 ? std::min(a.hi, b.hi - 1) : b.hi - 1, modulus, a.residue);
}

Range bitwise(TermOp op, const Range& a, const Range& b) {
  const auto zeroBits = [](const Range& x) {
    return std::min(std::countr_zero(static_cast<uint64_t>(x.divisor())), 62);
  };
  if (op == TermOp::BitAnd) return make(0, std::min(a.hi, b.hi), Wide{1} << std::max(zeroBits(a), zeroBits(b)));
  Wide ones = 0;
  while (ones < std::max(a.hi, b.hi)) ones = 2 * ones + 1;
  return make(op == TermOp::BitOr ? std::max(a.lo, b.lo) : 0, std::min(ones, a.hi + b.hi),
              Wide{1} << std::min(zeroBits(a), zeroBits(b)));
}

Range arithmetic(TermOp op, const Range& a, const Range& b) {
  switch (op) {
    case TermOp::Add:
      return add(a, b);
    case TermOp::Sub:
      return add(a, negate(b));
    case TermOp::Mul:
      return multiply(a, b);
    case TermOp::Div:
      return b.lo > 0 ? divide(a, b) : Range{};
    case TermOp::CeilDiv:
      return b.lo > 0 ? negate(divide(negate(a), b)) : Range{};
    case TermOp::Mod:
      return b.lo > 0 ? remainder(a, b) : Range{};
    case TermOp::Min: {
      if (a.hi <= b.lo || b.hi <= a.lo) return a.hi <= b.lo ? a : b;
      const Range either = join(a, b);
      return make(either.lo, std::min(a.hi, b.hi), either.modulus, either.residue);
    }
    case TermOp::Max:
      return negate(arithmetic(TermOp::Min, negate(a), negate(b)));
    case TermOp::ShiftLeft:
    case TermOp::ShiftRight: {
      if (a.lo < 0 || b.lo < 0 || b.hi > 63) return {};
      const Wide least = Wide{1} << static_cast<int>(b.lo);
      const Range power = make(least, Wide{1} << static_cast<int>(b.hi), least);
      return op == TermOp::ShiftLeft ? multiply(a, power) : divide(a, power);
    }
    default:
      return a.lo >= 0 && b.lo >= 0 ? bitwise(op, a, b) : Range{};
  }
}

}  // namespace

Wide floorDiv(Wide a, Wide b) {
  if (b == 1) return a;
  const auto divide = [](auto x, auto y) { return x / y - (x % y < 0 ? 1 : 0); };
  return isWord(a) && isWord(b) ? divide(static_cast<int64_t>(a), static_cast<int64_t>(b)) : divide(a, b);
}

Range Range::between(Wide lo, Wide hi) { return make(lo, hi); }

Range Range::congruent(Wide modulus, Wide residue) { return make(-kInfinity, kInfinity, modulus, residue); }

bool Range::contains(Wide value) const {
  return (value >= lo || !isFinite(lo)) && (value <= hi || !isFinite(hi)) &&
         (modulus == 0 || floorMod(value - residue, modulus) == 0);
}

int64_t Range::divisor() const {
  const Wide common = gcd(modulus, residue);
  return static_cast<int64_t>(common > INT64_MAX ? kLargestModulus : common);
}

Range join(const Range& a, const Range& b) {
  return make(std::min(a.lo, b.lo), std::max(a.hi, b.hi), gcd(gcd(a.modulus, b.modulus), Wide{a.residue} - b.residue),
              a.residue);
}

std::optional<Range> meet(const Range& a, const Range& b) {
  const Wide common = gcd(a.modulus, b.modulus);
  const Wide gap = Wide{a.residue} - b.residue;
  if (common == 0 ? gap != 0 : floorMod(gap, common) != 0) return std::nullopt;
  const Wide lo = std::max(a.lo, b.lo);
  const Wide hi = std::min(a.hi, b.hi);
  // Two classes with one residue combine exactly. Of any others the finer one is kept.
  if (gap == 0 && common != 0) return normalize(lo, hi, a.modulus / common * b.modulus, a.residue);
  const Range& finer = a.modulus == 0 || (b.modulus != 0 && a.modulus > b.modulus) ? a : b;
  return normalize(lo, hi, finer.modulus, finer.residue);
}

Range transfer(TermOp op, const Range& a, const Range& b) {
  if (int64_t result = 0; a.modulus == 0 && b.modulus == 0 && apply(op, a.residue, b.residue, 0, result)) {
    return Range::exactly(result);
  }
  switch (op) {
    case TermOp::Less:
      return truth(a.hi < b.lo, a.lo >= b.hi);
    case TermOp::LessEqual:
      return truth(a.hi <= b.lo, a.lo > b.hi);
    case TermOp::Equal:
      return truth(false, !meet(a, b));
    case TermOp::And:
      return truth(false, a.hi == 0 || b.hi == 0);
    case TermOp::Or:
      return truth(a.lo == 1 || b.lo == 1, false);
    case TermOp::Not:
      return truth(false, false);
    case TermOp::Fits:
      return truth(a.fits(64), a.lo > INT64_MAX || a.hi < INT64_MIN);
    default:
      return arithmetic(op, a, b);
  }
}

}  // namespace tenon
