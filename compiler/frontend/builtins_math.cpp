// The built-in functions on numbers.
#include "compiler/frontend/builtins.h"

namespace tenon::frontend {
namespace {

namespace math = mlir::math;
using Kind = Type::Kind;

Value exactDiv(Call& c) {
  Value quotient = c.b.binary("/", c.of(0, c.integer()), c.of(1, c.integer()));
  c.b.require(Rule::InexactDivision, "exact_div(a, b) leaves a remainder", "a % b == 0",
              {{"a", c.values[0]}, {"b", c.values[1]}});
  return quotient;
}

Value absolute(Call& c) {
  const Value& x = c.values[0];
  c.b.expectArithmetic(x);
  if (x.isPacket() && x.type->isFloat()) return {x.type, c.b.create<mlir::math::AbsFOp>(x.ir)};
  if (!x.isPacket() && !x.is(Kind::Int)) c.reject(0, "a number");
  return x.isPacket() && !isSigned(x.type->element) ? x : c.b.binary("max", x, c.b.unary("-", x));
}

// All arguments have one type.
template <class Op>
Value onFloats(Call& c) {
  llvm::SmallVector<mlir::Value> operands;
  for (size_t i = 0; i < c.values.size(); ++i) operands.push_back(c.floats(i).ir);
  Op op = c.b.create<Op>(mlir::TypeRange(operands.front().getType()), operands);
  if (c.name().starts_with("fast_")) op.setFastmath(mlir::arith::FastMathFlags::afn);
  return {c.values[0].type, op};
}

Value isNan(Call& c) { return c.b.binary("!=", c.floats(0), c.floats(0)); }

Value sum(Call& c) {
  if (!c.values[0].is(Kind::Vector)) c.reject(0, "a vector");
  Value total = c.b.extract(c.values[0], 0);
  for (int i = 1; i < c.values[0].type->count; ++i) total = c.b.binary("+", total, c.b.extract(c.values[0], i));
  return total;
}

Value reduceMask(Call& c) {
  const Value& mask = c.values[0];
  if (mask.isType || !mask.type->isMask()) c.reject(0, "an array of bools");
  Value result = mask.parts.front();
  for (const Value& each : llvm::drop_begin(mask.parts))
    result = c.b.binary(c.name() == "any" ? "|" : "&", result, each);
  return result;
}

Value countBits(Call& c) {
  const mlir::Value count = c.b.create<math::CtPopOp>(c.of(0, c.scalar(Element::U32)).ir);
  return c.b.cast({c.scalar(Element::I32), count}, c.integer());
}

template <class Op>
Value onWords(Call& c) {
  const Type* word = c.scalar(Element::U32);
  for (size_t i = 0; i < c.values.size(); ++i) c.of(i, word);
  return {word, c.b.create<Op>(c.b.typeOf(word), c.values[0].ir, c.values[1].ir, c.values[2].ir)};
}

Value asOperator(Call& c) { return c.b.binary(c.name(), c.values[0], c.values[1]); }

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"min(a, b)", asOperator},
    {"max(a, b)", asOperator},
    {"ceil_div(a, b)", asOperator},
    {"exact_div(a, b)", exactDiv},
    {"abs(x)", absolute},
    {"sum(x)", sum},
    {"any(mask)", reduceMask},
    {"all(mask)", reduceMask},
    {"is_nan(x)", isNan},
    {"fma(a, b, c)", onFloats<math::FmaOp>},
    {"floor(x)", onFloats<math::FloorOp>},
    {"ceil(x)", onFloats<math::CeilOp>},
    {"round(x)", onFloats<math::RoundEvenOp>},
    {"sqrt(x)", onFloats<math::SqrtOp>},
    {"rsqrt(x)", onFloats<math::RsqrtOp>},
    {"pow(x, y)", onFloats<math::PowFOp>},
    {"exp(x)", onFloats<math::ExpOp>},
    {"exp2(x)", onFloats<math::Exp2Op>},
    {"log(x)", onFloats<math::LogOp>},
    {"log1p(x)", onFloats<math::Log1pOp>},
    {"log2(x)", onFloats<math::Log2Op>},
    {"sin(x)", onFloats<math::SinOp>},
    {"cos(x)", onFloats<math::CosOp>},
    {"tanh(x)", onFloats<math::TanhOp>},
    {"erf(x)", onFloats<math::ErfOp>},
    {"fast_div(a, b)", onFloats<mlir::arith::DivFOp>},
    {"fast_exp(x)", onFloats<math::ExpOp>},
    {"fast_exp2(x)", onFloats<math::Exp2Op>},
    {"fast_log(x)", onFloats<math::LogOp>},
    {"fast_log2(x)", onFloats<math::Log2Op>},
    {"fast_sin(x)", onFloats<math::SinOp>},
    {"fast_cos(x)", onFloats<math::CosOp>},
    {"fast_tanh(x)", onFloats<math::TanhOp>},
    {"popcount(word)", countBits},
    {"permute_bytes(low, high, selector)", onWords<ir::PermuteBytesOp>},
    {"select_bits(mask, ones, zeros)", onWords<ir::SelectBitsOp>},
});

}  // namespace

std::span<const Builtin> mathBuiltins() { return kBuiltins; }

}  // namespace tenon::frontend
