// The meaning of the instructions that compute one scalar. Passes may speculate them, so each has a value for all
// operands: a zero divisor gives 0, and a shift past the width shifts everything out.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "simulator/floats.h"
#include "simulator/functions.h"
#include "simulator/program.h"

namespace tenon::simulator {

inline int64_t signExtend(uint64_t bits, Scalar type) {
  return static_cast<int64_t>(bits << type.unusedBits) >> type.unusedBits;
}

inline uint64_t zeroExtend(uint64_t bits, Scalar type) { return bits << type.unusedBits >> type.unusedBits; }

inline uint64_t quotientOf(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? -static_cast<uint64_t>(a) : static_cast<uint64_t>(a / b);
}

inline int64_t remainderOf(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

template <class Number>
int64_t compare(Number a, Number b, int outcomes) {
  const int outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (outcome & outcomes) != 0 ? -1 : 0;
}

// The integer nearest to `value` on its way to zero, of those up to `most`; 0 for NaN and below 0.
inline uint64_t saturate(double value, uint64_t most) {
  if (std::isnan(value) || value < 0) return 0;
  return value >= static_cast<double>(most) ? most : static_cast<uint64_t>(value);
}

inline uint32_t permuteBytes(uint64_t bytes, uint64_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const auto byte = static_cast<int8_t>(bytes >> 8 * (selector & 7));
    result |= uint32_t{static_cast<uint8_t>((selector & 8) != 0 ? byte >> 7 : byte)} << 8 * i;
  }
  return result;
}

// Only the result's low bits count: the caller extends them.
[[gnu::always_inline]] inline uint64_t compute(const Instruction& instruction, const int64_t* registers) {
  const int64_t a = registers[instruction.a];
  const int64_t b = registers[instruction.b];
  const int64_t c = registers[instruction.c];
  // Sign extension keeps the unsigned order, so only division and right shifts need `narrow`.
  const auto ua = static_cast<uint64_t>(a);
  const auto ub = static_cast<uint64_t>(b);
  const auto narrow = [&](uint64_t bits) { return zeroExtend(bits, instruction.from); };
  const auto real = [&](int64_t bits) { return decodeFloat(instruction.from, bits); };
  const auto rounded = [&](double value) { return encodeFloat(instruction.to, value); };
  const auto signBit = [&] { return uint64_t{1} << (63 - instruction.to.unusedBits); };
  switch (instruction.opcode) {
    case Opcode::Move:
      return a;
    case Opcode::Select:
      return c != 0 ? a : b;
    case Opcode::Add:
      return ua + ub;
    case Opcode::Sub:
      return ua - ub;
    case Opcode::Mul:
      return ua * ub;
    case Opcode::DivSigned:
      return quotientOf(a, b);
    case Opcode::DivUnsigned:
      return b == 0 ? 0 : narrow(a) / narrow(b);
    case Opcode::RemSigned:
      return remainderOf(a, b);
    case Opcode::RemUnsigned:
      return b == 0 ? 0 : narrow(a) % narrow(b);
    case Opcode::FloorDiv:
      return quotientOf(a, b) - (remainderOf(a, b) != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case Opcode::CeilDiv:
      return quotientOf(a, b) + (remainderOf(a, b) != 0 && (a < 0) == (b < 0) ? 1 : 0);
    case Opcode::MinSigned:
      return std::min(a, b);
    case Opcode::MinUnsigned:
      return std::min(ua, ub);
    case Opcode::MaxSigned:
      return std::max(a, b);
    case Opcode::MaxUnsigned:
      return std::max(ua, ub);
    case Opcode::And:
      return a & b;
    case Opcode::Or:
      return a | b;
    case Opcode::Xor:
      return a ^ b;
    case Opcode::ShiftLeft:
      return ub < 64 ? ua << ub : 0;
    case Opcode::ShiftRightSigned:
      return a >> std::min<uint64_t>(ub, 63);
    case Opcode::ShiftRightUnsigned:
      return ub < 64 ? narrow(a) >> ub : 0;
    case Opcode::ZeroExtend:
      return narrow(a);
    case Opcode::Concatenate:
      return (ua & ((uint64_t{1} << c) - 1)) | ub << c;
    case Opcode::CompareSigned:
      return compare(a, b, instruction.detail);
    case Opcode::CompareUnsigned:
      return compare(ua, ub, instruction.detail);
    case Opcode::CompareFloat:
      return compare(real(a), real(b), instruction.detail);
    case Opcode::FloatAdd:
      return rounded(real(a) + real(b));
    case Opcode::FloatSub:
      return rounded(real(a) - real(b));
    case Opcode::FloatMul:
      return rounded(real(a) * real(b));
    case Opcode::FloatDiv:
      return rounded(real(a) / real(b));
    case Opcode::FloatMin:
      return rounded(minNumber(real(a), real(b)));
    case Opcode::FloatMax:
      return rounded(maxNumber(real(a), real(b)));
    case Opcode::FloatNegate:
      return ua ^ signBit();
    case Opcode::FloatAbs:
      return ua & ~signBit();
    case Opcode::Call:
      return callFunction(instruction, a, b);
    case Opcode::Fma:
      return rounded(fusedMultiplyAdd(real(a), real(b), real(c)));
    case Opcode::ConvertFloat:
      return rounded(real(a));
    case Opcode::SignedToFloat:
      return rounded(a < 0 ? -fromInteger(-ua) : fromInteger(ua));
    case Opcode::UnsignedToFloat:
      return rounded(fromInteger(narrow(a)));
    case Opcode::SaturateSigned:
      return real(a) < 0 ? -saturate(-real(a), signBit()) : saturate(real(a), signBit() - 1);
    case Opcode::SaturateUnsigned:
      return saturate(real(a), zeroExtend(UINT64_MAX, instruction.to));
    case Opcode::PermuteBytes:
      return permuteBytes(narrow(a) | ub << 32, c);
    case Opcode::LookUp:
      return std::bit_cast<const int32_t*>(b)[a & instruction.detail];
    case Opcode::SelectBits:
      return (b & a) | (c & ~a);
    default:
      __builtin_unreachable();
  }
}

}  // namespace tenon::simulator
