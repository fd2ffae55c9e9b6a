// Expressions. Types are values too, so this also evaluates them.
#include "compiler/frontend/elaborator.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

// Arithmetic on literals gives one. A quotient of ints does not: `x * (1 / 2)` would be 0 without a word.
std::optional<double> combineLiterals(std::string_view op, const Value& a, const Value& b, const Value& result) {
  if (!a.literal || !b.literal) return std::nullopt;
  if (result.is(Kind::Int))
    return result.constant && op != "/" ? std::optional(static_cast<double>(*result.constant)) : std::nullopt;
  if (op == "+" || op == "-") return op == "+" ? *a.literal + *b.literal : *a.literal - *b.literal;
  if (op == "*" || op == "/") return op == "*" ? *a.literal * *b.literal : *a.literal / *b.literal;
  return std::nullopt;
}

}  // namespace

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
      storage = builder_.integer(expr.integer);
      storage.literal = static_cast<double>(expr.integer);
      return storage;
    case Expr::Kind::Unsigned:
      return storage =
                 builder_.at(expr.location).number(types().scalar(Element::U32), static_cast<double>(expr.integer));
    case Expr::Kind::Float:
      storage =
          builder_.at(expr.location)
              .number(types().scalar(Element::F32), builder_.mode() == Mode::Reference ? expr.precise : expr.real);
      storage.literal = expr.precise;
      return storage;
    case Expr::Kind::String:
      fail(Rule::Type, expr.location, "only print takes a text");
    case Expr::Kind::Name:
      if (const Value* variable = findVariable(expr)) return *variable;
      builder_.at(expr.location);
      return storage = name(expr);
    case Expr::Kind::Member:
      return member(expr, storage);
    case Expr::Kind::Index:
      return index(expr, storage);
    case Expr::Kind::Unary: {
      const Value operand = eval(expr.operands[0]);
      storage = builder_.at(expr.location).unary(expr.text, operand);
      if (operand.literal && expr.text == "-") storage.literal = operand.constant == 0 ? 0 : -*operand.literal;
      return storage;
    }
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
  if (value.isType || value.type != type) return builder_.at(expr.location).expect(value, type, role);
  value.literal.reset();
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

// `block.x`, `block.size` and `grid.x`, unless a struct or a type has the name before the dot.
std::optional<Value> Elaborator::launchMember(const Expr& expr) {
  const Expr& owner = expr.operands[0];
  if (!owner.isName() || (owner.text != "block" && owner.text != "grid")) return std::nullopt;
  const Binding* shadow = findBinding(owner.text);
  const bool isGrid = owner.text == "grid";
  if (shadow != nullptr ? shadow->value.is(Kind::Struct) || (isGrid && shadow->value.isType)
                        : isGrid && findGlobal(owner))
    return std::nullopt;
  const mlir::Type index = builder_.at(expr.location).ops().getIndexType();
  expectKernel(owner.text);
  if (!isGrid && expr.text == "size") return Value{types().integer(), builder_.create<ir::GridSizeOp>(index, 3)};
  if (!llvm::is_contained({"x", "y", "z"}, expr.text))
    fail(Rule::Type, expr.location, isGrid ? "a grid has x, y and z" : "a block has x, y, z and size");
  const int axis = expr.text[0] - 'x';
  if (isGrid) return Value{types().integer(), builder_.create<ir::GridSizeOp>(index, axis)};
  return Value{types().integer(), builder_.create<ir::BlockIndexOp>(index, axis)};
}

