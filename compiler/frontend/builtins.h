// What the tables of built-in functions share. A table declares each one's name and arguments, once.
#pragma once

#include "compiler/frontend/elaborator.h"
#include "dialect/queries.h"

namespace tenon::frontend {

// One call of a built-in, with its arguments evaluated and the builder at its place.
struct Call {
  Elaborator& elaborator;
  Builder& b;
  const Expr& expr;
  std::vector<Value> values;

  std::string_view name() const { return expr.callee(); }
  const Expr& generic() const { return expr.operands[0].generics[0]; }
  const Type* integer() const { return b.types().integer(); }
  const Type* scalar(Element element) const { return b.types().scalar(element); }

  // These give the argument at `index`, or fail unless it is what they ask for.
  [[noreturn]] void reject(size_t index, std::string_view wanted) const;
  const Value& of(size_t index, const Type* type);
  const Value& view(size_t index) const;
  const Value& row(size_t index) const;
  // It has the type of the call's first float that is no literal.
  const Value& floats(size_t index);
  int constant(size_t index, int64_t least, int64_t most);

  Value multipleOf(const Value& value, const Value& divisor) const {
    return b.binary("==", b.binary("%", value, divisor), b.integer(0));
  }

  // Builds an instruction, under the predicate on `arch` that it declares.
  template <class Op, class... Arguments>
  Op instruction(Arguments&&... arguments) {
    elaborator.expectKernel(name());
    Op op = b.create<Op>(std::forward<Arguments>(arguments)...);
    requireArchitectures(op);
    return op;
  }

 private:
  void requireArchitectures(ir::Instruction op) const;
};

struct Builtin {
  std::string_view signature;  // with `...` as its arguments, it takes any number and evaluates them itself
  Value (*build)(Call&);
};

// In a reference, `dot` takes two rows.
Value dotOfRows(Call& c);

std::span<const Builtin> mathBuiltins();
std::span<const Builtin> hardwareBuiltins();
std::span<const Builtin> tileBuiltins();
std::span<const Builtin> debugBuiltins();
std::span<const Builtin> referenceBuiltins();

}  // namespace tenon::frontend
