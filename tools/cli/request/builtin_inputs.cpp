// A rule also meets single kernels of its op, which have only some of its operands and dimensions.
#include "tools/cli/request/builtin_inputs.h"

#include <cmath>
#include <set>

#include <llvm/ADT/STLExtras.h>

namespace tenon::cli {
namespace {

bool isIndex(const Operand& operand) { return operand.format->element == Element::I32; }

void drawIds(Operand& operand, const Signature& interface, const Values& values) {
  if (operand.name() == "ids" && isIndex(operand) && interface.hasDimension("E")) operand.experts = values.at("E");
}

void drawLayerOfExperts(Operand& operand, const Signature& interface, const Values& values) {
  drawIds(operand, interface, values);
  // With larger logits one expert would have all the weight, and larger products would drown the residual.
  if (interface.findParameter("router") != nullptr && !operand.isWritten() && operand.name() != "x")
    operand.deviation = 1 / std::sqrt(std::max<double>(static_cast<double>(operand.shape.back()), 1));
}

void drawSlotsAndCounts(Operand& operand, const Signature& interface, const Values& values) {
  if (!isIndex(operand)) return;
  if (operand.name().ends_with("_slot") && interface.hasDimension("S")) operand.most = values.at("S");
  operand.isCount = operand.name() == "valid" && interface.hasDimension("W");
  if (operand.isCount) operand.most = 2 * std::min(values.at("W"), kMaxExtent / 2) + 1;
}

constexpr auto kRules =
    std::to_array<std::pair<std::string_view, InputRule>>({{"gdn_input_proj_record", drawSlotsAndCounts},
                                                           {"gdn_input_proj_snapshot", drawSlotsAndCounts},
                                                           {"mul_mat_id", drawIds},
                                                           {"sparse_moe", drawLayerOfExperts}});

// The kernels that its routes launch themselves, or else the ops that they call.
std::set<std::string> listSteps(const RouteTable& table, bool areCalls) {
  std::set<std::string> names;
  for (const Route& route : llvm::concat<const Route>(table.routes, table.invariantRoutes)) {
    for (const Step& step : route.listSteps()) {
      if ((step.callee != nullptr) == areCalls) names.insert(step.kernel.text);
    }
  }
  return names;
}

}  // namespace

InputRule findInputRule(Sources& sources, const RouteTable& table) {
  for (const auto& [op, rule] : kRules) {
    if (op == table.op.text) return rule;
  }
  const auto builtinFileOf = [&](std::string_view op) { return sources.findBuiltin(concat(op, ".yaml")); };
  if (table.op.location.file.starts_with(kBuiltinPrefix) && !builtinFileOf(table.op.text).empty()) return nullptr;
  const std::set<std::string> kernels = listSteps(table, /*areCalls=*/false);
  const std::set<std::string> callees = listSteps(table, /*areCalls=*/true);
  const auto isLaunched = [&](const std::string& kernel) { return kernels.contains(kernel); };
  // A layer of experts calls mul_mat_id too, and its rule includes that op's.
  for (const auto& [op, rule] : llvm::reverse(kRules)) {
    if (callees.contains(std::string(op))) return rule;
    const std::string file = builtinFileOf(op);
    if (!file.empty() && llvm::any_of(listSteps(readRoutes(sources, file), /*areCalls=*/false), isLaunched))
      return rule;
  }
  return nullptr;
}

}  // namespace tenon::cli
