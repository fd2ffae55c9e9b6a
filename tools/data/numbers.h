// Numbers in memory, for the host's codecs.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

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

inline double fromF16(uint16_t bits) { return decodeFloat(kF16, bits); }
inline uint16_t toF16(double value) { return encodeFloat(kF16, value); }

// nvfp4's scale is an e4m3 without a sign or a NaN: the top bit is ignored, except that 0x7f alone is zero.
inline double fromScaleByte(int bits) {
  return bits == 0x7f ? 0 : bits == 0xff ? 480 : decodeFloat(kE4M3, bits & 0x7f);
}

}  // namespace tenon::numbers
