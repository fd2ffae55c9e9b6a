// Calls: of motifs, of named contracts, and of types.
#include <llvm/ADT/ScopeExit.h>

#include "compiler/frontend/elaborator.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

constexpr size_t kMaxCallDepth = 64;

Mode modeOf(const Type* callee, Mode caller) {
  return caller == Mode::Reference && callee->inner != nullptr ? Mode::Codec : caller;
}

void expectArguments(const Value& callee, size_t count, const Location& location) {
  const ast::Function& motif = *callee.type->motif;
  if (motif.isKernel) fail(Rule::Type, location, motif.name, " is a kernel; only motifs can be called");
  if (count != motif.parameters.size()) {
    fail(Rule::Type, location, motif.name, " takes ", motif.parameters.size(),
         motif.parameters.size() == 1 ? " argument, not " : " arguments, not ", count);
  }
}

// A call of the built-in that a parameter stands for.
Expr asCallOf(const Type* builtin, Expr call) {
  call.operands[0].text = builtin->name.substr(builtin->name.find(' ') + 1);
  return call;
}

}  // namespace

Value Elaborator::call(const Expr& expr) {
  const Expr& target = expr.operands[0];
  if (target.kind == Expr::Kind::Member) {
    const Type* owner = evalType(target.operands[0]);
    const ast::Member* member = findMember(owner, target);
    if (const auto* motif = std::get_if<ast::Function>(member)) return callMotif(motifValue(*motif, owner), expr);
    if (member == nullptr) failLacks(owner, target);
  } else if (target.kind == Expr::Kind::Name) {
    if (std::optional<Value> result = callByName(expr)) return std::move(*result);
  }
  const Value callee = eval(target);
  if (callee.is(Kind::Motif) && callee.type->motif != nullptr) return callMotif(callee, expr);
  if (!callee.isType) fail(Rule::Type, target.location, "cannot call a value of ", callee.type);
  return construct(callee.type, expr, evalAll(expr));
}

// None where the name is that of a type or a value. A value hides no function: `let sum = sum(v);` may come twice.
std::optional<Value> Elaborator::callByName(const Expr& expr) {
  const Expr& name = expr.operands[0];
  const Program& program = unit_.program;
  const Binding* binding = findBinding(name.text, name.location);
  if (!isInContract_) {
    if (binding != nullptr && binding->value.isType) return std::nullopt;
    if (binding != nullptr && binding->value.is(Kind::Motif)) {
      const Value callee = binding->value;
      return callee.type->motif != nullptr ? callMotif(callee, expr) : callBuiltin(*this, asCallOf(callee.type, expr));
    }
    const std::optional<Value> motif = findMotif(name);
    const ast::Struct* record = findStruct(name);
    if (motif && (record == nullptr || motif->type->inner != nullptr)) return callMotif(*motif, expr);
    if (record != nullptr && record->typeParameters.empty()) return std::nullopt;
    if (record != nullptr) {
      const std::vector<Value> fields = evalAll(expr);
      const Type* self = program.find<ast::Struct>(name) == record ? nullptr : self_;
      return construct(
          structType(*record, self, generics(record->name, record->typeParameters, name, record->fields, fields)), expr,
          fields);
    }
  }
  if (const auto* contract = program.find<NamedContract>(name)) {
    Value all = builder_.boolean(true);
    for (const Expr& predicate : substitute(*contract, expr)) {
      builder_.at(expr.location);
      all = lazily(
          all, [&] { return evalAs(predicate, types().boolean(), "a predicate"); },
          [&] { return builder_.boolean(false); });
    }
    return all;
  }
  if (std::optional<Value> result = callBuiltin(*this, expr)) return result;
  if (name.isName() && binding == nullptr && !findGlobal(name))
    fail(Rule::Type, name.location, "there is no motif or built-in named '", name.text, "'", program.hintAt(name.text));
  return std::nullopt;
}

std::vector<Value> Elaborator::evalAll(const Expr& call) {
  std::vector<Value> values;
  for (const Expr& argument : llvm::drop_begin(call.operands)) values.push_back(eval(argument));
  return values;
}

