// Conversions between element bits and doubles.
#include "contracts/element.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tenon {
namespace {

struct Traits {
  std::string_view name;
  int size;
};

constexpr std::array<Traits, kElements> kTraits{{{"f32", 4},
                                                 {"f16", 2},
                                                 {"bf16", 2},
                                                 {"f8_e4m3", 1},
                                                 {"f8_e5m2", 1},
                                                 {"i8", 1},
                                                 {"u8", 1},
                                                 {"i16", 2},
                                                 {"u16", 2},
                                                 {"i32", 4},
                                                 {"u32", 4},
                                                 {"i64", 8}}};

}  // namespace

std::string_view nameOf(Element element) { return kTraits[static_cast<size_t>(element)].name; }

int sizeOf(Element element) { return kTraits[static_cast<size_t>(element)].size; }

std::optional<Element> findElement(std::string_view name) {
  const auto* found = std::ranges::find(kTraits, name, &Traits::name);
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<Element>(found - kTraits.begin());
}

bool holds(Element element, double value) {
  const double stored = decodeElement(element, encodeElement(element, value));
  if (!isFloat(element)) return stored == value;
  return isByteFloat(element) ? std::isnan(value) || std::abs(value) <= largestOf(layoutOf(element))
                              : std::isinf(stored) == std::isinf(value);
}

int64_t wrapTo(Element element, uint64_t bits) {
  const int unused = 64 - 8 * sizeOf(element);
  return isSigned(element) ? static_cast<int64_t>(bits << unused) >> unused
                           : static_cast<int64_t>(bits << unused >> unused);
}

double decodeElement(Element element, uint64_t bits) {
  return isFloat(element) ? decodeFloat(layoutOf(element), bits) : static_cast<double>(wrapTo(element, bits));
}

uint64_t encodeElement(Element element, double value) {
  if (isFloat(element)) return encodeFloat(layoutOf(element), value);
  if (std::isnan(value)) return 0;
  const uint64_t mask = UINT64_MAX >> (64 - 8 * sizeOf(element));
  const auto most = static_cast<int64_t>(isSigned(element) ? mask / 2 : mask);
  const int64_t least = isSigned(element) ? -most - 1 : 0;
  return mask &
         (value >= static_cast<double>(most) ? most
                                             : static_cast<int64_t>(std::max(value, static_cast<double>(least))));
}

}  // namespace tenon
