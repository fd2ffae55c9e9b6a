// Gives each op its meaning on one element, and on whole words where packed elements allow that.
#include "compiler/cuda/arithmetic.h"

#include <llvm/ADT/TypeSwitch.h>

#include "dialect/queries.h"

namespace tenon::cuda {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using Operands = std::vector<Code>;

[[noreturn]] void failUnknown(mlir::Operation* op) {
  fail(Rule::Usage, ir::traceOf(op->getLoc()).front(), "the op ", op->getName().getStringRef().str(),
       " has no CUDA form");
}

// Integers. Those of fewer than 32 bits are computed in 32.

Code widen(const Code& code, bool isSigned) {
  const int bits = bitsOf(code.type);
  if (bits >= 32 || !isSigned) return convert(code, integerType(bits, isSigned));
  if (code.constant) return literal(CType::Int, llvm::SignExtend64(*code.constant, bits));
  if (bits == 1) return unary("-", convert(code, CType::Int));
  return call(CType::Int, bits == 8 ? "i8" : "i16", {code});
}

Code resize(const Code& code, CType type) {
  if (bitsOf(code.type) == bitsOf(type)) return code;
  if (type != CType::Bool) return convert(code, type);
  return convert(binary(code.type, code, "&", literal(code.type, 1)), type);
}

// One unsigned operand makes the operation unsigned, so the other needs no cast.
std::pair<Code, Code> widenBoth(const Operands& x, bool isSigned) {
  const auto isUnsigned = [](const Code& code) { return code.type == integerType(bitsOf(code.type), false); };
  const auto follow = [](const Code& code) { return code.constant ? widen(code, false) : code; };
  if (isSigned) return {widen(x[0], true), widen(x[1], true)};
  if (isUnsigned(x[1]) && !x[1].constant) return {follow(x[0]), x[1]};
  return {widen(x[0], false), follow(x[1])};
}

Code integerOperator(std::string_view sign, bool isSigned, const Operands& x) {
  const auto [lhs, rhs] = widenBoth(x, isSigned);
  return binary(integerType(bitsOf(lhs.type), isSigned), lhs, sign, rhs);
}

Code integerCall(std::string_view function, bool isSigned, const Operands& x) {
  return call(integerType(bitsOf(x[0].type), isSigned), function, {widen(x[0], isSigned), widen(x[1], isSigned)});
}

// The parameters are unsigned, and only literals are respelled for that.
Code wordCall(std::string_view function, Operands x) {
  for (Code& operand : x) {
    if (operand.constant) operand = widen(operand, false);
  }
  return call(CType::Unsigned, function, x);
}

Code shift(std::string_view sign, bool isSigned, const Operands& x) {
  const Code value = widen(x[0], isSigned);
  return binary(value.type, value, sign, x[1]);
}

Code bitwise(std::string_view sign, const Operands& x) {
  if (x[0].type == CType::Bool) {
    if (sign == "^" && x[1].constant == 1) return unary("!", x[0]);
    return binary(CType::Bool, x[0], sign == "&" ? "&&" : sign == "|" ? "||" : "!=", x[1]);
  }
  const CType signedType = integerType(bitsOf(x[0].type), true);
  // A large mask reads best in hexadecimal, which is how unsigned literals are written.
  return integerOperator(sign, x[0].type == signedType && x[1].type == signedType && x[1].constant < 256, x);
}

Code roundedDivision(const std::string& function, const Operands& x) {
  return integerCall(bitsOf(x[0].type) == 64 ? function + "64" : function, true, x);
}

Code floorDivision(const Operands& x) {
  if (!llvm::isPowerOf2_64(x[1].constant.value_or(0))) return roundedDivision("floor_div", x);
  return shift(">>", true, {x[0], literal(CType::Int, llvm::Log2_64(*x[1].constant))});
}

Code compareIntegers(arith::CmpIPredicate predicate, const Operands& x) {
  const llvm::StringRef name = arith::stringifyCmpIPredicate(predicate);
  if (name == "eq" || name == "ne") return binary(CType::Bool, x[0], name == "eq" ? "==" : "!=", x[1]);
  const auto [lhs, rhs] = widenBoth(x, name.front() == 's');
  return binary(CType::Bool, lhs, concat(name[1] == 'l' ? "<" : ">", name[2] == 'e' ? "=" : ""), rhs);
}

std::optional<Code> computeInteger(mlir::Operation* op, const Operands& x) {
  auto flags = mlir::dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  const bool cannotWrap = flags && flags.hasNoSignedWrap();
  return llvm::TypeSwitch<mlir::Operation*, std::optional<Code>>(op)
      .Case([&](arith::AddIOp) { return integerOperator("+", cannotWrap, x); })
      .Case([&](arith::SubIOp) { return integerOperator("-", cannotWrap, x); })
      .Case([&](arith::MulIOp) { return integerOperator("*", cannotWrap, x); })
      .Case([&](arith::DivSIOp) { return integerOperator("/", true, x); })
      .Case([&](arith::DivUIOp) { return integerOperator("/", false, x); })
      .Case([&](arith::RemSIOp) { return integerOperator("%", true, x); })
      .Case([&](arith::RemUIOp) { return integerOperator("%", false, x); })
      .Case([&](arith::FloorDivSIOp) { return floorDivision(x); })
      .Case([&](arith::CeilDivSIOp) { return roundedDivision("ceil_div", x); })
      .Case([&](arith::MinSIOp) { return integerCall("min", true, x); })
      .Case([&](arith::MaxSIOp) { return integerCall("max", true, x); })
      .Case([&](arith::MinUIOp) { return integerCall("min", false, x); })
      .Case([&](arith::MaxUIOp) { return integerCall("max", false, x); })
      .Case([&](arith::AndIOp) { return bitwise("&", x); })
      .Case([&](arith::OrIOp) { return bitwise("|", x); })
      .Case([&](arith::XOrIOp) { return bitwise("^", x); })
      .Case([&](arith::ShLIOp) { return shift("<<", cannotWrap, x); })
      .Case([&](arith::ShRSIOp) { return shift(">>", true, x); })
      .Case([&](arith::ShRUIOp) { return shift(">>", false, x); })
      .Case([&](arith::CmpIOp compare) { return compareIntegers(compare.getPredicate(), x); })
      .Case([&](arith::ExtSIOp) { return widen(x[0], true); })
      .Case([&](arith::ExtUIOp) { return bitsOf(x[0].type) < 32 ? x[0] : widen(x[0], false); })
      .Case([&](arith::TruncIOp) { return x[0]; })
      .Case([&](math::CtPopOp) { return call(CType::Int, "__popc", {widen(x[0], false)}); })
      .Case([&](ir::PermuteBytesOp) { return wordCall("permute_bytes", x); })
      .Case([&](ir::SelectBitsOp) { return wordCall("select_bits", x); })
      .Default([](mlir::Operation*) { return std::nullopt; });
}

// Floats. An f32 has over twice the digits of the narrow ones, so computing in it and then rounding changes no result
// of +, -, *, / or sqrt.

bool isNarrowFloat(CType type) { return llvm::is_contained({CType::F16, CType::BF16, CType::E4M3, CType::E5M2}, type); }

Code toFloat(const Code& code) {
  if (code.type == CType::BF16 && !code.word.empty()) {
    return call(CType::Float, code.lane == 0 ? "from_low_bf16" : "from_high_bf16", {{code.word, CType::Unsigned}});
  }
  return isNarrowFloat(code.type) ? call(CType::Float, concat("from_", spellingOf(code.type)), {code}) : code;
}

Code integerToFloat(const Code& code, bool isSigned, CType target) {
  // An integer that f32 must round is beyond f16's range, but not beyond bf16's.
  if (target == CType::BF16 && bitsOf(code.type) >= 32) {
    return call(CType::Float, isSigned ? "round_to_odd_i64" : "round_to_odd_u64", {widen(code, isSigned)});
  }
  return convert(isSigned || bitsOf(code.type) >= 32 ? widen(code, isSigned) : code, CType::Float);
}

Code compareFloats(arith::CmpFPredicate predicate, const Operands& x) {
  using enum arith::CmpFPredicate;
  const auto compare = [&](std::string_view sign) { return binary(CType::Bool, x[0], sign, x[1]); };
  switch (predicate) {
    case OEQ:
      return compare("==");
    case OGT:
      return compare(">");
    case OGE:
      return compare(">=");
    case OLT:
      return compare("<");
    case OLE:
      return compare("<=");
    case ONE:
      return call(CType::Bool, "is_less_or_greater", x);
    case ORD:
      return call(CType::Bool, "is_ordered", x);
    case UEQ:
      return unary("!", compareFloats(ONE, x));
    case UGT:
      return unary("!", compare("<="));
    case UGE:
      return unary("!", compare("<"));
    case ULT:
      return unary("!", compare(">="));
    case ULE:
      return unary("!", compare(">"));
    case UNE:
      return compare("!=");
    case UNO:
      return unary("!", compareFloats(ORD, x));
    default:
      return literal(CType::Bool, predicate == AlwaysTrue);
  }
}

struct Function {
  llvm::StringLiteral op;
  std::string_view exact;
  std::string_view fast = {};
};

constexpr auto kFunctions = std::to_array<Function>({
    {"arith.divf", "", "__fdividef"},
    {"math.ceil", "ceilf"},
    {"math.cos", "cosf", "__cosf"},
    {"math.erf", "erff"},
    {"math.exp", "expf", "__expf"},
    {"math.exp2", "exp2f", "fast_exp2"},
    {"math.floor", "floorf"},
    {"math.log", "logf", "__logf"},
    {"math.log1p", "log1pf"},
    {"math.log2", "log2f", "__log2f"},
    {"math.powf", "powf"},
    {"math.roundeven", "rintf"},
    {"math.rsqrt", "rsqrtf"},
    {"math.sin", "sinf", "__sinf"},
    {"math.sqrt", "sqrtf"},
    {"math.tanh", "tanhf", "fast_tanh"},
});

// Empty if the op is no call of a function on floats.
std::string_view functionOf(mlir::Operation* op) {
  const auto* function =
      llvm::find_if(kFunctions, [&](const Function& each) { return each.op == op->getName().getStringRef(); });
  if (function == kFunctions.end()) return {};
  const auto flags = mlir::cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr();
  return flags && flags.getValue() == arith::FastMathFlags::afn ? function->fast : function->exact;
}

std::optional<Code> computeFloat(mlir::Operation* op, Operands x, CType type) {
  // The product of an fma is exact, which rounding twice would undo.
  if (mlir::isa<math::FmaOp>(op) && isNarrowFloat(type)) return call(type, concat("fma_", spellingOf(type)), x);
  for (Code& operand : x) operand = toFloat(operand);
  if (const std::string_view function = functionOf(op); !function.empty()) return call(CType::Float, function, x);
  return llvm::TypeSwitch<mlir::Operation*, std::optional<Code>>(op)
      .Case([&](arith::AddFOp) { return binary(CType::Float, x[0], "+", x[1]); })
      .Case([&](arith::SubFOp) { return binary(CType::Float, x[0], "-", x[1]); })
      .Case([&](arith::MulFOp) { return binary(CType::Float, x[0], "*", x[1]); })
      .Case([&](arith::DivFOp) { return binary(CType::Float, x[0], "/", x[1]); })
      .Case([&](arith::NegFOp) { return unary("-", x[0]); })
      .Case([&](arith::MinNumFOp) { return call(CType::Float, "fminf", x); })
      .Case([&](arith::MaxNumFOp) { return call(CType::Float, "fmaxf", x); })
      .Case([&](math::AbsFOp) { return call(CType::Float, "fabsf", x); })
      .Case([&](math::FmaOp) { return call(CType::Float, "fmaf", x); })
      .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) { return x[0]; })
      .Case([&](arith::SIToFPOp) { return integerToFloat(x[0], true, type); })
      .Case([&](arith::UIToFPOp) { return integerToFloat(x[0], false, type); })
      .Case([&](arith::CmpFOp compare) { return compareFloats(compare.getPredicate(), x); })
      .Case([&](ir::SaturateOp saturate) {
        const bool isSigned = !saturate.getIsUnsigned();
        return call(bitsOf(type) < 32 ? type : integerType(bitsOf(type), isSigned),
                    concat("saturate_", isSigned ? "i" : "u", bitsOf(type)), x);
      })
      .Default([](mlir::Operation*) { return std::nullopt; });
}

