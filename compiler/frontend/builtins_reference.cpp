// The built-in functions that references have.
#include "compiler/frontend/builtins.h"

namespace tenon::frontend {
namespace {

Value roundTo(Call& c) {
  const Type* target = c.elaborator.evalType(c.generic());
  c.b.at(c.expr.location);
  if (!target->is(Type::Kind::Scalar) || !target->isFloat())
    c.b.failType(concat("round_to needs a float type, not ", target));
  const Value x = c.floats(0);
  const Value narrow = c.b.cast(x, target);
  const mlir::Value rounded = c.b.resize(narrow.ir, c.b.typeIn(Mode::Kernel, narrow.type));
  return c.b.cast({narrow.type, c.b.resize(rounded, narrow.ir.getType())}, x.type->scalar());
}

Value decoded(Call& c) {
  c.elaborator.expectReference(c.name());
  if (!c.view(0).type->inner->isFloat() && !c.view(0).type->inner->is(Type::Kind::Format))
    c.reject(0, "a view of floats or of a format");
  return c.b.decoded(c.view(0));
}

Value actual(Call& c) {
  c.elaborator.expectReference(c.name());
  Value view = c.view(0);
  if (!view.isWritable) c.reject(0, "an output");
  view.ir = c.b.create<ir::ActualOp>(view.ir.getType(), view.ir);
  view.isWritable = false;
  return view;
}

Value limitNorm(Call& c) {
  c.elaborator.expectReference(c.name());
  if (!c.view(0).isWritable || c.view(0).type->isSlice) c.reject(0, "an output");
  const Value least = c.values.size() == 3 ? c.of(2, c.integer()) : c.b.integer(-1);
  c.b.create<ir::LimitNormOp>(c.view(0).ir, c.of(1, c.scalar(Element::F32)).ir, c.b.materialize(least));
  return c.b.none();
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"round_to<T>(x)", roundTo},
    {"decoded(view)", decoded},
    {"actual(output)", actual},
    {"dot_and_spread(a, b)", dotOfRows},
    {"limit_norm(output, share)", limitNorm},
    {"limit_norm(output, share, least)", limitNorm},
});

}  // namespace

Value dotOfRows(Call& c) {
  c.elaborator.expectReference(c.name());
  std::vector<mlir::Value> operands;
  for (size_t i = 0; i < 2; ++i) {
    if (!c.row(i).type->inner->isFloat() && !c.row(i).type->inner->is(Type::Kind::Format))
      c.reject(i, "a row of floats or of a format");
    const Value row = c.b.decoded(c.row(i));
    operands.insert(operands.end(), {row.ir, c.b.materialize(row.type->isSlice ? row.start(0) : c.b.integer(0))});
  }
  const Value& length = c.row(0).extent(0);
  c.b.require(Rule::OutOfBounds, "the rows of a dot product have one length", "a == b",
              {{"a", length}, {"b", c.row(1).extent(0)}});
  operands.push_back(c.b.materialize(length));
  const Type* real = c.scalar(Element::F32);
  auto op = c.b.create<ir::DotOp>(mlir::TypeRange{c.b.typeOf(real), c.b.typeOf(real)}, operands);
  if (c.name() == "dot") return {real, op.getSum()};
  return {.type = c.b.types().array(real, 2), .parts = {{real, op.getSum()}, {real, op.getSpread()}}};
}

std::span<const Builtin> referenceBuiltins() { return kBuiltins; }

}  // namespace tenon::frontend