Value Elaborator::construct(const Type* type, const Expr& expr, const std::vector<Value>& values) {
  const llvm::ArrayRef<Expr> arguments = llvm::ArrayRef(expr.operands).drop_front();
  if (type->is(Kind::Struct)) {
    if (arguments.size() != type->fields.size()) {
      fail(Rule::Type, expr.location, type, " has ", type->fields.size(), " fields, not ", arguments.size());
    }
    Value result{type};
    for (const auto& [argument, value, field] : llvm::zip(arguments, values, type->fields)) {
      result.parts.push_back(
          builder_.at(argument.location).expect(value, field.second, "the field '" + field.first + "'"));
    }
    return result;
  }
  if (type->is(Kind::Tile)) {
    if (values.size() != 1) fail(Rule::Type, expr.location, type, " takes one argument, not ", values.size());
    builder_.at(expr.location);
    return values[0].is(Kind::Motif) ? overElements(type, nullptr, values[0], arguments[0].location, Visit::Map)
                                     : builder_.makeTile(type, values[0]);
  }
  if (!type->is(Kind::Vector)) fail(Rule::Type, expr.location, "to convert a value, write cast<", type, ">(value)");
  std::vector<Value> elements;
  for (const auto& [argument, value] : llvm::zip(arguments, values)) {
    builder_.at(argument.location);
    if (value.is(Kind::Vector) && value.type->inner == type->inner) {
      for (int i = 0; i < value.type->count; ++i) elements.push_back(builder_.extract(value, i));
    } else {
      elements.push_back(builder_.expect(value, type->inner, "an element"));
    }
  }
  if (elements.size() == 1) elements.resize(type->count, Value(elements[0]));
  if (elements.size() != static_cast<size_t>(type->count)) {
    fail(Rule::Type, expr.location, type, " needs ", type->count, " elements or one for all, not ", elements.size());
  }
  return builder_.at(expr.location).pack(elements);
}

Value Elaborator::callMotif(const Value& callee, const Expr& expr) {
  expectArguments(callee, expr.operands.size() - 1, expr.location);
  return callMotif(callee, expr, evalAll(expr));
}

Value Elaborator::callWith(const Value& callee, const std::vector<Value>& arguments, const Location& location) {
  if (!callee.is(Kind::Motif) || callee.type->motif == nullptr)
    fail(Rule::Type, location, "this must be a motif, not ", callee.is(Kind::Motif) ? "a built-in" : describe(callee));
  expectArguments(callee, arguments.size(), location);
  const Expr place{.location = location};
  return callMotif(
      callee, {.kind = Expr::Kind::Call, .location = location, .operands = std::vector(arguments.size() + 1, place)},
      arguments);
}

Value Elaborator::callMotif(const Value& callee, const Expr& expr, const std::vector<Value>& arguments) {
  const ast::Function& motif = *callee.type->motif;
  Instance chosen;
  for (const auto& [argument, value, parameter] :
       llvm::zip(llvm::drop_begin(expr.operands), arguments, motif.parameters)) {
    if (!parameter.isConstant) continue;
    if (!value.constant)
      failIfLive(argument.location, concat(motif.name, " needs a constant for '", parameter.name, "'"));
    chosen.tuning[parameter.name] = *value.constant;
  }
  const Expr name{.location = expr.location, .generics = expr.operands[0].generics};
  const Generics fixed = genericsOf(callee.type);
  if (!fixed.empty() && !name.generics.empty())
    fail(Rule::Type, expr.location, "this ", motif.name, " already has its type parameters");
  for (const auto& [parameter, value] :
       fixed.empty() ? generics(motif.name, motif.typeParameters, name, motif.parameters, arguments) : fixed) {
    if (value.isType) chosen.types[parameter] = value.type->name;
    if (value.constant) chosen.tuning[parameter] = *value.constant;
  }
  return invoke(fixed.empty() ? callee : motifValue(motif, callee.type->inner), chosen, arguments, expr.location);
}

