// Floats in registers. They are computed as doubles, whose 53 bits are enough that a sum, product, quotient or root
// which is rounded again to 24 bits or fewer comes out as if it were rounded once.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "simulator/program.h"

namespace tenon::simulator {

// Without hardware for f16 the host converts it slowly, so zeros and normal values take a short cut both ways.
inline constexpr int kF16DroppedBits = 52 - 10;
inline constexpr uint64_t kF16Rebias = uint64_t{1023 - 15} << 10;

inline double decodeFloat(Element format, int64_t bits) {
  const auto low = static_cast<uint32_t>(bits);
  if (format == Element::F32) return std::bit_cast<float>(low);
  if (format == Element::BF16) return std::bit_cast<float>(low << 16);
  const uint64_t sign = uint64_t{low & 0x8000} << 48;
  const uint64_t magnitude = low & 0x7fff;
  if (magnitude == 0) return std::bit_cast<double>(sign);
  if (magnitude < 0x0400 || magnitude >= 0x7c00) return decodeElement(format, low);
  return std::bit_cast<double>(sign | (magnitude + kF16Rebias) << kF16DroppedBits);
}

// Every NaN becomes the GPU's canonical one, whatever the host would make of it.
inline int64_t encodeFloat(Element format, double value) {
  if (std::isnan(value)) return format == Element::F32 ? 0x7fffffff : 0x7fff;
  if (format == Element::F32) return std::bit_cast<int32_t>(static_cast<float>(value));
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const double size = std::abs(value);
  if (size == 0) return static_cast<int16_t>(sign);
  if (format != Element::F16 || size < 0x1p-14 || size > 65504) {
    return static_cast<int16_t>(encodeElement(format, value));
  }
  const auto bits = std::bit_cast<uint64_t>(size);
  const uint64_t nudge = (uint64_t{1} << (kF16DroppedBits - 1)) - 1 + (bits >> kF16DroppedBits & 1);
  return static_cast<int16_t>(sign | (((bits + nudge) >> kF16DroppedBits) - kF16Rebias));
}

inline double decodeFloat(Scalar type, int64_t bits) {
  return type.unusedBits == 0 ? std::bit_cast<double>(bits) : decodeFloat(type.format, bits);
}

inline int64_t encodeFloat(Scalar type, double value) {
  return type.unusedBits == 0 ? std::bit_cast<int64_t>(value) : encodeFloat(type.format, value);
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
