// Numbers in memory, for the host's codecs. Their loops see billions of values, so the 16-bit floats do not go through
// encodeElement, whose f16 conversion is a library call; tests hold the two equal.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "contracts/element.h"

namespace tenon::numbers {

static_assert(std::endian::native == std::endian::little, "tensors are stored as the GPU reads them");

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void store(std::byte* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

inline double fromF16(uint16_t bits) {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(1 << 16);
    for (uint32_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(decodeElement(Element::F16, i));
    return values;
  }();
  return kValues[bits];
}

inline double fromBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// Rounds to nearest even in a 16-bit float with `Fraction` fraction bits.
template <int Fraction>
uint16_t toNarrowFloat(double value) {
  constexpr int kBias = (1 << (14 - Fraction)) - 1;
  constexpr int64_t kInfinity = int64_t{(2 * kBias) + 1} << Fraction;
  if (std::isnan(value)) return 0x7fff;
  const auto bits = std::bit_cast<uint64_t>(value);
  // Subnormals share the least exponent. Adding a number whose last place is the result's makes the hardware round.
  const auto exponent = std::clamp<int64_t>(static_cast<int64_t>(bits >> 52 & 0x7ff) - 1023, 1 - kBias, kBias + 1);
  const int64_t anchor = (exponent + 1023 + 52 - Fraction) << 52;
  const int64_t steps = std::bit_cast<int64_t>(std::abs(value) + std::bit_cast<double>(anchor)) - anchor;
  const int64_t magnitude = std::min(((exponent + kBias - 1) << Fraction) + steps, kInfinity);
  return static_cast<uint16_t>((bits >> 63 << 15) | magnitude);
}

inline constexpr auto toF16 = toNarrowFloat<10>;
inline constexpr auto toBf16 = toNarrowFloat<7>;

}  // namespace tenon::numbers
