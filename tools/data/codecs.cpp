// The host's codecs of the element types.
#include "tools/data/codecs.h"

#include <array>
#include <limits>

#include "tools/data/numbers.h"

namespace tenon {
namespace {

using namespace numbers;

template <class T>
double widen(T value) {
  return value;
}

template <class T>
T narrow(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    value = std::isnan(value) ? 0 : std::clamp<double>(value, Limits::min(), Limits::max());
  }
  return static_cast<T>(value);
}

struct Codec {
  Decoder decoder;
  Encoder encoder;
};

template <class T, double (*Widen)(T) = widen<T>, T (*Narrow)(double) = narrow<T>>
constexpr Codec kDense = {
    .decoder =
        [](const std::byte* bytes, std::span<double> values) {
          for (size_t i = 0; i < values.size(); ++i) values[i] = Widen(load<T>(bytes + (i * sizeof(T))));
        },
    .encoder =
        [](std::span<const double> values, std::byte* bytes) {
          for (size_t i = 0; i < values.size(); ++i) store(bytes + (i * sizeof(T)), Narrow(values[i]));
        },
};

// In the order of Element.
constexpr auto kElementCodecs = std::to_array<Codec>(
    {kDense<float>, kDense<uint16_t, fromF16, toF16>, kDense<uint16_t, fromBf16, toBf16>, kDense<int8_t>,
     kDense<uint8_t>, kDense<int16_t>, kDense<uint16_t>, kDense<int32_t>, kDense<uint32_t>});
static_assert(kElementCodecs.size() == static_cast<size_t>(Element::U32) + 1);

}  // namespace

Decoder decoderOf(Element element) { return kElementCodecs[static_cast<size_t>(element)].decoder; }
Encoder encoderOf(Element element) { return kElementCodecs[static_cast<size_t>(element)].encoder; }

}  // namespace tenon
