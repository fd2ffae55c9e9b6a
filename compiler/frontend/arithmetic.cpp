// Operators and conversions.
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/builder.h"

namespace tenon::frontend {

namespace arith = mlir::arith;
using Kind = Type::Kind;

namespace {

bool isComparison(std::string_view op) { return llvm::is_contained({"==", "!=", "<", "<=", ">", ">="}, op); }

bool isUnsigned(const Type* type) { return type->is(Kind::Bool) || (type->isPacket() && !isSigned(type->element)); }

template <class Choice>
Choice pick(std::string_view op, Choice equal, Choice unequal, Choice less, Choice lessOrEqual) {
  if (op == "==") return equal;
  if (op == "!=") return unequal;
  return op == "<" ? less : lessOrEqual;
}

}  // namespace

template <class Op>
Value Builder::apply(const Value& a, const Value& b) {
  const mlir::Value left = materialize(a);
  return {a.type, create<Op>(left, materialize(b))};
}

// Bools stay an array, and elements become a vector.
Value Builder::byElement(int count, llvm::function_ref<Value(int)> compute) {
  std::vector<Value> parts;
  parts.reserve(count);
  for (int i = 0; i < count; ++i) parts.push_back(compute(i));
  if (parts.front().is(Kind::Scalar)) return pack(parts);
  return {.type = types_.array(parts.front().type, count), .parts = std::move(parts)};
}

// A scalar stands for each element.
Value Builder::elementOf(const Value& value, int index) {
  if (value.is(Kind::Array)) return value.parts[index];
  return value.is(Kind::Vector) ? extract(value, index) : value;
}

Value Builder::binary(std::string_view op, Value a, Value b) {
  if (a.isType && b.isType && (op == "==" || op == "!=")) return boolean((a.type == b.type) == (op == "=="));
  if (a.is(Kind::Tile) || b.is(Kind::Tile))
    return onTiles(op, {a, b}, [&](std::vector<Value>& held) { return binary(op, held[0], held[1]); });
  if ((op == "<<" || op == ">>") && a.isPacket() && !a.type->isFloat() && b.is(Kind::Int))
    return wrappingShift(op, a, b);
  if (!a.isType && !b.isType && a.type != b.type) {
    if (b.literal) b = adapt(b, a.type);
    if (a.literal) a = adapt(a, b.type);
  }
  if (a.is(Kind::Vector) && b.is(Kind::Scalar) && a.type->inner == b.type) b = broadcast(b, a.type);
  if (b.is(Kind::Vector) && a.is(Kind::Scalar) && b.type->inner == a.type) a = broadcast(a, b.type);
  if (a.type != b.type || a.isType || b.isType) {
    failType(concat("'", op, "' needs operands of one type, not ", describe(a), " and ", describe(b),
                    "; nothing converts without a cast"));
  }
  expectArithmetic(a);
  Value result;
  if ((isComparison(op) && a.is(Kind::Vector)) || (a.type->isMask() && (op == "&" || op == "|" || op == "^"))) {
    result = byElement(a.type->count, [&](int i) {
      const Value left = elementOf(a, i);
      return binary(op, left, elementOf(b, i));
    });
  } else if (isComparison(op)) {
    result = compare(op, a, b);
  } else if (a.is(Kind::Int) || (a.is(Kind::Bool) && (op == "&" || op == "|" || op == "^"))) {
    result = integerBinary(op, a, b);
  } else if (a.isPacket()) {
    result = a.type->isFloat() ? floatBinary(op, a, b) : wrappingBinary(op, a, b);
  }
  if (result.type == nullptr) failType(concat("'", op, "' does not apply to ", a.type));
  return result;
}

Value Builder::compare(std::string_view op, const Value& a, const Value& b) {
  if (op == ">" || op == ">=") return compare(op == ">" ? "<" : "<=", b, a);
  if (!a.is(Kind::Int) && !a.is(Kind::Scalar) && !(a.is(Kind::Bool) && (op == "==" || op == "!="))) return {};
  if (a.constant && b.constant) {
    const int64_t x = *a.constant;
    const int64_t y = *b.constant;
    return boolean(pick(op, x == y, x != y, x < y, x <= y));
  }
  const mlir::Value left = materialize(a);
  const mlir::Value right = materialize(b);
  if (a.type->isFloat()) {
    using enum arith::CmpFPredicate;
    return {types_.boolean(), create<arith::CmpFOp>(pick(op, OEQ, UNE, OLT, OLE), left, right)};
  }
  using enum arith::CmpIPredicate;
  const auto predicate = isUnsigned(a.type) ? pick(op, eq, ne, ult, ule) : pick(op, eq, ne, slt, sle);
  return {types_.boolean(), create<arith::CmpIOp>(predicate, left, right)};
}

Value Builder::integerBinary(std::string_view op, const Value& a, const Value& b) {
  const TermOp term = findTermOp(op).value_or(TermOp::Constant);
  if (int64_t result = 0; a.constant && b.constant && tenon::apply(term, *a.constant, *b.constant, 0, result)) {
    return {.type = a.type, .constant = result};
  }
  const auto check = [&](Rule rule, const char* message, const char* formula) {
    if (a.is(Kind::Int)) require(rule, message, formula, {{"a", a}, {"b", b}});
  };
  if (term == TermOp::Div || term == TermOp::CeilDiv || term == TermOp::Mod) {
    require(Rule::BadDivisor, "the divisor is not positive", "divisor > 0", {{"divisor", b}});
  } else if (term == TermOp::BitAnd || term == TermOp::BitOr || term == TermOp::BitXor) {
    check(Rule::Overflow, "a bit operation on int needs operands that are not negative", "a >= 0 && b >= 0");
  } else if (term == TermOp::ShiftLeft || term == TermOp::ShiftRight) {
    check(Rule::Overflow, "a shift of int needs a >= 0 and a count b from 0 to 63", "a >= 0 && range(b, 0, 63)");
  }
  switch (term) {
    case TermOp::Add:
      check(Rule::Overflow, "a + b does not fit 64 bits", "fits(a + b)");
      return apply<arith::AddIOp>(a, b);
    case TermOp::Sub:
      check(Rule::Overflow, "a - b does not fit 64 bits", "fits(a - b)");
      return apply<arith::SubIOp>(a, b);
    case TermOp::Mul:
      check(Rule::Overflow, "a * b does not fit 64 bits", "fits(a * b)");
      return apply<arith::MulIOp>(a, b);
    case TermOp::ShiftLeft:
      check(Rule::Overflow, "a << b does not fit 64 bits", "fits(a << b)");
      return apply<arith::ShLIOp>(a, b);
    case TermOp::ShiftRight:
      return apply<arith::ShRSIOp>(a, b);
    case TermOp::Div:
      return apply<arith::FloorDivSIOp>(a, b);
    case TermOp::CeilDiv:
      return apply<arith::CeilDivSIOp>(a, b);
    case TermOp::Mod:
      return apply<ir::ModOp>(a, b);
    case TermOp::Min:
      return apply<arith::MinSIOp>(a, b);
    case TermOp::Max:
      return apply<arith::MaxSIOp>(a, b);
    case TermOp::BitAnd:
      return apply<arith::AndIOp>(a, b);
    case TermOp::BitOr:
      return apply<arith::OrIOp>(a, b);
    case TermOp::BitXor:
      return apply<arith::XOrIOp>(a, b);
    default:
      return {};
  }
}

Value Builder::wrappingBinary(std::string_view op, const Value& a, const Value& b) {
  if (op == "+") return apply<arith::AddIOp>(a, b);
  if (op == "-") return apply<arith::SubIOp>(a, b);
  if (op == "*") return apply<arith::MulIOp>(a, b);
  if (op == "&") return apply<arith::AndIOp>(a, b);
  if (op == "|") return apply<arith::OrIOp>(a, b);
  if (op == "^") return apply<arith::XOrIOp>(a, b);
  if (op == "min") return isUnsigned(a.type) ? apply<arith::MinUIOp>(a, b) : apply<arith::MinSIOp>(a, b);
  if (op == "max") return isUnsigned(a.type) ? apply<arith::MaxUIOp>(a, b) : apply<arith::MaxSIOp>(a, b);
  // Divisions, and shifts by an element, follow the rules of int.
  if (a.is(Kind::Vector)) {
    std::vector<Value> results;
    for (int i = 0; i < a.type->count; ++i) {
      const Value left = extract(a, i);
      results.push_back(wrappingBinary(op, left, extract(b, i)));
    }
    return pack(results);
  }
  const Value right = cast(b, types_.integer());
  if (op == "<<" || op == ">>") return wrappingShift(op, a, right);
  return cast(integerBinary(op, cast(a, types_.integer()), right), a.type);
}

// A count of the type's width or more shifts every bit out. The IR leaves that undefined, so it takes two shifts.
Value Builder::wrappingShift(std::string_view op, const Value& a, Value count) {
  require(Rule::Overflow, "a shift count runs from 0 to 63", "range(count, 0, 63)", {{"count", count}});
  const auto shift = [&](const Value& value, const Value& by) {
    Value amount = cast(by, a.type->scalar());
    if (a.is(Kind::Vector)) amount = broadcast(amount, a.type);
    if (op == "<<") return apply<arith::ShLIOp>(value, amount);
    return isUnsigned(a.type) ? apply<arith::ShRUIOp>(value, amount) : apply<arith::ShRSIOp>(value, amount);
  };
  const int64_t most = 8 * sizeOf(a.type->element) - 1;
  const Value first = shift(a, binary("min", count, integer(most)));
  const Value isPast = binary(">", std::move(count), integer(most));
  return isPast.constant == 0 ? first : shift(first, cast(isPast, types_.integer()));
}

Value Builder::floatBinary(std::string_view op, const Value& a, const Value& b) {
  if (op == "+") return apply<arith::AddFOp>(a, b);
  if (op == "-") return apply<arith::SubFOp>(a, b);
  if (op == "*") return apply<arith::MulFOp>(a, b);
  if (op == "/") return apply<arith::DivFOp>(a, b);
  if (op == "min") return apply<arith::MinNumFOp>(a, b);
  if (op == "max") return apply<arith::MaxNumFOp>(a, b);
  return {};
}

Value Builder::unary(std::string_view op, const Value& a) {
  if (a.is(Kind::Tile)) return onTiles(op, {a}, [&](std::vector<Value>& held) { return unary(op, held[0]); });
  expectArithmetic(a);
  const bool isNumber = a.is(Kind::Int) || a.isPacket();
  if (op == "!" && a.is(Kind::Bool)) return integerBinary("^", a, boolean(true));
  if (op == "!" && !a.isType && a.type->isMask())
    return byElement(a.type->count, [&](int i) { return unary(op, a.parts[i]); });
  if (op == "+" && isNumber) return a;
  if (op == "-" && isNumber) {
    return a.type->isFloat() ? Value{a.type, create<arith::NegFOp>(a.ir)} : binary("-", zeros(a.type), a);
  }
  if (op == "~" && a.is(Kind::Int)) {
    require(Rule::Overflow, "a bit operation on int needs an operand that is not negative", "a >= 0", {{"a", a}});
    return binary("-", integer(-1), a);
  }
  if (op == "~" && isNumber && !a.type->isFloat()) return binary("^", a, cast(integer(-1), a.type->scalar()));
  failType(concat("'", op, "' does not apply to ", describe(a)));
}

Value Builder::select(const Value& condition, const Value& a, const Value& b) {
  if (condition.type->isMask()) {
    return byElement(condition.type->count, [&](int i) {
      const Value first = elementOf(a, i);
      return select(condition.parts[i], first, elementOf(b, i));
    });
  }
  if (condition.constant) return *condition.constant != 0 ? a : b;
  const mlir::Value first = materialize(a);
  return {a.type, create<arith::SelectOp>(condition.ir, first, materialize(b))};
}

Value Builder::cast(const Value& value, const Type* target) {
  if (!value.isType && value.type->isMask() && target->is(Kind::Scalar) && value.type->count <= kMaxVectorLength)
    return byElement(value.type->count, [&](int i) { return cast(value.parts[i], target); });
  const bool fromNumber = value.isPacket() || value.is(Kind::Int) || value.is(Kind::Bool);
  if (value.is(Kind::Vector) && target->is(Kind::Scalar)) target = types_.vector(target->element, value.type->count);
  const bool sameShape = value.is(Kind::Vector) == target->is(Kind::Vector) && value.type->count == target->count;
  if (!fromNumber || !sameShape || (!target->isPacket() && !target->is(Kind::Int))) {
    failType(concat("cannot cast ", describe(value), " to ", target));
  }
  if (value.type == target) return {target, value.ir, value.constant};
  if (value.is(Kind::Bool)) return cast(select(value, integer(1), integer(0)), target);
  return castScalars(value, target);
}

// The IR would give NaN or infinity where the hardware's 8-bit floats saturate.
Value Builder::clampedFor(Element target, const Value& value) {
  if (!isByteFloat(target)) return value;
  const double largest = largestOf(layoutOf(target));
  const Value clamped = binary("max", binary("min", value, number(value.type, largest)), number(value.type, -largest));
  return select(binary("!=", value, value), value, clamped);
}

void Builder::expectArithmetic(const Value& value) const {
  if (!value.isType && value.isPacket() && isByteFloat(value.type->element))
    failType(concat(value.type->scalar(), " is only for storing; compute with cast<f32> of it"));
}

Value Builder::castScalars(const Value& value, const Type* target) {
  const Type* from = value.type;
  const mlir::Type to = typeOf(target);
  const Type* single = from->is(Kind::Vector) ? types_.vector(Element::F32, from->count) : types_.scalar(Element::F32);
  const bool rounds = mode_ != Mode::Reference;
  if (!rounds && from->isFloat() && target->isFloat()) return {target, value.ir};
  if (rounds && from->isFloat() && isByteFloat(from->element) && target->isFloat() && target->element == Element::F16)
    return {target, create<arith::ExtFOp>(to, value.ir)};
  // Every other conversion that involves a narrow float passes through f32.
  if (rounds && from->isFloat() && from != single)
    return cast({single, create<arith::ExtFOp>(typeOf(single), value.ir)}, target);
  if (rounds && target->isFloat() && target != single)
    return {target, create<arith::TruncFOp>(to, clampedFor(target->element, cast(value, single)).ir)};
  if (from->isFloat() && from->is(Kind::Vector)) {
    std::vector<Value> results;
    results.reserve(from->count);
    for (int i = 0; i < from->count; ++i) results.push_back(cast(extract(value, i), target->inner));
    return pack(results);
  }
  if (from->isFloat()) return {target, create<ir::SaturateOp>(to, value.ir, isUnsigned(target))};
  if (value.constant && target->isFloat())
    return number(target, rounds ? static_cast<float>(*value.constant) : static_cast<double>(*value.constant));
  if (value.constant) {
    const llvm::APInt bits = llvm::APInt(64, *value.constant).trunc(8 * sizeOf(target->element));
    return {target, create<arith::ConstantOp>(ops_.getIntegerAttr(to, bits))};
  }
  if (target->isFloat()) {
    if (isUnsigned(from)) return {target, create<arith::UIToFPOp>(to, value.ir)};
    const mlir::Value bits = from->is(Kind::Int) ? create<arith::IndexCastOp>(ops_.getI64Type(), value.ir) : value.ir;
    return {target, create<arith::SIToFPOp>(to, bits)};
  }
  if (target->is(Kind::Int) && isUnsigned(from)) return {target, create<arith::IndexCastUIOp>(to, value.ir)};
  if (target->is(Kind::Int) || from->is(Kind::Int)) return {target, create<arith::IndexCastOp>(to, value.ir)};
  if (target->bytes() == from->bytes()) return {target, value.ir};
  if (target->bytes() < from->bytes()) return {target, create<arith::TruncIOp>(to, value.ir)};
  if (isUnsigned(from)) return {target, create<arith::ExtUIOp>(to, value.ir)};
  return {target, create<arith::ExtSIOp>(to, value.ir)};
}

Value Builder::bitcast(const Value& value, const Type* target) {
  if (!value.isPacket() || !target->isPacket() || value.type->bytes() != target->bytes()) {
    failType(concat("cannot read the bits of ", describe(value), " as ", target, ": both must have the same size"));
  }
  if (mode_ == Mode::Reference) {
    const mlir::Type exact = typeOf(target);
    const llvm::SaveAndRestore asDeclared(mode_, Mode::Codec);
    return {target, resize(bitcast({value.type, resize(value.ir, typeOf(value.type))}, target).ir, exact)};
  }
  const mlir::Type to = typeOf(target);
  if (value.ir.getType() == to) return {target, value.ir};
  if (value.is(Kind::Scalar) && target->is(Kind::Scalar)) return {target, create<arith::BitcastOp>(to, value.ir)};
  if (value.is(Kind::Scalar)) return bitcast(pack(value), target);
  if (target->is(Kind::Scalar)) return extract(bitcast(value, types_.vector(target->element, 1)), 0);
  return {target, create<mlir::vector::BitCastOp>(to, value.ir)};
}

}  // namespace tenon::frontend
