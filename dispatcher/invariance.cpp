// Splits an op's requests at a number of tokens.
#include "dispatcher/invariance.h"

#include <utility>

namespace tenon {
namespace {

void limitTokens(Condition& condition, const char* comparison) {
  const std::vector<Expr> limit = parseExprs(concat("T ", comparison, " ", kInvariantTokens), condition.location);
  condition.predicates.insert(condition.predicates.begin(), limit.begin(), limit.end());
}

}  // namespace

RouteTable batchInvariant(RouteTable table) {
  if (table.invariantRoutes.empty())
    failUsage(table.op.text, " cannot be batch-invariant: none of its routes has 'invariant: true'");
  for (Route& route : table.invariantRoutes) limitTokens(route.when, "<=");
  for (Route& route : table.routes) limitTokens(route.when, ">");
  table.routes.insert(table.routes.begin(), table.invariantRoutes.begin(), table.invariantRoutes.end());
  return table;
}

RouteTable invariantPart(RouteTable table) {
  for (Condition& entry : table.admits) limitTokens(entry, "<=");
  for (Route& route : table.invariantRoutes) limitTokens(route.when, "<=");
  table.routes = std::exchange(table.invariantRoutes, {});
  table.op.text += " (batch-invariant)";
  return table;
}

}  // namespace tenon
