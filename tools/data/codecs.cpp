// The host's codecs of the element types.
#include "tools/data/codecs.h"

#include <array>

#include "tools/data/numbers.h"

namespace tenon {
namespace {

using namespace numbers;

struct Codec {
  Decoder decoder;
  Encoder encoder;
};

template <class Bits, Element Type>
double widen(Bits bits) {
  if constexpr (isFloat(Type)) {
    return decodeFloat(layoutOf(Type), bits);
  } else {
    return static_cast<double>(bits);
  }
}

template <class Bits, Element Type>
Bits narrow(double value) {
  if constexpr (isFloat(Type)) {
    return encodeFloat(layoutOf(Type), value);
  } else {
    return static_cast<Bits>(encodeElement(Type, value));
  }
}

template <class Bits, Element Type>
constexpr Codec kDense = {
    .decoder =
        [](const std::byte* bytes, std::span<double> values) {
          for (size_t i = 0; i < values.size(); ++i)
            values[i] = widen<Bits, Type>(load<Bits>(bytes + (i * sizeof(Bits))));
        },
    .encoder =
        [](std::span<const double> values, std::byte* bytes) {
          for (size_t i = 0; i < values.size(); ++i) store(bytes + (i * sizeof(Bits)), narrow<Bits, Type>(values[i]));
        },
};

using enum Element;
// In the order of Element.
constexpr auto kElementCodecs =
    std::to_array<Codec>({kDense<uint32_t, F32>, kDense<uint16_t, F16>, kDense<uint16_t, BF16>, kDense<uint8_t, E4M3>,
                          kDense<uint8_t, E5M2>, kDense<int8_t, I8>, kDense<uint8_t, U8>, kDense<int16_t, I16>,
                          kDense<uint16_t, U16>, kDense<int32_t, I32>, kDense<uint32_t, U32>, kDense<int64_t, I64>});
static_assert(kElementCodecs.size() == kElements);

}  // namespace

Decoder decoderOf(Element element) { return kElementCodecs[static_cast<size_t>(element)].decoder; }
Encoder encoderOf(Element element) { return kElementCodecs[static_cast<size_t>(element)].encoder; }

}  // namespace tenon
