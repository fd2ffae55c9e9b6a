// Questions about the syntax tree.
#include "compiler/frontend/ast.h"

#include <algorithm>

namespace tenon::ast {

using Visit = std::function<void(const std::string&)>;

void forEachName(const Expr& expr, const Visit& visit) {
  if (expr.kind == Expr::Kind::Name) visit(expr.text);
  for (const Expr& inner : expr.operands) forEachName(inner, visit);
  for (const Expr& inner : expr.generics) forEachName(inner, visit);
}

void forEachName(const Stmt& stmt, const Visit& visit) {
  if (stmt.declares()) visit(stmt.name);
  if (stmt.type) forEachName(*stmt.type, visit);
  for (const Expr& expr : stmt.exprs) forEachName(expr, visit);
  for (const Stmt& inner : stmt.body) forEachName(inner, visit);
  for (const Stmt& inner : stmt.orElse) forEachName(inner, visit);
  if (!stmt.motif) return;
  for (const Field& parameter : stmt.motif->parameters) forEachName(parameter.type, visit);
  if (stmt.motif->result) forEachName(*stmt.motif->result, visit);
  for (const Expr& predicate : stmt.motif->contract) forEachName(predicate, visit);
  for (const Stmt& inner : stmt.motif->body) forEachName(inner, visit);
}

bool Function::isOpen() const {
  const auto isOpen = [](const Field& each) {
    return each.isConstant || (each.type.isName() && each.type.text == "motif");
  };
  return std::ranges::any_of(parameters, isOpen) || std::ranges::any_of(typeParameters, &TypeSet::isConstant);
}

const Member* Codec::find(const std::string& member) const {
  const auto found = std::ranges::find_if(members, [&](const Member& each) { return nameOf(each) == member; });
  return found == members.end() ? nullptr : &*found;
}

}  // namespace tenon::ast
