// Conversions between element bits and doubles.
#include "contracts/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace tenon {
namespace {

struct Traits {
  std::string_view name;
  int size;
};

constexpr auto kTraits = std::to_array<Traits>(
    {{"f32", 4}, {"f16", 2}, {"bf16", 2}, {"i8", 1}, {"u8", 1}, {"i16", 2}, {"u16", 2}, {"i32", 4}, {"u32", 4}});

uint32_t encodeBf16(double value) {
  if (std::isnan(value)) return 0x7fff;
  const auto single = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(single);
  // The step through f32 can create a tie that `value` does not have; the exact value then decides.
  if ((bits & 0xffff) == 0x8000 && single != value) return (bits >> 16) + (std::abs(value) > std::abs(single) ? 1 : 0);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace

std::string_view nameOf(Element element) { return kTraits[static_cast<size_t>(element)].name; }

int sizeOf(Element element) { return kTraits[static_cast<size_t>(element)].size; }

std::optional<Element> findElement(std::string_view name) {
  const auto* found = std::ranges::find(kTraits, name, &Traits::name);
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<Element>(found - kTraits.begin());
}

double decodeElement(Element element, uint32_t bits) {
  switch (element) {
    case Element::F32:
      return std::bit_cast<float>(bits);
    case Element::F16:
      return static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
    case Element::BF16:
      return std::bit_cast<float>(bits << 16);
    default:
      const int unused = 32 - 8 * sizeOf(element);
      if (isSigned(element)) return static_cast<int32_t>(bits << unused) >> unused;
      return bits << unused >> unused;
  }
}

uint32_t encodeElement(Element element, double value) {
  switch (element) {
    case Element::F32:
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    case Element::F16:
      return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
    case Element::BF16:
      return encodeBf16(value);
    default:
      if (std::isnan(value)) return 0;
      const int64_t count = int64_t{1} << (8 * sizeOf(element));
      const int64_t least = isSigned(element) ? -count / 2 : 0;
      const double clamped = std::clamp(value, static_cast<double>(least), static_cast<double>(least + count - 1));
      return static_cast<uint32_t>(static_cast<int64_t>(clamped) & (count - 1));
  }
}

}  // namespace tenon
