// What is chosen where a declaration is used: the parameters of generic motifs and structs, and what a motif captures.
#include <llvm/ADT/SetVector.h>

#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/entry.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

Value valueOf(const Bound& bound) {
  return bound.kind == Bound::Kind::Type ? typeValue(bound.type)
                                         : Value{.type = bound.type, .constant = bound.constant};
}

std::vector<Bound> boundsOf(const std::vector<ast::TypeSet>& parameters, const Generics& generics) {
  std::vector<Bound> bounds;
  for (const ast::TypeSet& parameter : parameters) {
    const Value& value = generics.at(parameter.name);
    bounds.push_back({value.isType ? Bound::Kind::Type : Bound::Kind::Constant, parameter.name, value.type,
                      value.constant.value_or(0)});
  }
  return bounds;
}

// Matches written types against those of arguments. The first match of each name stands.
class Inference {
 public:
  Inference(Generics& inferred, const Type* integer) : inferred_(inferred), integer_(integer) {}

  void match(const Expr& written, const Value& argument) {
    match(written, argument.type);
    if (viewHeadOf(written) == nullptr) return;
    for (const auto& [extent, constant] : llvm::zip(llvm::drop_begin(written.operands), argument.constantExtents())) {
      if (constant) match(extent, *constant);
    }
  }

 private:
  void match(const Expr& written, const Type* actual) {
    if (written.isName()) {
      inferred_.try_emplace(written.text, typeValue(actual));
    } else if (const Expr* head = viewHeadOf(written)) {
      if (actual->is(Kind::View)) match(head->generics[0], actual->inner);
    } else if (written.kind == Expr::Kind::Index) {
      for (const Expr& length : llvm::drop_begin(written.operands)) {
        if (!actual->is(Kind::Array)) break;
        match(length, actual->count);
        actual = actual->inner;
      }
      match(written.operands[0], actual);
    } else if (written.kind == Expr::Kind::Name && actual->is(Kind::Vector)) {
      match(written.generics.front(), actual->inner);
      match(written.generics.back(), actual->count);
    } else if (written.kind == Expr::Kind::Name && actual->is(Kind::Tile)) {
      match(written.generics.front(), actual->inner->inner);
      for (const auto& [extent, own] : llvm::zip(llvm::drop_begin(written.generics), actual->shape)) match(extent, own);
    } else if (written.kind == Expr::Kind::Name && actual->is(Kind::Struct)) {
      for (const auto& [argument, bound] : llvm::zip(written.generics, actual->bounds))
        bound.kind == Bound::Kind::Type ? match(argument, bound.type) : match(argument, bound.constant);
    }
  }

  void match(const Expr& written, int64_t actual) {
    if (written.isName()) inferred_.try_emplace(written.text, Value{.type = integer_, .constant = actual});
  }

  Generics& inferred_;
  const Type* integer_;
};

}  // namespace

std::optional<Value> parameterOf(const Type* record, const std::string& name) {
  const auto found = std::ranges::find(record->bounds, name, &Bound::name);
  return record->is(Kind::Struct) && found != record->bounds.end() ? std::optional(valueOf(*found)) : std::nullopt;
}

Generics Elaborator::generics(const std::string& owner, const std::vector<ast::TypeSet>& parameters, const Expr& name,
                              const std::vector<ast::Field>& fields, const std::vector<Value>& arguments) {
  if (name.generics.size() > parameters.size()) fail(Rule::Type, name.location, owner, " has no such type parameter");
  Generics inferred;
  for (const auto& [given, parameter] : llvm::zip(name.generics, parameters)) {
    inferred[parameter.name] = parameter.isConstant()
                                   ? builder_.integer(evalConstant(given, parameter.name, INT32_MIN, INT32_MAX))
                                   : typeValue(evalType(given));
  }
  // A literal takes the type that the other arguments give.
  for (const bool isLiteral : {false, true}) {
    for (const auto& [field, argument] : llvm::zip(fields, arguments)) {
      if (argument.literal.has_value() == isLiteral) Inference(inferred, types().integer()).match(field.type, argument);
    }
  }
  Generics chosen;
  for (const ast::TypeSet& parameter : parameters) {
    const auto found = inferred.find(parameter.name);
    if (found == inferred.end() || found->second.isType == parameter.isConstant()) {
      const std::string message = concat("the arguments do not say what ", parameter.name, " of ", owner, " is");
      if (parameter.isConstant()) failIfLive(name.location, message);
      fail(Rule::Type, name.location, message);
    }
    chosen.insert(*found);
    if (parameter.isConstant()) continue;
    const std::vector<std::string> choices = unit_.program.expand(parameter.members);
    if (!llvm::is_contained(choices, found->second.type->name))
      fail(Rule::Type, name.location, owner, " takes ", parameter.name, " in {", join(choices), "}, not ",
           found->second.type);
  }
  return chosen;
}

