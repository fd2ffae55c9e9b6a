// Random tensors. Each value follows from a hash of its index, and no math library takes part, so that neither the
// number of threads nor the machine changes a bit.
#include <bit>

#include "tools/data/tensor.h"

namespace tenon {
namespace {

// Output number `index` of the SplitMix64 generator that starts at `state`.
uint64_t splitMix(uint64_t state, uint64_t index) {
  uint64_t bits = state + ((index + 1) * 0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The sum of 32 coin flips, smoothed by two uniform fractions. Its variance is 32/4 + 2/12 and its kurtosis 2.94.
double normal(uint64_t bits) {
  constexpr double kUnit = 0.34992710611188260 / 65536;  // 1 / sqrt(variance), for 16 fraction bits
  const int heads = std::popcount(static_cast<uint32_t>(bits));
  const auto fractions = static_cast<int>((bits >> 32 & 0xffff) + (bits >> 48));
  return (((heads - 17) * 65536) + fractions + 1) * kUnit;
}

// Normal samples in pairs of opposite sign, so that their mean is zero. Picking one takes a quarter of a hash.
const std::vector<float>& normalSamples() {
  static const std::vector<float> kSamples = [] {
    std::vector<float> samples;
    for (uint64_t i = 0; i < 1 << 15; ++i) {
      const auto sample = static_cast<float>(normal(splitMix(0, i)));
      samples.insert(samples.end(), {sample, -sample});
    }
    return samples;
  }();
  return kSamples;
}

// Maps 16 random bits to each value.
template <class Pick>
HostTensor pickValues(const Format& format, const Shape& shape, uint64_t seed, Pick pick) {
  static_assert(kPieceValues % 4 == 0);
  return generateTensor(format, shape, [pick, state = splitMix(seed, 0)](int64_t first, std::span<double> values) {
    uint64_t bits = 0;
    for (size_t i = 0; i < values.size(); ++i, bits >>= 16) {
      if (i % 4 == 0) bits = splitMix(state, (first + i) / 4);
      values[i] = pick(static_cast<uint16_t>(bits));
    }
  });
}

}  // namespace

HostTensor randomTensor(const Format& format, const Shape& shape, uint64_t seed, double deviation) {
  // A format that a source declares gets random bytes.
  if (!format.element && !format.ggmlType && format.encoder == nullptr) {
    const Shape size{byteSize(format, shape)};
    const HostTensor bytes = pickValues(formatOf(Element::U8), size, seed, [](uint16_t bits) { return bits & 0xff; });
    return {&format, shape, bytes.bytes, bytes.owner};
  }
  if (format.element && !isFloat(*format.element)) {
    return pickValues(format, shape, seed, [](uint16_t bits) { return (bits * 65 >> 16) - 4; });
  }
  return pickValues(format, shape, seed,
                    [samples = normalSamples().data(), deviation](uint16_t bits) { return samples[bits] * deviation; });
}

}  // namespace tenon
