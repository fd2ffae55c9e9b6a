// The host's decoders and encoders. Reach them through a Format.
#pragma once

#include "tools/data/format.h"

namespace tenon {

Decoder decoderOf(Element element);
Encoder encoderOf(Element element);

// The block formats of ggml that have a decoder and an encoder.
std::span<const Format> ggmlFormats();

}  // namespace tenon