// Rounds the elements that were computed in f32, by pairs where it can.
Registers roundAndPack(std::vector<Code> elements, mlir::Type type) {
  const CType element = elementTypeOf(type);
  if (!isNarrowFloat(element) || elements.front().type != CType::Float) return fromElements(elements, type);
  if (!isPacked(type) || bitsOf(element) == 8) {
    for (Code& each : elements) each = call(element, concat("to_", spellingOf(element)), {each});
    return fromElements(elements, type);
  }
  if (elements.size() % 2 != 0) elements.push_back(literal(CType::Float, 0));
  Registers words;
  for (size_t i = 0; i < elements.size(); i += 2) {
    words.push_back(call(CType::Unsigned, concat("to_", spellingOf(element), "x2"), {elements[i], elements[i + 1]}));
  }
  return words;
}

Registers computeByElement(mlir::Operation* op, const std::vector<Registers>& operands) {
  const mlir::Type type = op->getResult(0).getType();
  const CType element = elementTypeOf(type);
  std::vector<Code> elements;
  for (int i = 0; i < elementCountOf(type); ++i) {
    Operands x;
    for (const auto& [registers, operandType] : llvm::zip(operands, op->getOperandTypes())) {
      if (elementCountOf(operandType) != elementCountOf(type)) failUnknown(op);
      x.push_back(elementOf(registers, operandType, i));
    }
    if (const std::optional<Code> integer = computeInteger(op, x)) {
      elements.push_back(resize(*integer, element));
    } else if (const std::optional<Code> real = computeFloat(op, x, element)) {
      elements.push_back(*real);
    } else {
      failUnknown(op);
    }
  }
  return roundAndPack(std::move(elements), type);
}

