// Splits an op's requests at a number of tokens.
#include "dispatcher/invariance.h"

#include <utility>

namespace tenon {
namespace {

void limitTokens(Condition& condition, const std::string& tokens, const char* comparison) {
  const std::vector<Expr> limit =
      parseExprs(concat(tokens, " ", comparison, " ", kInvariantTokens), condition.location);
  condition.predicates.insert(condition.predicates.begin(), limit.begin(), limit.end());
}

void fixTokens(Expr& expr, const std::string& tokens) {
  if (expr.isName() && expr.text == tokens)
    expr = {.kind = Expr::Kind::Integer,
            .location = expr.location,
            .text = concat(kInvariantTokens),
            .integer = kInvariantTokens};
  for (Expr& operand : expr.operands) fixTokens(operand, tokens);
}

// Each wants a small batch if it would want the largest of them.
std::vector<Route> asForLargestBatch(std::vector<Route> routes, const std::string& tokens) {
  for (Route& route : routes) {
    for (Expr& predicate : route.when.predicates) fixTokens(predicate, tokens);
    route.isInvariant = true;
  }
  return routes;
}

}  // namespace

RouteTable batchInvariant(RouteTable table) {
  // Some of these are now taken by no request, which is no fault of theirs.
  for (Route& route : table.routes) route.isInherited = true;
  if (table.invariantRoutes.empty()) table.invariantRoutes = asForLargestBatch(table.routes, table.tokens());
  for (Route& route : table.invariantRoutes) limitTokens(route.when, table.tokens(), "<=");
  for (Route& route : table.routes) limitTokens(route.when, table.tokens(), ">");
  for (Route& route : table.invariantRoutes) {
    for (Step& step : route.steps) {
      if (!step.callee) continue;
      auto callee = std::make_shared<RouteTable>(*step.callee);
      callee->isCalledInvariantly = true;
      step.callee = std::move(callee);
    }
  }
  table.routes.insert(table.routes.begin(), table.invariantRoutes.begin(), table.invariantRoutes.end());
  return table;
}

RouteTable invariantPart(RouteTable table) {
  for (Condition& entry : table.admits) limitTokens(entry, table.tokens(), "<=");
  for (Route& route : table.invariantRoutes) limitTokens(route.when, table.tokens(), "<=");
  table.routes = std::exchange(table.invariantRoutes, {});
  table.op.text += " (batch-invariant)";
  return table;
}

}  // namespace tenon
