// Calls: of motifs, whose type parameters are inferred, of named contracts, and of types.
#include <llvm/ADT/ScopeExit.h>

#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/entry.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

constexpr size_t kMaxCallDepth = 64;

// Matches a parameter's written type against an argument's type. The first match of each name stands.
void infer(const Expr& written, const Type* actual, std::map<std::string, const Type*>& inferred) {
  if (written.isName()) {
    inferred.try_emplace(written.text, actual);
  } else if (const Expr* head = viewHeadOf(written)) {
    if (actual->is(Kind::View)) infer(head->generics[0], actual->inner, inferred);
  } else if (written.kind == Expr::Kind::Name) {
    if (actual->is(Kind::Vector)) infer(written.generics[0], actual->inner, inferred);
  } else if (written.kind == Expr::Kind::Index) {
    for (size_t axis = 1; axis < written.operands.size() && actual->is(Kind::Array); ++axis) actual = actual->inner;
    infer(written.operands[0], actual, inferred);
  }
}

}  // namespace

Value Elaborator::call(const Expr& expr) {
  const Expr& target = expr.operands[0];
  if (target.kind == Expr::Kind::Member) {
    const Type* owner = evalType(target.operands[0]);
    const ast::Member* member = findMember(owner, target);
    if (const auto* motif = std::get_if<ast::Function>(member)) return callMotif({motif, owner}, expr);
    if (member == nullptr) failLacks(owner, target);
  } else if (target.kind == Expr::Kind::Name) {
    if (std::optional<Value> result = callByName(expr)) return std::move(*result);
  }
  const Value callee = eval(target);
  if (!callee.isType) fail(Rule::Type, target.location, "cannot call a value of ", callee.type);
  return construct(callee.type, expr);
}

