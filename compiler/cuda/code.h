// CUDA expressions that know their type and their precedence, and so need few casts and parentheses.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cuda {

// The 8- and 16-bit types are unsigned integers that hold the value's bits.
enum class CType : uint8_t { Bool, U8, E4M3, E5M2, U16, F16, BF16, Int, Unsigned, Long, UnsignedLong, Float, Pointer };

std::string_view spellingOf(CType type);
int bitsOf(CType type);
// The 32- or 64-bit type in which integers of `bits` bits are computed.
CType integerType(int bits, bool isSigned);

// From the tightest to the loosest.
enum class Precedence : uint8_t { Primary, Unary, Product, Sum, Shift, Compare, And, Xor, Or, Both, Either, Choice };

struct Code {
  std::string text;
  CType type = CType::Int;
  Precedence precedence = Precedence::Primary;
  int depth = 0;                          // of nested operations; at 0 the text is free to repeat
  std::optional<uint64_t> constant = {};  // its bits, zero-extended
  std::string word = {};                  // the register that this is one packed element of, if any
  int lane = 0;                           // its place in that register
};

Code literal(CType type, uint64_t bits);
Code call(CType result, std::string_view function, const std::vector<Code>& arguments);
Code unary(std::string_view sign, const Code& operand);
// `result` must be the type that C++ gives the expression.
Code binary(CType result, const Code& lhs, std::string_view sign, const Code& rhs);
Code choice(const Code& condition, const Code& yes, const Code& no);
// C++'s conversion between integer types, or from one to float; no cast is written where none is needed.
Code convert(const Code& code, CType type);

// The text, in parentheses if it binds more loosely than `limit`.
std::string textWithin(const Code& code, Precedence limit);

}  // namespace tenon::cuda
