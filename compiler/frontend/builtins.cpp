// Finds and calls built-in functions, and has those on types, views and contracts.
#include "compiler/frontend/builtins.h"

#include <llvm/ADT/StringMap.h>

#include "contracts/device.h"

namespace tenon::frontend {

using Kind = Type::Kind;

void Call::reject(size_t index, std::string_view wanted) const {
  fail(Rule::Type, expr.operands[index + 1].location, "argument ", index + 1, " of ", name(), " must be ", wanted,
       ", not ", describe(values[index]));
}

const Value& Call::of(size_t index, const Type* type) {
  if (type->is(Kind::Scalar)) values[index] = b.adapt(values[index], type);
  if (values[index].isType || values[index].type != type) reject(index, type->name);
  return values[index];
}

const Value& Call::view(size_t index) const {
  if (!values[index].is(Kind::View)) reject(index, "a view");
  return values[index];
}

const Value& Call::row(size_t index) const {
  if (view(index).type->count != 1) reject(index, "a view with one axis");
  return values[index];
}

const Value& Call::floats(size_t index) {
  const auto model =
      llvm::find_if(values, [](const Value& each) { return !each.literal && !each.isType && each.type->isFloat(); });
  const Type* type = model != values.end() ? model->type : scalar(Element::F32);
  Value& value = values[index];
  if (value.literal) {
    value = b.adapt(value, type);
    if (type->is(Kind::Vector)) value = b.pack(std::vector(type->count, value));
  }
  if (value.isType || !value.type->isFloat()) reject(index, "a float or a vector of floats");
  b.expectArithmetic(value);
  return of(index, type);
}

int Call::constant(size_t index, int64_t least, int64_t most) {
  const std::optional<int64_t> value = of(index, integer()).constant;
  if (!value || *value < least || *value > most) {
    elaborator.failIfLive(expr.operands[index + 1].location, concat("argument ", index + 1, " of ", name(),
                                                                    " must be a constant from ", least, " to ", most));
  }
  return static_cast<int>(*value);
}

void Call::requireArchitectures(ir::Instruction op) const {
  if (op.getArchitectures().empty()) return;
  mlir::OpBuilder& ops = b.ops();
  const mlir::OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPoint(op);
  const mlir::Value arch = b.create<ir::ArgumentOp>(ops.getIndexType(), "arch");
  mlir::Operation* require =
      b.create<ir::RequireOp>(ops.getStringAttr(nameOf(Rule::ContractMismatch)), ops.getStringAttr(name()),
                              ir::PredicateAttr::get(ops.getContext(), parsePredicate(op.getArchitectures())), arch);
  // It stands inside a call, as a motif's would: the caller has to establish it, and may not assume it.
  require->setLoc(mlir::CallSiteLoc::get(op->getLoc(), op->getLoc()));
}

namespace {

Value convert(Call& c) {
  const Type* target = c.elaborator.evalType(c.generic());
  c.b.at(c.expr.location);
  return c.name() == "cast" ? c.b.cast(c.values[0], target) : c.b.bitcast(c.values[0], target);
}

Value axisOf(Call& c) {
  const Value& view = c.view(0);
  const int axis = c.constant(1, 0, view.type->count - 1);
  if (c.name() == "extent") return view.extent(axis);
  return axis == view.type->count - 1 ? c.b.integer(1) : view.stride(axis);
}

Value plane(Call& c) {
  const int64_t count = std::max<int64_t>(1, std::ssize(c.view(0).type->inner->fields));
  if (c.values.size() == 1 && count > 1)
    c.b.failType(concat(c.view(0).type->inner, " has several planes; name one, as in plane(view, NAME)"));
  return c.b.plane(c.view(0), c.values.size() == 1 ? 0 : c.constant(1, 0, count - 1));
}

Value sizeOfType(Call& c) {
  if (!c.values[0].isType || !c.values[0].type->isPacket()) c.reject(0, "an element or vector type");
  return c.b.integer(c.values[0].type->bytes());
}

Value both(Call& c, const Value& first, const std::function<Value()>& second) {
  return c.elaborator.lazily(first, second, [&] { return c.b.boolean(false); });
}

Value inRange(Call& c) {
  const Value above = c.b.binary("<=", c.of(1, c.integer()), c.of(0, c.integer()));
  return both(c, above, [&] { return c.b.binary("<=", c.values[0], c.of(2, c.integer())); });
}

Value powerOfTwo(Call& c) {
  const Value& x = c.of(0, c.integer());
  return both(c, c.b.binary(">", x, c.b.integer(0)),
              [&] { return c.b.binary("==", c.b.binary("&", x, c.b.binary("-", x, c.b.integer(1))), c.b.integer(0)); });
}

Value sharedShare(Call& c) {
  Value bytes = c.b.integer(kLeastSharedBytes);
  for (const auto& [arch, larger] : kLargerSharedBytes)
    bytes = c.b.select(c.b.binary("==", c.of(0, c.integer()), c.b.integer(arch)), c.b.integer(larger), bytes);
  return c.b.binary("-", c.b.binary("/", bytes, c.of(1, c.integer())), c.b.integer(kReservedSharedBytes));
}

Value hasMember(Call& c) {
  if (c.expr.operands.size() != 2) fail(Rule::Type, c.expr.location, "this built-in is called as has(T.member)");
  return c.b.boolean(c.elaborator.hasMember(c.expr.operands[1]));
}

Value lookUp(Call& c) {
  if (c.expr.operands.size() != 3)
    fail(Rule::Type, c.expr.location, "this built-in is called as look_up(TABLE, index)");
  const std::vector<int32_t> table = c.elaborator.tableNamed(c.expr.operands[1]);
  const Type* word = c.scalar(Element::U32);
  const Value index = c.elaborator.evalAs(c.expr.operands[2], word, "a table's index");
  return {word, c.b.at(c.expr.location).create<ir::LookUpOp>(c.b.typeOf(word), index.ir, table)};
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"cast<T>(x)", convert},
    {"bitcast<T>(x)", convert},
    {"extent(view, axis)", axisOf},
    {"stride(view, axis)", axisOf},
    {"plane(view)", plane},
    {"plane(view, index)", plane},
    {"has(...)", hasMember},
    {"look_up(...)", lookUp},
    {"sizeof(T)", sizeOfType},
    {"shared_limit(arch, resident)", sharedShare},
    {"range(x, lo, hi)", inRange},
    {"multiple_of(x, m)", [](Call& c) { return c.multipleOf(c.of(0, c.integer()), c.of(1, c.integer())); }},
    {"pow2(x)", powerOfTwo},
    {"aligned(view, bytes)", [](Call& c) { return c.multipleOf(c.b.alignment(c.view(0)), c.of(1, c.integer())); }},
});