// None where the name is that of a type or a value. A value hides no function: `let sum = sum(v);` may come twice.
std::optional<Value> Elaborator::callByName(const Expr& expr) {
  const Expr& name = expr.operands[0];
  const Program& program = unit_.program;
  const Binding* binding = findBinding(name.text, name.location);
  const ast::Codec* codec = codecAround(name);
  const ast::Member* member = codec != nullptr ? codec->find(name.text) : nullptr;
  if (!isInContract_) {
    if (binding != nullptr && binding->value.isType) return std::nullopt;
    if (const auto* motif = std::get_if<ast::Function>(member)) return callMotif({motif, self_}, expr);
    if (std::get_if<ast::Struct>(member) != nullptr || program.find<ast::Struct>(name) != nullptr) return std::nullopt;
    if (const auto* motif = program.find<ast::Function>(name)) return callMotif({motif, nullptr}, expr);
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
    fail(Rule::Type, name.location, "there is no motif or built-in named '", name.text, "'");
  return std::nullopt;
}

Value Elaborator::construct(const Type* type, const Expr& expr) {
  const llvm::ArrayRef<Expr> arguments = llvm::ArrayRef(expr.operands).drop_front();
  if (type->is(Kind::Struct)) {
    if (arguments.size() != type->fields.size()) {
      fail(Rule::Type, expr.location, type, " has ", type->fields.size(), " fields, not ", arguments.size());
    }
    Value result{type};
    for (const auto& [argument, field] : llvm::zip(arguments, type->fields)) {
      result.parts.push_back(evalAs(argument, field.second, "the field '" + field.first + "'"));
    }
    return result;
  }
  if (!type->is(Kind::Vector)) fail(Rule::Type, expr.location, "to convert a value, write cast<", type, ">(value)");
  std::vector<Value> elements;
  for (const Expr& argument : arguments) {
    const Value value = eval(argument);
    builder_.at(argument.location);
    if (value.is(Kind::Vector) && value.type->inner == type->inner) {
      for (int i = 0; i < value.type->count; ++i) elements.push_back(builder_.extract(value, i));
    } else {
      builder_.expect(value, type->inner, "an element");
      elements.push_back(value);
    }
  }
  if (elements.size() == 1) elements.resize(type->count, Value(elements[0]));
  if (elements.size() != static_cast<size_t>(type->count)) {
    fail(Rule::Type, expr.location, type, " needs ", type->count, " elements or one for all, not ", elements.size());
  }
  return builder_.at(expr.location).pack(elements);
}

Value Elaborator::callMotif(const Callee& callee, const Expr& expr) {
  const ast::Function& motif = *callee.motif;
  const std::vector<Expr>& given = expr.operands[0].generics;
  if (motif.isKernel) fail(Rule::Type, expr.location, motif.name, " is a kernel; only motifs can be called");
  if (expr.operands.size() != motif.parameters.size() + 1) {
    fail(Rule::Type, expr.location, motif.name, " takes ", motif.parameters.size(),
         motif.parameters.size() == 1 ? " argument, not " : " arguments, not ", expr.operands.size() - 1);
  }
  if (given.size() > motif.typeParameters.size())
    fail(Rule::Type, expr.location, motif.name, " has no such type parameter");

  std::map<std::string, const Type*> inferred;
  for (const auto& [type, parameter] : llvm::zip(given, motif.typeParameters))
    inferred[parameter.name] = evalType(type);
  std::vector<Value> arguments;
  for (const auto& [argument, parameter] : llvm::zip(llvm::drop_begin(expr.operands), motif.parameters)) {
    const Value& value = arguments.emplace_back(eval(argument));
    if (parameter.isConstant && !value.constant) {
      failIfLive(argument.location, concat(motif.name, " needs a constant for '", parameter.name, "'"));
    }
    infer(parameter.type, value.type, inferred);
  }
  TypeNames names;
  for (const TypeParameter& parameter : typeParametersOf(unit_.program, motif)) {
    if (!inferred.contains(parameter.name)) {
      fail(Rule::Type, expr.location, "the arguments do not say what ", parameter.name, " of ", motif.name, " is");
    }
    const std::string& type = names[parameter.name] = inferred[parameter.name]->name;
    if (!llvm::is_contained(parameter.choices, type)) {
      fail(Rule::Type, expr.location, motif.name, " takes ", parameter.name, " in {", join(parameter.choices),
           "}, not ", type);
    }
  }
  return invoke(callee, names, arguments, expr.location);
}

Value Elaborator::invoke(const Callee& callee, const TypeNames& types, const std::vector<Value>& arguments,
                         const Location& location) {
  const ast::Function& motif = *callee.motif;
  if (llvm::is_contained(unit_.callers, &motif)) {
    fail(Rule::Type, location, "motifs cannot be recursive: ", join(unit_.callers, " calls ", &ast::Function::name),
         " calls ", motif.name);
  }
  if (unit_.callers.size() > kMaxCallDepth)
    fail(Rule::Type, location, "calls nest deeper than the limit of ", kMaxCallDepth);

  Instance chosen{callee.self != nullptr ? unit_.program.fullName(callee.self->name, motif.name, motif.location)
                                         : unit_.program.fullName(motif.name, motif.location),
                  types};
  for (const auto& [parameter, value] : llvm::zip(motif.parameters, arguments)) {
    if (parameter.isConstant) chosen.tuning[parameter.name] = value.constant.value_or(0);
  }
  const std::string symbol = chosen.spelling();
  MotifInstance& instance = unit_.motifs[symbol];
  if (instance.result == nullptr || (!instance.function && !isDead_)) {
    unit_.callers.push_back(&motif);
    const llvm::scope_exit leave([&] { unit_.callers.pop_back(); });
    try {
      Elaborator inner(unit_, callee.self);
      inner.isDead_ = isDead_;
      inner.bind(chosen);
      instance = inner.motifSignature(motif);
      if (!isDead_) inner.motifBody(motif, instance, symbol);
    } catch (Error& error) {
      // A motif that runs alone is called from its own name, which is no news.
      if (location != motif.location)
        error.diagnostic().notes.push_back({location, "in " + symbol + ", called from here"});
      throw;
    }
  }

  builder_.at(location);
  llvm::SmallVector<mlir::Value> operands;
  for (const auto& [parameter, type, value] : llvm::zip(motif.parameters, instance.parameters, arguments)) {
    builder_.expect(value, type, "'" + parameter.name + "' of " + motif.name);
    if (parameter.access != Access::In && !value.isWritable) {
      builder_.failType(concat(motif.name, " writes '", parameter.name, "', and this view is read-only"));
    }
    if (!parameter.isConstant) builder_.flatten(value, operands);
  }
  llvm::SmallVector<mlir::Type> resultTypes;
  builder_.flatten(instance.result, resultTypes);
  inlinedOps_ += instance.size;
  mlir::ValueRange results = builder_.create<mlir::func::CallOp>(symbol, resultTypes, operands).getResults();
  return builder_.unflatten(instance.result, results);
}

}  // namespace tenon::frontend
