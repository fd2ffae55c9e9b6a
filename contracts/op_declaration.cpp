// Evaluates the expressions that stand outside a body.
#include "contracts/op_declaration.h"

#include <cmath>

namespace tenon {

std::optional<int64_t> evaluateExtent(const Expr& extent, const PredicateScope& scope, const Values& known) {
  const Predicate resolved = resolveInteger(extent, scope);
  std::vector<std::optional<int64_t>> inputs;
  inputs.reserve(resolved.variables.size());
  for (const Variable& each : resolved.variables) {
    const auto found = known.find(each.spelling());
    inputs.push_back(found != known.end() ? std::optional(found->second) : std::nullopt);
  }
  return evaluateAll(resolved.formula, inputs).back();
}

std::optional<double> evaluateReal(const Expr& expr,
                                   const std::function<std::optional<double>(const std::string&)>& find) {
  using Kind = Expr::Kind;
  if (expr.kind == Kind::Integer || expr.kind == Kind::Unsigned) return static_cast<double>(expr.integer);
  if (expr.kind == Kind::Float) return expr.precise;
  if (expr.isName()) {
    if (const std::optional<double> value = find(expr.text)) return value;
    if (expr.text == "true" || expr.text == "false") return expr.text == "true" ? 1 : 0;
    return expr.text == "infinity" ? std::optional<double>(INFINITY) : std::nullopt;
  }
  const bool isCall = expr.kind == Kind::Call;
  std::vector<double> x;
  for (const Expr& operand : std::span(expr.operands).subspan(isCall ? 1 : 0)) {
    const std::optional<double> value = evaluateReal(operand, find);
    if (!value) return std::nullopt;
    x.push_back(*value);
  }
  const std::string form = concat(isCall ? expr.callee() : expr.text, x.size());
  if (form == "-1") return -x[0];
  if (form == "sqrt1") return std::sqrt(x[0]);
  if (form == "+2" || form == "-2") return form == "+2" ? x[0] + x[1] : x[0] - x[1];
  if (form == "*2" || form == "/2") return form == "*2" ? x[0] * x[1] : x[0] / x[1];
  if (form == "min2" || form == "max2") return form == "min2" ? std::min(x[0], x[1]) : std::max(x[0], x[1]);
  fail(Rule::Type, expr.location, "only numbers, dimensions, + - * /, min, max and sqrt can stand here");
}

}  // namespace tenon
