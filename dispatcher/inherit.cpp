// Renames the operands in steps and conditions.
#include "dispatcher/inherit.h"

#include <set>

namespace tenon {
namespace {

void rename(std::string& name, const Renaming& renaming) {
  if (const auto found = renaming.find(name); found != renaming.end()) name = found->second;
}

void rename(Expr& expr, const Renaming& renaming) {
  if (const auto found = expr.isName() ? renaming.find(expr.text) : renaming.end(); found != renaming.end()) {
    const Location location = expr.location;
    expr = parseExprs(found->second, location).front();
    if (expr.isName()) expr.location = location;
    return;
  }
  for (size_t i = expr.kind == Expr::Kind::Call ? 1 : 0; i < expr.operands.size(); ++i)
    rename(expr.operands[i], renaming);
}

}  // namespace

Expr renamed(Expr expr, const Renaming& renaming) {
  rename(expr, renaming);
  return expr;
}

void inherit(Condition& condition, const Condition& inherited, std::span<const Renaming> renamings) {
  for (const TypeFilter& written : inherited.types) {
    std::set<std::string> seen;
    for (const Renaming& renaming : renamings) {
      TypeFilter filter = written;
      rename(filter.name.text, renaming);
      if (seen.insert(filter.name.text).second) condition.types.push_back(std::move(filter));
    }
  }
  for (const Expr& written : inherited.predicates) {
    std::set<std::string> seen;
    for (const Renaming& renaming : renamings) {
      Expr predicate = written;
      rename(predicate, renaming);
      if (seen.insert(print(predicate)).second) condition.predicates.push_back(std::move(predicate));
    }
  }
}

Route inherit(const Route& route, Condition when, std::span<const Renaming> renamings) {
  inherit(when, route.when, renamings);
  when.location = route.when.location;
  Route result{route.kernel, std::move(when), route.tuning, {}, /*isInherited=*/true, route.isInvariant};
  for (const Renaming& renaming : renamings) {
    for (Step step : route.listSteps()) {
      for (auto& [parameter, name] : step.names)
        name = print(renamed(parseExprs(name, step.kernel.location).front(), renaming));
      step.names.insert(renaming.begin(), renaming.end());
      result.steps.push_back(std::move(step));
    }
  }
  return result;
}

}  // namespace tenon
