// The element types of the language, and the bits of their values.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tenon {

enum class Element : uint8_t { F32, F16, BF16, I8, U8, I16, U16, I32, U32 };

std::string_view nameOf(Element element);
std::optional<Element> findElement(std::string_view name);
int sizeOf(Element element);
inline bool isFloat(Element element) { return element <= Element::BF16; }
inline bool isSigned(Element element) {
  return element == Element::I8 || element == Element::I16 || element == Element::I32;
}

// The value that the low bits of `bits` hold. Every value of every element type is exact as a double.
double decodeElement(Element element, uint32_t bits);

// The bits of `value`, zero-extended. Floats round to nearest even; integers truncate and saturate, and NaN gives 0.
uint32_t encodeElement(Element element, double value);

}  // namespace tenon