// One instruction for all of a word's elements, if there is one.
std::optional<Code> computeWord(mlir::Operation* op, const Operands& x, CType element) {
  if (mlir::isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op)) return computeInteger(op, x);
  if (mlir::isa<math::AbsFOp>(op)) return bitwise("&", {x[0], literal(CType::Unsigned, 0x7fff7fff)});
  const std::string_view name = llvm::TypeSwitch<mlir::Operation*, std::string_view>(op)
                                    .Case([](arith::AddFOp) { return "add"; })
                                    .Case([](arith::SubFOp) { return "sub"; })
                                    .Case([](arith::MulFOp) { return "mul"; })
                                    .Case([](arith::NegFOp) { return "neg"; })
                                    .Case([](arith::MinNumFOp) { return "min"; })
                                    .Case([](arith::MaxNumFOp) { return "max"; })
                                    .Case([](math::FmaOp) { return "fma"; })
                                    .Default([](mlir::Operation*) { return ""; });
  if (name.empty()) return std::nullopt;
  return call(CType::Unsigned, concat(name, "_", spellingOf(element), "x2"), x);
}

// From a vector of 8-bit floats to f16, a pair at a time.
Registers widenPairs(const Registers& bytes, mlir::Type from, mlir::Type to) {
  Registers words;
  for (int i = 0; i < registerCountOf(to); ++i) {
    const Code pair = i % 2 == 0 ? convert(bytes[i / 2], CType::U16) : call(CType::U16, "high_half", {bytes[i / 2]});
    words.push_back(call(CType::Unsigned, concat("from_", spellingOf(elementTypeOf(from)), "x2"), {pair}));
  }
  return words;
}