// The forms of a built-in, which differ in their numbers of arguments.
std::span<const Builtin* const> formsOf(std::string_view name) {
  static const auto kForms = [] {
    llvm::StringMap<std::vector<const Builtin*>> forms;
    for (const std::span<const Builtin> table :
         {std::span<const Builtin>(kBuiltins), mathBuiltins(), hardwareBuiltins(), tileBuiltins(), debugBuiltins(),
          referenceBuiltins()}) {
      for (const Builtin& each : table)
        forms[each.signature.substr(0, each.signature.find_first_of("<("))].push_back(&each);
    }
    return forms;
  }();
  const auto found = kForms.find(name);
  if (found == kForms.end()) return {};
  return found->second;
}

}  // namespace

bool isBuiltin(std::string_view name) { return !formsOf(name).empty(); }

std::optional<Value> callBuiltin(Elaborator& elaborator, const Expr& call) {
  const std::span<const Builtin* const> forms = formsOf(call.callee());
  if (forms.empty()) return std::nullopt;
  const auto isLazy = [](const Builtin* each) { return each->signature.ends_with("...)"); };
  const auto builtin = llvm::find_if(forms, [&](const Builtin* each) {
    const int64_t arguments = each->signature.ends_with("()") ? 0 : llvm::count(each->signature, ',') + 1;
    return (isLazy(each) || std::ssize(call.operands) == arguments + 1) &&
           std::ssize(call.operands[0].generics) == llvm::count(each->signature, '<');
  });
  if (builtin == forms.end()) fail(Rule::Type, call.location, "this built-in is called as ", forms.front()->signature);
  Call evaluated{elaborator, elaborator.builder(), call, {}};
  for (const Expr& argument : llvm::drop_begin(call.operands)) {
    if (!isLazy(*builtin)) evaluated.values.push_back(elaborator.eval(argument));
  }
  elaborator.builder().at(call.location);
  const bool isElementWise =
      call.callee() == "cast" || llvm::is_contained(llvm::make_pointer_range(mathBuiltins()), *builtin);
  if (!isElementWise || !Builder::hasTile(evaluated.values)) return (*builtin)->build(evaluated);
  return evaluated.b.onTiles(call.callee(), evaluated.values, [&](std::vector<Value>& held) {
    evaluated.values = held;
    return (*builtin)->build(evaluated);
  });
}

}  // namespace tenon::frontend
