// Evaluates a rule's arguments for one request.
#include "tools/cli/request/draws.h"

#include "compiler/frontend/op.h"

namespace tenon::cli {
namespace {

std::optional<Draw> drawIn(const OpDeclaration& op, const Parameter& operand, const Values& dimensions) {
  const auto rule = std::ranges::find(op.draws, operand.name, &DrawRule::operand);
  if (rule == op.draws.end()) return std::nullopt;
  const Parameter& declared = *op.signature.findParameter(operand.name);
  const bool isOfOtherType = op.signature.findTypeParameter(declared.type) == nullptr && findElement(operand.type) &&
                             declared.type != operand.type;
  if (declared.shape.size() != operand.shape.size() || isOfOtherType) return std::nullopt;
  Draw draw{rule->kind, {}, rule == std::ranges::find(op.draws, rule->kind, &DrawRule::kind)};
  for (const Expr& argument : rule->arguments) {
    const std::optional<double> value = evaluateReal(argument, [&](const std::string& name) {
      return dimensions.contains(name) ? std::optional(static_cast<double>(dimensions.at(name))) : std::nullopt;
    });
    if (!value) return std::nullopt;
    draw.arguments.push_back(*value);
  }
  return draw;
}

}  // namespace

Draw findDraw(const LoadedOp& loaded, const Parameter& operand, const Values& dimensions) {
  if (const auto& own = loaded.op().table().declaration) return drawIn(*own, operand, dimensions).value_or(Draw{});
  for (const ast::Declaration& declaration : loaded.program().declarations()) {
    const auto* op = std::get_if<ast::Op>(&declaration);
    if (op == nullptr || op->draws.empty()) continue;
    if (std::optional<Draw> draw = drawIn(declarationOf(loaded.program(), *op), operand, dimensions))
      return std::move(*draw);
  }
  return {};
}

}  // namespace tenon::cli