const Type* Elaborator::structType(const ast::Struct& record, const Type* self, const Generics& generics) {
  if (generics.size() < record.typeParameters.size()) {
    builder_.failType(concat(record.name, " is generic; write ", record.name, "<",
                             join(record.typeParameters, ", ", &ast::TypeSet::name), ">"));
  }
  std::string name = self != nullptr ? unit_.program.fullName(self->name, record.name, record.location)
                                     : unit_.program.fullName(record.name, record.location);
  std::vector<Bound> bounds = boundsOf(record.typeParameters, generics);
  const auto spell = [](const Bound& each) {
    return each.kind == Bound::Kind::Type ? each.type->name : concat(each.constant);
  };
  if (!bounds.empty()) name += "<" + join(bounds, ", ", spell) + ">";
  if (const Type* known = types().find(name)) return known;

  Elaborator inner(unit_, self);
  inner.isDead_ = isDead_;
  for (const ast::TypeSet& each : record.typeParameters)
    inner.declare(each.name, each.location, generics.at(each.name));
  std::vector<std::pair<std::string, const Type*>> fields;
  int64_t registers = 0;
  for (const ast::Field& field : record.fields) {
    const Type* type = inner.evalType(field.type);
    if (!type->isData()) fail(Rule::Type, field.location, "a struct cannot hold ", type);
    if (llvm::is_contained(llvm::make_first_range(fields), field.name) || generics.contains(field.name))
      fail(Rule::Type, field.location, "'", field.name, "' is already declared");
    registers += type->registers;
    if (registers > kMaxRegisters)
      fail(Rule::Type, field.location, "a struct holds at most ", kMaxRegisters, " values");
    fields.emplace_back(field.name, type);
  }
  return types().record(std::move(name), std::move(fields), std::move(bounds));
}

Generics genericsOf(const Type* motif) {
  Generics generics;
  for (const Bound& bound : motif->bounds) {
    if (std::ranges::count(motif->motif->typeParameters, bound.name, &ast::TypeSet::name) > 0)
      generics[bound.name] = valueOf(bound);
  }
  return generics;
}

Value Elaborator::motifValue(const ast::Function& motif, const Type* self, const Generics& generics) {
  const std::string name = self != nullptr ? unit_.program.fullName(self->name, motif.name, motif.location)
                                           : unit_.program.fullName(motif.name, motif.location);
  return {types().motif(name, &motif, self,
                        generics.empty() ? std::vector<Bound>() : boundsOf(motif.typeParameters, generics))};
}

Value Elaborator::capture(const ast::Stmt& stmt) {
  std::set<std::string> names;
  ast::forEachName(stmt, [&](const std::string& name) {
    ++unit_.steps;
    if (findBinding(name) != nullptr) names.insert(name);
  });
  for (const ast::TypeSet& parameter : stmt.motif->typeParameters) names.erase(parameter.name);
  for (const ast::Field& parameter : stmt.motif->parameters) names.erase(parameter.name);
  Value result;
  std::vector<Bound> bounds;
  for (const std::string& name : names) {
    const auto& [ignored, value, isMutable, isOutOfReach] = *findBinding(name);
    Bound& bound = bounds.emplace_back(Bound{Bound::Kind::Variable, name, value.type});
    if (isMutable || isOutOfReach) continue;
    if (value.isType || value.constant) {
      bound.kind = value.isType ? Bound::Kind::Type : Bound::Kind::Constant;
      bound.constant = value.constant.value_or(0);
    } else {
      bound.kind = value.isWritable ? Bound::Kind::Writable : Bound::Kind::Value;
      bound.extents = value.constantExtents();
      result.parts.push_back(value);
    }
  }
  result.type = types().motif(stmt.name, stmt.motif.get(), self_, std::move(bounds));
  if (result.type->registers > kMaxOps)
    fail(Rule::Type, stmt.location, "a motif sees at most ", kMaxOps, " values around it");
  return result;
}

// The values come before the motif's own arguments.
void Elaborator::declareCaptures(const Type* motif) {
  for (const Bound& bound : motif->bounds) {
    const bool isPassed = bound.kind == Bound::Kind::Value || bound.kind == Bound::Kind::Writable;
    Value value = isPassed ? addArgument(bound.type, motif->motif->location) : frontend::valueOf(bound);
    value.isWritable = bound.kind == Bound::Kind::Writable;
    value.fixExtents(bound.extents);
    declare(bound.name, {}, bound.kind == Bound::Kind::Variable ? builder_.none() : value);
    bindings_.back().isOutOfReach = bound.kind == Bound::Kind::Variable;
  }
}

}  // namespace tenon::frontend