Registers computeElementwise(mlir::Operation* op, const std::vector<Registers>& operands) {
  const mlir::Type type = op->getResult(0).getType();
  if (mlir::isa<arith::ExtFOp>(op) && isPacked(type) && elementTypeOf(type) == CType::F16)
    return widenPairs(operands[0], op->getOperand(0).getType(), type);
  if (!isPacked(type) || !llvm::all_of(op->getOperandTypes(), [&](mlir::Type other) { return other == type; })) {
    return computeByElement(op, operands);
  }
  Registers words;
  for (int i = 0; i < registerCountOf(type); ++i) {
    Operands x;
    for (const Registers& registers : operands) x.push_back(registers[i]);
    const std::optional<Code> word = computeWord(op, x, elementTypeOf(type));
    if (!word) return computeByElement(op, operands);
    words.push_back(*word);
  }
  return words;
}

Registers computeConstant(arith::ConstantOp op) {
  const CType type = elementTypeOf(op.getType());
  std::vector<Code> elements;
  const auto append = [&](mlir::Attribute value) {
    auto real = mlir::dyn_cast<mlir::FloatAttr>(value);
    const llvm::APInt bits = real ? real.getValue().bitcastToAPInt() : mlir::cast<mlir::IntegerAttr>(value).getValue();
    elements.push_back(literal(type, bits.getZExtValue()));
  };
  if (auto dense = mlir::dyn_cast<mlir::DenseElementsAttr>(op.getValue())) {
    llvm::for_each(dense.getValues<mlir::Attribute>(), append);
  } else {
    append(op.getValue());
  }
  return fromElements(elements, op.getType());
}

}  // namespace