const Value& Elaborator::member(const Expr& expr, Value& storage) {
  const Expr& owner = expr.operands[0];
  if (!expr.generics.empty()) fail(Rule::Type, expr.location, "only a call takes types in angle brackets");
  if (std::optional<Value> value = launchMember(expr)) return storage = std::move(*value);
  const Value& base = evalInPlace(owner, storage);
  if (base.isType) return storage = typeMember(base.type, expr);
  for (const auto& [position, field] : llvm::enumerate(base.type->fields)) {
    if (field.first == expr.text && base.is(Kind::Struct)) return base.parts[position];
  }
  if (base.is(Kind::Tile) && expr.text == "values") return storage = Value{base.type->inner, base.ir};
  if (std::optional<Value> parameter = parameterOf(base.type, expr.text)) return storage = std::move(*parameter);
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

// In `k .. k + 64` the length is a constant.
Value Elaborator::sliceOf(const Value& view, int axis, const Expr& range) {
  if (!view.is(Kind::View)) fail(Rule::Type, range.location, "only a view has slices, not ", describe(view));
  if (axis == view.type->count)
    fail(Rule::Type, range.location, "too many indices: this view has no axis for this one");
  const Expr& end = range.operands[1];
  const bool hasLength =
      end.kind == Expr::Kind::Binary && end.text == "+" && print(end.operands[0]) == print(range.operands[0]);
  const Value first = evalAs(range.operands[0], types().integer(), "a slice's bound");
  const Value second = evalAs(hasLength ? end.operands[1] : end, types().integer(), "a slice's bound");
  builder_.at(range.location);
  return builder_.slice(view, axis, first, hasLength ? second : builder_.binary("-", second, first));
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
  for (int sliced = 0; const Expr& each : indices) {
    if (each.kind == Expr::Kind::Binary && each.text == "..") {
      storage = sliceOf(*base, sliced++, each);
      base = &storage;
    } else if (sliced > 0) {
      fail(Rule::Type, each.location, "an index cannot follow a range; index the rows of the slice instead");
    } else if (base->is(Kind::View)) {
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
  Value result;
  for (const Expr& each : expr.operands) result.parts.push_back(eval(each));
  const auto rank = [](const Value& part) { return part.literal ? (part.constant ? 2 : 1) : 0; };
  const Value& model = *std::ranges::min_element(result.parts, {}, rank);
  if (model.isType) fail(Rule::Type, expr.location, "a register array cannot hold types");
  result.type = arrayOf(model.type, static_cast<int64_t>(expr.operands.size()), expr.location);
  for (auto [part, each] : llvm::zip_equal(result.parts, expr.operands))
    part = builder_.at(each.location).expect(part, result.type->inner, "each element");
  return result;
}

// Both sides are computed. A scalar stands for each element.
Value Elaborator::choose(const Value& mask, const Expr& expr) {
  Value first = eval(expr.operands[1]);
  Value second = eval(expr.operands[2]);
  builder_.at(expr.location);
  second = builder_.adapt(second, first.type);
  first = builder_.adapt(first, second.type);
  for (const Value* side : {&first, &second}) {
    const bool fits = side->is(Kind::Scalar) || (side->is(Kind::Vector) && side->type->count == mask.type->count);
    if (!fits || side->type->scalar() != first.type->scalar() || mask.type->count > kMaxVectorLength)
      builder_.failType(concat(mask.type, " cannot choose between ", describe(first), " and ", describe(second)));
  }
  return builder_.select(mask, first, second);
}

Value Elaborator::binary(const Expr& expr) {
  const bool isChoice = expr.kind == Expr::Kind::Conditional;
  const Value left = eval(expr.operands[0]);
  if (!isChoice && expr.text != "&&" && expr.text != "||") {
    const Value right = eval(expr.operands[1]);
    Value result = builder_.at(expr.location).binary(expr.text, left, right);
    result.literal = combineLiterals(expr.text, left, right, result);
    return result;
  }
  if (isChoice && !left.isType && left.type->isMask()) return choose(left, expr);
  const Value condition = builder_.at(expr.operands[0].location).expect(left, types().boolean(), "a condition");
  const auto second = [&] { return evalAs(expr.operands[1], types().boolean(), "a condition"); };
  builder_.at(expr.location);
  if (expr.text == "&&") return lazily(condition, second, [&] { return builder_.boolean(false); });
  if (expr.text == "||") return lazily(condition, [&] { return builder_.boolean(true); }, second);
  return lazily(condition, [&] { return eval(expr.operands[1]); }, [&] { return eval(expr.operands[2]); });
}

}  // namespace tenon::frontend
