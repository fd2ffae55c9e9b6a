// Spells literals, operators and casts.
#include "compiler/cuda/code.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/MathExtras.h>

namespace tenon::cuda {
namespace {

struct TypeFacts {
  std::string_view spelling;
  int bits;
  std::string_view suffix = {};  // of a literal
};

const TypeFacts& factsOf(CType type) {
  static constexpr auto kFacts = std::to_array<TypeFacts>({
      {"bool", 1},
      {"u8", 8},
      {"f8_e4m3", 8},
      {"f8_e5m2", 8},
      {"u16", 16},
      {"f16", 16},
      {"bf16", 16},
      {"int", 32},
      {"unsigned", 32, "u"},
      {"long long", 64, "LL"},
      {"unsigned long long", 64, "ULL"},
      {"float", 32, "f"},
      {"void*", 64},
  });
  return kFacts[static_cast<size_t>(type)];
}

bool isSigned(CType type) { return type == CType::Int || type == CType::Long; }

std::string hex(uint64_t bits) { return "0x" + llvm::utohexstr(bits, /*LowerCase=*/true); }

std::string floatText(uint32_t bits) {
  const auto value = std::bit_cast<float>(bits);
  if (!std::isnormal(value) && value != 0) return "__uint_as_float(" + hex(bits) + "u)";
  std::array<char, 32> buffer{};
  const std::string digits(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string literalText(CType type, uint64_t bits) {
  if (type == CType::Bool) return bits != 0 ? "true" : "false";
  if (type == CType::Float) return floatText(bits);
  const std::string suffix(factsOf(type).suffix);
  if (!isSigned(type)) return (bits < 256 ? std::to_string(bits) : hex(bits)) + suffix;
  const int64_t value = llvm::SignExtend64(bits, bitsOf(type));
  // The magnitude of the least value is no literal of its type.
  if (value == llvm::minIntN(bitsOf(type))) return "(" + std::to_string(value + 1) + suffix + " - 1)";
  return std::to_string(value) + suffix;
}

Precedence precedenceOf(std::string_view sign) {
  return llvm::StringSwitch<Precedence>(sign)
      .Cases({"*", "/", "%"}, Precedence::Product)
      .Cases({"+", "-"}, Precedence::Sum)
      .Cases({"<<", ">>"}, Precedence::Shift)
      .Case("&", Precedence::And)
      .Case("^", Precedence::Xor)
      .Case("|", Precedence::Or)
      .Case("&&", Precedence::Both)
      .Case("||", Precedence::Either)
      .Default(Precedence::Compare);
}

// Few readers know how shifts and bit operations rank, so their compound operands always get parentheses.
Precedence operandLimit(Precedence parent) {
  const bool onBits = parent == Precedence::Shift || (parent >= Precedence::And && parent <= Precedence::Or);
  if (onBits) return Precedence::Unary;
  return parent == Precedence::Either ? Precedence::Or : static_cast<Precedence>(static_cast<int>(parent) - 1);
}

// A small integer literal takes its type from the other operand.
std::string operandText(const Code& operand, bool isTypeImplied, Precedence limit) {
  if (isTypeImplied && operand.constant && operand.type != CType::Float && *operand.constant <= INT32_MAX) {
    return operand.text.substr(0, operand.text.size() - factsOf(operand.type).suffix.size());
  }
  return textWithin(operand, limit);
}

}  // namespace

std::string_view spellingOf(CType type) { return factsOf(type).spelling; }

int bitsOf(CType type) { return factsOf(type).bits; }

CType integerType(int bits, bool isSigned) {
  if (bits == 64) return isSigned ? CType::Long : CType::UnsignedLong;
  return isSigned ? CType::Int : CType::Unsigned;
}

Code literal(CType type, uint64_t bits) {
  bits &= llvm::maxUIntN(bitsOf(type));
  Code code{.text = literalText(type, bits), .type = type, .constant = bits};
  if (code.text.starts_with('-')) code.precedence = Precedence::Unary;
  return code;
}

Code call(CType result, std::string_view function, const std::vector<Code>& arguments) {
  Code code{.text = std::string(function) + "(", .type = result, .depth = 1};
  for (const Code& argument : arguments) {
    if (&argument != arguments.data()) code.text += ", ";
    code.text += argument.text;
    code.depth = std::max(code.depth, argument.depth + 1);
  }
  code.text += ")";
  return code;
}

Code unary(std::string_view sign, const Code& operand) {
  return {std::string(sign) + textWithin(operand, Precedence::Primary), operand.type, Precedence::Unary,
          operand.depth + 1};
}

Code binary(CType result, const Code& lhs, std::string_view sign, const Code& rhs) {
  const Precedence precedence = precedenceOf(sign);
  const Precedence limit = operandLimit(precedence);
  const bool isShift = precedence == Precedence::Shift;
  const bool isAlike = lhs.type == rhs.type;
  const bool chains = lhs.precedence == precedence && precedence != Precedence::Compare;
  std::string text = operandText(lhs, isAlike && !isShift && !rhs.constant, chains ? precedence : limit);
  text.append(" ").append(sign).append(" ").append(operandText(rhs, isAlike || isShift, limit));
  return {std::move(text), result, precedence, std::max(lhs.depth, rhs.depth) + 1};
}

Code choice(const Code& condition, const Code& yes, const Code& no) {
  // Where a signed integer meets an unsigned one, C++ takes the unsigned type.
  return {textWithin(condition, Precedence::Either) + " ? " + textWithin(yes, Precedence::Either) + " : " + no.text,
          isSigned(yes.type) ? no.type : yes.type, Precedence::Choice,
          std::max({condition.depth, yes.depth, no.depth}) + 1};
}

Code convert(const Code& code, CType type) {
  if (code.type == type || (bitsOf(code.type) == bitsOf(type) && bitsOf(type) <= 16)) {
    Code same = code;
    same.type = type;
    return same;
  }
  if (code.constant && type != CType::Float && type != CType::Bool) {
    return literal(type, isSigned(code.type) ? llvm::SignExtend64(*code.constant, bitsOf(code.type)) : *code.constant);
  }
  if (bitsOf(type) < 64) return call(type, spellingOf(type), {code});
  return {"(" + std::string(spellingOf(type)) + ")" + textWithin(code, Precedence::Unary), type, Precedence::Unary,
          code.depth + 1};
}

std::string textWithin(const Code& code, Precedence limit) {
  return code.precedence > limit ? "(" + code.text + ")" : code.text;
}

}  // namespace tenon::cuda
