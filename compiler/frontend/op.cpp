// Checks each clause against the op's signature.
#include "compiler/frontend/op.h"

#include <algorithm>
#include <cmath>

#include "compiler/frontend/entry.h"

namespace tenon {
namespace {

struct DrawForm {
  std::string_view signature;
  DrawRule::Kind kind;
};

constexpr auto kDrawForms = std::to_array<DrawForm>({
    {"normal(deviation)", DrawRule::Kind::Normal},
    {"uniform(least, most)", DrawRule::Kind::Uniform},
    {"choices(count)", DrawRule::Kind::Choices},
    {"counts(most)", DrawRule::Kind::Counts},
    {"offsets(total)", DrawRule::Kind::Offsets},
    {"mask(closed_share)", DrawRule::Kind::Mask},
});

class Reader {
 public:
  Reader(const Program& program, const ast::Op& op) : op_(op), result_{signatureOf(program, op.function)} {
    for (const Expr& predicate : op.function.contract) {
      const std::string_view clause = clauseOf(program, predicate);
      if (clause == "fits_shared") fail(Rule::Type, predicate.location, "an op has no shared memory; its kernels do");
      if (clause.empty()) result_.contract.push_back(predicate);
    }
    result_.hasReference = op.hasBody;
    if (op.hasBody && !op.accuracy)
      fail(Rule::Type, op.location,
           "an op with a reference needs its accuracy, such as 'accuracy 1e-5' or 'accuracy exact'");
  }

  OpDeclaration read() && {
    readFallbacks();
    if (op_.tokens) result_.tokens = dimension(*op_.tokens);
    for (const Expr& each : op_.separable) result_.separable.push_back(separable(each));
    for (const Expr& each : op_.weights) result_.weights.push_back(weights(each));
    for (const auto& [operand, call] : op_.draws) result_.draws.push_back(draw(operand, call));
    return std::move(result_);
  }

 private:
  const Signature& signature() const { return result_.signature; }

  std::string dimension(const Expr& name) const {
    if (!name.isName() || !signature().hasDimension(name.text))
      fail(Rule::Type, name.location, "'", print(name), "' is no dimension of ", op_.name);
    return name.text;
  }

  std::string separable(const Expr& written) const {
    std::string name = dimension(written);
    for (const Parameter& parameter : signature().parameters) {
      for (const Expr& extent : parameter.shape) {
        if (!extent.isName() && mentions(extent, name))
          fail(Rule::Type, written.location, "'", name, "' is not separable: '", parameter.name, "' has an extent of ",
               print(extent));
      }
    }
    return name;
  }

  const Parameter& view(const Expr& name) const {
    const Parameter* parameter = name.isName() ? signature().findParameter(name.text) : nullptr;
    if (parameter == nullptr || parameter->shape.empty())
      fail(Rule::Type, name.location, "'", print(name), "' is no view of ", op_.name);
    return *parameter;
  }

  Weights weights(const Expr& written) const {
    const bool isStack = written.kind == Expr::Kind::Index && written.operands.size() == 2;
    const Parameter& operand = view(isStack ? written.operands[0] : written);
    if (operand.access != Access::In)
      fail(Rule::Type, written.location, "weights are read-only, and '", operand.name, "' is not");
    if (!isStack) return {operand.name};
    const Parameter& ids = view(written.operands[1]);
    if (operand.shape.size() != 3)
      fail(Rule::Type, written.location, "ids choose among the matrices of a view with three axes");
    if (ids.access != Access::In && !op_.choice)
      fail(Rule::Type, written.location, "'", ids.name, "' is an output, so the op needs a 'choose' that computes it");
    return {operand.name, ids.name};
  }

  DrawRule draw(const Expr& operand, const Expr& call) const {
    if (view(operand).access == Access::Out) fail(Rule::Type, operand.location, "'", operand.text, "' is no input");
    if (std::ranges::count(result_.draws, operand.text, &DrawRule::operand) > 0)
      fail(Rule::Type, operand.location, "'", operand.text, "' is drawn twice");
    const auto* form = std::ranges::find_if(kDrawForms, [&](const DrawForm& each) {
      return each.signature.substr(0, each.signature.find('(')) == call.callee() &&
             std::ranges::count(each.signature, ',') + 2 == std::ssize(call.operands);
    });
    if (form == kDrawForms.end())
      fail(Rule::Type, call.location, "a draw is one of ", join(kDrawForms, ", ", &DrawForm::signature));
    DrawRule rule{operand.text, form->kind, {call.operands.begin() + 1, call.operands.end()}};
    const auto find = [&](const std::string& name) {
      return signature().hasDimension(name) ? std::optional(1.0) : std::nullopt;
    };
    for (const Expr& argument : rule.arguments) {
      if (!evaluateReal(argument, find)) fail(Rule::Type, argument.location, "a draw reads only the op's dimensions");
    }
    return rule;
  }

  static double defaultOf(const Parameter& parameter, const Expr& written) {
    const std::optional<double> value = evaluateReal(written, [](const std::string&) { return std::nullopt; });
    if (!value || !parameter.shape.empty())
      fail(Rule::Type, written.location, "a default is a number, for a scalar; a view can be 'optional'");
    const std::optional<Element> element = findElement(parameter.type);
    const double most = parameter.type == "bool" ? 1 : 0x1p53;
    const bool isWhole = *value == std::trunc(*value) && std::abs(*value) <= most;
    const bool fits = element ? holds(*element, *value) : isWhole;
    if (element == Element::I64 || parameter.type == "int") {
      if (std::abs(*value) >= 0x1p53) fail(Rule::Type, written.location, "a default is less than 2^53");
    }
    if (!fits && (element || parameter.type == "int" || parameter.type == "bool"))
      fail(Rule::Type, written.location, print(written), " is no ", parameter.type);
    return *value;
  }

  // Left out, it has no rows, so its first axis must be free to be 0, and the others must be known.
  void checkOptional(const Parameter& parameter, int index) const {
    const auto isDeclared = [&](const Expr& extent, bool isHere) {
      return std::ranges::any_of(signature().dimensions, [&](const Dimension& each) {
        return extent.isName() && each.name == extent.text && (each.parameter == index) == isHere;
      });
    };
    if (parameter.access != Access::In || parameter.shape.empty() || !isDeclared(parameter.shape.front(), true) ||
        !std::ranges::all_of(std::span(parameter.shape).subspan(1),
                             [&](const Expr& each) { return isDeclared(each, false); })) {
      fail(Rule::Type, parameter.location,
           "an optional operand is a read-only view whose first axis is a new dimension, and whose others are known "
           "ones");
    }
  }

  void readFallbacks() {
    const Parameter* first = nullptr;
    for (int index = 0; const ast::Field& field : op_.function.parameters) {
      Parameter& parameter = result_.signature.parameters[index];
      if (field.isOptional) checkOptional(parameter, index);
      if (field.isOptional) parameter.fallback = 0;
      if (field.fallback) parameter.fallback = defaultOf(parameter, *field.fallback);
      if (first != nullptr && !parameter.fallback)
        fail(Rule::Type, field.location, "'", first->name, "' may be left out, so it must come after '", field.name,
             "'");
      if (first == nullptr && parameter.fallback) first = &parameter;
      ++index;
    }
  }

  const ast::Op& op_;
  OpDeclaration result_;
};

}  // namespace

OpDeclaration declarationOf(const Program& program, const ast::Op& op) { return Reader(program, op).read(); }

}  // namespace tenon