// Gives the instance's symbol too.
const MotifInstance& Elaborator::instantiate(const Value& callee, const Instance& chosen,
                                             const std::vector<Value>& arguments, const Location& location,
                                             std::string& symbol) {
  const ast::Function& motif = *callee.type->motif;
  Instance named{callee.type->name.substr(callee.type->name.find(' ') + 1), chosen.types, chosen.tuning};
  std::map<std::string, const Type*> given;
  std::string passed;
  for (const auto& [parameter, value] : llvm::zip(motif.parameters, arguments)) {
    if (!value.is(Kind::Motif) && !value.type->isSlice) continue;
    named.types[parameter.name] = (given[parameter.name] = value.type)->name;
    if (value.is(Kind::Motif)) passed += value.type->name;
  }
  if (llvm::is_contained(unit_.callers, std::pair(&motif, passed))) {
    fail(Rule::Type, location, "motifs cannot be recursive: ",
         join(unit_.callers, " calls ", [](const auto& each) { return each.first->name; }), " calls ", motif.name);
  }
  if (unit_.callers.size() > kMaxCallDepth)
    fail(Rule::Type, location, "calls nest deeper than the limit of ", kMaxCallDepth);

  const Mode mode = modeOf(callee.type, builder_.mode());
  if (motif.isForReferences && mode != Mode::Reference)
    fail(Rule::Type, location, "only a reference can call ", motif.name);
  symbol = named.spelling() + (mode == Mode::Codec ? " as declared" : "");
  MotifInstance& instance = unit_.motifs[symbol];
  if (instance.result != nullptr && (instance.function || isDead_)) return instance;
  unit_.callers.emplace_back(&motif, passed);
  const llvm::scope_exit leave([&] { unit_.callers.pop_back(); });
  try {
    Elaborator inner(unit_, callee.type->inner, mode);
    inner.isDead_ = isDead_;
    inner.given_ = std::move(given);
    inner.declareCaptures(callee.type);
    inner.bind(chosen);
    instance = inner.motifSignature(motif);
    if (!isDead_) inner.motifBody(motif, instance, symbol);
  } catch (Error& error) {
    // A motif that runs alone is called from its own name, which is no news.
    if (location != motif.location)
      error.diagnostic().notes.push_back({location, "in " + symbol + ", called from here"});
    throw;
  }
  return instance;
}

Value Elaborator::invoke(const Value& callee, const Instance& chosen, const std::vector<Value>& arguments,
                         const Location& location) {
  const ast::Function& motif = *callee.type->motif;
  std::string symbol;
  const MotifInstance& instance = instantiate(callee, chosen, arguments, location, symbol);
  builder_.at(location);
  llvm::SmallVector<mlir::Value> operands;
  for (const Value& captured : callee.parts) builder_.flatten(captured, operands);
  for (const auto& [parameter, type, given] : llvm::zip(motif.parameters, instance.parameters, arguments)) {
    const Value value = builder_.expect(given, type, "'" + parameter.name + "' of " + motif.name);
    if (parameter.access != Access::In && !value.isWritable) {
      builder_.failType(concat(motif.name, " writes '", parameter.name, "', and this view is read-only"));
    }
    if (!parameter.isConstant) builder_.flatten(value, operands);
  }
  const Mode mode = modeOf(callee.type, builder_.mode());
  const auto resize = [&](auto& values, llvm::ArrayRef<const Type*> types, Mode to) {
    llvm::SmallVector<mlir::Type> flat;
    for (const Type* type : types) builder_.flatten(type, flat, to);
    for (auto [value, type] : llvm::zip_equal(values, flat)) value = builder_.resize(value, type);
  };
  if (mode != builder_.mode()) {
    std::vector<const Type*> passed{callee.type};
    for (const auto& [parameter, type] : llvm::zip(motif.parameters, instance.parameters)) {
      if (!parameter.isConstant) passed.push_back(type);
    }
    resize(operands, passed, mode);
  }
  llvm::SmallVector<mlir::Type> resultTypes;
  builder_.flatten(instance.result, resultTypes, mode);
  inlinedOps_ += instance.size;
  arrays_ += instance.arrays;
  llvm::SmallVector<mlir::Value> results =
      builder_.create<mlir::func::CallOp>(symbol, resultTypes, operands).getResults();
  if (instance.constant) return {.type = instance.result, .constant = instance.constant};
  if (mode != builder_.mode()) resize(results, instance.result, builder_.mode());
  mlir::ValueRange rest = results;
  Value result = builder_.unflatten(instance.result, rest);
  result.fixExtents(instance.extents);
  return result;
}

}  // namespace tenon::frontend
