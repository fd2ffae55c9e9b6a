// Floats in registers. They are computed as doubles, whose 53 bits are enough that a sum, product, quotient or root
// which is rounded again to 24 bits or fewer comes out as if it were rounded once.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "simulator/program.h"

namespace tenon::simulator {

inline double decodeFloat(Scalar type, int64_t bits) {
  if (type.unusedBits == 0) return std::bit_cast<double>(bits);
  return type.format == Element::F32 ? tenon::decodeFloat(kF32, bits) : tenon::decodeFloat(layoutOf(type.format), bits);
}

// Sign-extended, as registers are.
inline int64_t encodeFloat(Scalar type, double value) {
  if (type.unusedBits == 0) return std::bit_cast<int64_t>(value);
  const uint64_t bits =
      type.format == Element::F32 ? tenon::encodeFloat(kF32, value) : tenon::encodeFloat(layoutOf(type.format), value);
  return static_cast<int64_t>(bits << type.unusedBits) >> type.unusedBits;
}

// The next two round to odd: an inexact result gets a last bit of 1, so that it cannot look like a tie to
// `encodeFloat`.

inline double fusedMultiplyAdd(double a, double b, double c) {
  const double product = a * b;  // exact, in 48 bits
  const double sum = product + c;
  const double share = sum - product;
  const double error = (product - (sum - share)) + (c - share);
  if (error == 0 || !std::isfinite(sum)) return sum;
  const uint64_t truncated = std::bit_cast<uint64_t>(sum) - (std::signbit(error) != std::signbit(sum) ? 1 : 0);
  return std::bit_cast<double>(truncated | 1);
}

inline double fromInteger(uint64_t value) {
  if (value >> 53 == 0) return static_cast<double>(value);
  return static_cast<double>(value >> 11 | ((value & 0x7ff) != 0 ? 1 : 0)) * 0x1p11;
}

// These ignore one NaN, and take -0 to be less than +0.
inline double minNumber(double a, double b) { return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b; }
inline double maxNumber(double a, double b) { return -minNumber(-a, -b); }

}  // namespace tenon::simulator