bool isFunctionName(std::string_view name) {
  return llvm::any_of(kFunctions, [&](const Function& each) { return each.exact == name; });
}

Registers compute(mlir::Operation* op, const std::vector<Registers>& operands) {
  if (op->getNumResults() != 1 || op->getNumRegions() != 0) failUnknown(op);
  const mlir::Type type = op->getResult(0).getType();
  return llvm::TypeSwitch<mlir::Operation*, Registers>(op)
      .Case(computeConstant)
      .Case<arith::BitcastOp, mlir::vector::BitCastOp>([&](auto) { return bitcast(operands[0], type); })
      .Case([&](arith::SelectOp select) {
        if (!select.getCondition().getType().isInteger(1)) failUnknown(op);
        Registers result;
        for (const auto& [yes, no] : llvm::zip(operands[1], operands[2])) {
          result.push_back(choice(operands[0].front(), yes, no));
        }
        return result;
      })
      .Case([&](mlir::vector::ExtractOp extract) {
        const llvm::ArrayRef<int64_t> position = extract.getStaticPosition();
        if (position.size() != 1 || position.front() < 0) failUnknown(op);
        return Registers{elementOf(operands[0], extract.getSourceVectorType(), static_cast<int>(position.front()))};
      })
      .Case([&](mlir::vector::FromElementsOp) {
        std::vector<Code> elements;
        elements.reserve(operands.size());
        for (const Registers& operand : operands) elements.push_back(operand.front());
        return fromElements(elements, type);
      })
      .Case([&](mlir::vector::BroadcastOp broadcast) {
        if (broadcast.getSourceType() == type) return operands[0];
        const Code element = elementOf(operands[0], broadcast.getSourceType(), 0);
        return fromElements(std::vector<Code>(elementCountOf(type), element), type);
      })
      .Default([&](mlir::Operation*) { return computeElementwise(op, operands); });
}

}  // namespace tenon::cuda
