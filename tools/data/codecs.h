// The host's decoders and encoders. Reach them through a Format.
#pragma once

#include "tools/data/format.h"

namespace tenon {

Decoder decoderOf(Element element);
Encoder encoderOf(Element element);

struct BlockSize {
  int values;
  int bytes;
};

// q4_0: an f16 scale, then 16 bytes. Byte i holds code i in its low half and code i + 16 in its high half, each plus 8.
inline constexpr BlockSize kQ4Block = {.values = 32, .bytes = 18};
void decodeQ4(const std::byte* bytes, std::span<double> values);
void encodeQ4(std::span<const double> values, std::byte* bytes);

// q8_0: an f16 scale, then 32 signed bytes.
inline constexpr BlockSize kQ8Block = {.values = 32, .bytes = 34};
void decodeQ8(const std::byte* bytes, std::span<double> values);
void encodeQ8(std::span<const double> values, std::byte* bytes);

}  // namespace tenon
