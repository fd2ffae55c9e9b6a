// Expressions. Types are values too, so this also evaluates them.
#include "compiler/frontend/elaborator.h"

namespace tenon::frontend {

using Kind = Type::Kind;

Value Elaborator::eval(const Expr& expr) {
  Value storage;
  const Value& value = evalInPlace(expr, storage);
  unit_.steps += value.type->registers - 1;
  if (&value == &storage) return storage;
  return value;
}

// The result is `storage`, or a part of it or of a variable: indexing a register array does not copy the array.
const Value& Elaborator::evalInPlace(const Expr& expr, Value& storage) {
  const Step step(*this, expr.location);
  switch (expr.kind) {
    case Expr::Kind::Integer:
      return storage = builder_.integer(expr.integer);
    case Expr::Kind::Unsigned:
      return storage =
                 builder_.at(expr.location).number(types().scalar(Element::U32), static_cast<double>(expr.integer));
    case Expr::Kind::Float:
      return storage = builder_.at(expr.location).number(types().scalar(Element::F32), expr.real);
    case Expr::Kind::Name:
      if (const Binding* binding = expr.isName() ? findBinding(expr.text, expr.location) : nullptr)
        return binding->value;
      return storage = name(expr);
    case Expr::Kind::Member:
      return member(expr, storage);
    case Expr::Kind::Index:
      return index(expr, storage);
    case Expr::Kind::Unary:
      storage = eval(expr.operands[0]);
      return storage = builder_.at(expr.location).unary(expr.text, storage);
    case Expr::Kind::Call:
      return storage = call(expr);
    case Expr::Kind::List:
      return storage = list(expr);
    default:
      return storage = binary(expr);
  }
}

const Type* Elaborator::evalType(const Expr& expr) {
  const Value value = eval(expr);
  if (!value.isType) fail(Rule::Type, expr.location, "expected a type, found a value of ", value.type);
  return value.type;
}

Value Elaborator::evalAs(const Expr& expr, const Type* type, std::string_view role) {
  Value value = eval(expr);
  if (value.isType || value.type != type) builder_.at(expr.location).expect(value, type, role);
  return value;
}

int64_t Elaborator::evalConstant(const Expr& expr, std::string_view role, int64_t least, int64_t most) {
  const std::optional<int64_t> value = evalAs(expr, types().integer(), role).constant;
  if (!value)
    failIfLive(expr.location, concat(role, " must be a constant: it may depend only on types and tuning values"));
  if (*value < least || *value > most) {
    failIfLive(expr.location, concat(role, " must be from ", least, " to ", most, ", and is ", *value));
  }
  return *value;
}

void Elaborator::failIfLive(const Location& location, const std::string& message) const {
  if (isDead_) throw DeadEnd{};  // NOLINT(bugprone-std-exception-baseclass): checkDead always catches it
  fail(Rule::Type, location, message);
}

const Value& Elaborator::member(const Expr& expr, Value& storage) {
  const Expr& owner = expr.operands[0];
  if (!expr.generics.empty()) fail(Rule::Type, expr.location, "only a call takes types in angle brackets");
  if (owner.isName() && owner.text == "block") {
    const Binding* shadow = findBinding(owner.text);
    if (shadow == nullptr || !shadow->value.is(Kind::Struct)) {
      if (!llvm::is_contained({"x", "y", "z"}, expr.text))
        fail(Rule::Type, expr.location, "a block's axes are x, y and z");
      const mlir::Type index = builder_.at(expr.location).ops().getIndexType();
      return storage = {types().integer(), builder_.create<ir::BlockIndexOp>(index, expr.text[0] - 'x')};
    }
  }
  const Value& base = evalInPlace(owner, storage);
  if (base.isType) return storage = typeMember(base.type, expr);
  for (const auto& [position, field] : llvm::enumerate(base.type->fields)) {
    if (field.first == expr.text) return base.parts[position];
  }
  fail(Rule::Type, expr.location, base.type, " has no member '", expr.text, "'");
}

const Type* Elaborator::arrayOf(const Type* elements, int64_t count, const Location& location) {
  if (!elements->isData()) fail(Rule::Type, location, "a register array cannot hold ", elements);
  if (count * elements->registers > kMaxRegisters) {
    failIfLive(location, concat("a register array holds at most ", kMaxRegisters, " values"));
  }
  return types().array(elements, static_cast<int>(count));
}

int Elaborator::registerIndex(const Value& base, const Expr& index) {
  if (!base.is(Kind::Array) && !base.is(Kind::Vector)) {
    fail(Rule::Type, index.location, "too many indices: ", describe(base), " has no axis for this one");
  }
  return static_cast<int>(evalConstant(index, "an index into registers", 0, base.type->count - 1));
}

const Value& Elaborator::index(const Expr& expr, Value& storage) {
  const Value* base = &evalInPlace(expr.operands[0], storage);
  const auto indices = llvm::drop_begin(expr.operands);
  if (base->isType) {
    const Type* type = base->type;
    for (const Expr& length : llvm::reverse(indices)) {
      type = arrayOf(type, evalConstant(length, "a register array's length", 1, kMaxRegisters), expr.location);
    }
    return storage = typeValue(type);
  }
  for (const Expr& each : indices) {
    if (base->is(Kind::View)) {
      const Value position = evalAs(each, types().integer(), "an index");
      builder_.at(expr.location);
      storage =
          base->type->count > 1 ? builder_.subview(*base, position) : builder_.load(*base, position, base->type->inner);
      base = &storage;
    } else if (const int position = registerIndex(*base, each); base->is(Kind::Array)) {
      base = &base->parts[position];
    } else {
      storage = builder_.at(expr.location).extract(*base, position);
      base = &storage;
    }
  }
  return *base;
}

Value Elaborator::list(const Expr& expr) {
  Value result{.parts = {eval(expr.operands[0])}};
  if (result.parts[0].isType) fail(Rule::Type, expr.location, "a register array cannot hold types");
  const Type* type = result.parts[0].type;
  result.type = arrayOf(type, static_cast<int64_t>(expr.operands.size()), expr.location);
  for (const Expr& each : llvm::drop_begin(expr.operands)) result.parts.push_back(evalAs(each, type, "each element"));
  return result;
}

Value Elaborator::binary(const Expr& expr) {
  const bool isLazy = expr.kind == Expr::Kind::Conditional || expr.text == "&&" || expr.text == "||";
  if (!isLazy) {
    Value left = eval(expr.operands[0]);
    Value right = eval(expr.operands[1]);
    return builder_.at(expr.location).binary(expr.text, std::move(left), std::move(right));
  }
  const Value condition = evalAs(expr.operands[0], types().boolean(), "a condition");
  const auto second = [&] { return evalAs(expr.operands[1], types().boolean(), "a condition"); };
  builder_.at(expr.location);
  if (expr.text == "&&") return lazily(condition, second, [&] { return builder_.boolean(false); });
  if (expr.text == "||") return lazily(condition, [&] { return builder_.boolean(true); }, second);
  return lazily(condition, [&] { return eval(expr.operands[1]); }, [&] { return eval(expr.operands[2]); });
}

}  // namespace tenon::frontend
