// The element types of the language, and the bits of their values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "contracts/floats.h"

namespace tenon {

enum class Element : uint8_t { F32, F16, BF16, E4M3, E5M2, I8, U8, I16, U16, I32, U32, I64 };
inline constexpr int kElements = static_cast<int>(Element::I64) + 1;

std::string_view nameOf(Element element);
std::optional<Element> findElement(std::string_view name);
int sizeOf(Element element);
constexpr bool isFloat(Element element) { return element <= Element::E5M2; }
// These are only stored and converted.
constexpr bool isByteFloat(Element element) { return element == Element::E4M3 || element == Element::E5M2; }
constexpr bool isSigned(Element element) {
  return element == Element::I8 || element == Element::I16 || element == Element::I32 || element == Element::I64;
}

// `element` is a float.
constexpr FloatLayout layoutOf(Element element) {
  return std::array{kF32, kF16, kBf16, kE4M3, kE5M2}[static_cast<size_t>(element)];
}

// The value that the low bits of `bits` hold. It is exact, but for an i64 beyond 2^53.
double decodeElement(Element element, uint64_t bits);

// The bits of `value`, zero-extended. Floats round to nearest even; integers truncate and saturate, and NaN gives 0.
uint64_t encodeElement(Element element, double value);

// Whether a value is in the range of a float, or is exactly one of an integer type.
bool holds(Element element, double value);

// The integer that an element of these low bits is.
int64_t wrapTo(Element element, uint64_t bits);

}  // namespace tenon
