// Converts runs of values. These loops see billions of values, so the floats do not go through encodeElement, whose
// f16 conversion is a library call; tests hold the two equal.
#include "tools/data/codecs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

namespace tenon {
namespace {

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

double fromF16(uint16_t bits) {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(1 << 16);
    for (uint32_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(decodeElement(Element::F16, i));
    return values;
  }();
  return kValues[bits];
}

double fromBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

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

constexpr auto toF16 = toNarrowFloat<10>;
constexpr auto toBf16 = toNarrowFloat<7>;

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

struct Quantized {
  uint16_t scale = 0;
  std::array<int, 32> codes = {};
};

// The value farthest from zero gets the code `least`, so scales have either sign. A block that holds a NaN or an
// infinity, or that an f16 scale cannot reach, decodes to NaN.
Quantized quantize(std::span<const double, 32> values, int least, int most) {
  double low = 0;
  double high = 0;
  bool anyNan = false;
  for (const double value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
    anyNan |= std::isnan(value);
  }
  Quantized block = {.scale = toF16(anyNan ? NAN : (high > -low ? high : low) / least)};
  const double scale = fromF16(block.scale);
  if (scale == 0 || !std::isfinite(scale)) return block;
  const double inverse = 1 / scale;
  for (size_t i = 0; i < values.size(); ++i) {
    // Counted from `least`, a code is not negative, so truncation rounds it down.
    const double raised = std::clamp<double>((values[i] * inverse) + (0.5 - least), 0, most - least);
    block.codes[i] = static_cast<int>(raised) + least;
  }
  return block;
}

}  // namespace

Decoder decoderOf(Element element) { return kElementCodecs[static_cast<size_t>(element)].decoder; }
Encoder encoderOf(Element element) { return kElementCodecs[static_cast<size_t>(element)].encoder; }

void decodeQ4(const std::byte* bytes, std::span<double> values) {
  for (size_t first = 0; first < values.size(); first += kQ4Block.values, bytes += kQ4Block.bytes) {
    const double scale = fromF16(load<uint16_t>(bytes));
    for (int i = 0; i < 16; ++i) {
      const int pair = load<uint8_t>(bytes + 2 + i);
      values[first + i] = scale * ((pair & 15) - 8);
      values[first + i + 16] = scale * ((pair >> 4) - 8);
    }
  }
}

void encodeQ4(std::span<const double> values, std::byte* bytes) {
  for (size_t first = 0; first < values.size(); first += kQ4Block.values, bytes += kQ4Block.bytes) {
    const auto [scale, codes] = quantize(values.subspan(first).first<kQ4Block.values>(), -8, 7);
    store(bytes, scale);
    for (int i = 0; i < 16; ++i) bytes[2 + i] = static_cast<std::byte>((codes[i] + 8) | (codes[i + 16] + 8) << 4);
  }
}

void decodeQ8(const std::byte* bytes, std::span<double> values) {
  for (size_t first = 0; first < values.size(); first += kQ8Block.values, bytes += kQ8Block.bytes) {
    const double scale = fromF16(load<uint16_t>(bytes));
    for (int i = 0; i < kQ8Block.values; ++i) values[first + i] = scale * load<int8_t>(bytes + 2 + i);
  }
}

void encodeQ8(std::span<const double> values, std::byte* bytes) {
  for (size_t first = 0; first < values.size(); first += kQ8Block.values, bytes += kQ8Block.bytes) {
    const auto [scale, codes] = quantize(values.subspan(first).first<kQ8Block.values>(), -127, 127);
    store(bytes, scale);
    for (int i = 0; i < kQ8Block.values; ++i) bytes[2 + i] = static_cast<std::byte>(codes[i]);
  }
}

}  // namespace tenon
