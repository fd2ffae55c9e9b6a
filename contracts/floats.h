// The host's conversions of floats. Their loops see billions of values, so they are inline, and have few branches.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tenon {

struct FloatLayout {
  int exponentBits;
  int fractionBits;
  uint32_t largest;  // the bits of the largest finite value; above them come infinity, if there is room, and NaN
  bool saturates;    // a conversion gives the largest value where it would give infinity

  constexpr int bias() const { return (1 << (exponentBits - 1)) - 1; }
  constexpr uint32_t sign() const { return uint32_t{1} << (exponentBits + fractionBits); }
};

inline constexpr FloatLayout kF32{8, 23, 0x7f7fffff, false};
inline constexpr FloatLayout kF16{5, 10, 0x7bff, false};
inline constexpr FloatLayout kBf16{8, 7, 0x7f7f, false};
inline constexpr FloatLayout kE4M3{4, 3, 0x7e, true};
inline constexpr FloatLayout kE5M2{5, 2, 0x7b, true};

// Only the low bits count.
inline double decodeFloat(FloatLayout layout, uint32_t bits) {
  if (layout.exponentBits == 8) return std::bit_cast<float>(bits << (23 - layout.fractionBits));
  const uint32_t magnitude = bits & (layout.sign() - 1);
  const auto power = [](int64_t exponent) { return std::bit_cast<double>((exponent + 1023) << 52); };
  double size = std::bit_cast<double>((uint64_t{magnitude} << (52 - layout.fractionBits)) +
                                      (uint64_t(1023 - layout.bias()) << 52));
  if (magnitude >> layout.fractionBits == 0) size = magnitude * power(1 - layout.bias() - layout.fractionBits);
  if (magnitude > layout.largest) size = magnitude % (1U << layout.fractionBits) == 0 ? INFINITY : NAN;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(size) | ((bits & layout.sign()) != 0 ? uint64_t{1} << 63 : 0));
}

// Rounds to nearest even. Every NaN becomes the GPU's canonical one.
inline uint32_t encodeFloat(FloatLayout layout, double value) {
  if (std::isnan(value)) return layout.sign() - 1;
  if (layout.fractionBits == 23) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const auto bits = std::bit_cast<uint64_t>(value);
  // Subnormals share the least exponent. Adding a number whose last place is the result's makes the hardware round.
  const auto exponent =
      std::clamp<int64_t>(static_cast<int64_t>(bits >> 52 & 0x7ff) - 1023, 1 - layout.bias(), layout.bias() + 2);
  const int64_t anchor = (exponent + 1023 + 52 - layout.fractionBits) << 52;
  const int64_t steps = std::bit_cast<int64_t>(std::abs(value) + std::bit_cast<double>(anchor)) - anchor;
  const int64_t magnitude = ((exponent + layout.bias() - 1) << layout.fractionBits) + steps;
  return (bits >> 63 != 0 ? layout.sign() : 0) |
         std::min<int64_t>(magnitude, layout.largest + (layout.saturates ? 0 : 1));
}

inline double largestOf(FloatLayout layout) { return decodeFloat(layout, layout.largest); }

}  // namespace tenon
