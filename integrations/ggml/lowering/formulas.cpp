// The nodes that treat each value alike. docs/layers.md has the numbers of functions and operations.
#include <limits>

#include "integrations/ggml/lowering/axes.h"
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

enum Function : uint8_t {
  Identity,
  Abs,
  Sign,
  Negate,
  Step,
  Square,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Sin,
  Cos,
  Tanh,
  Floor,
  Ceil,
  Round,
  Trunc,
  Relu,
  LeakyRelu,
  Elu,
  Xielu,
  Sigmoid,
  HardSigmoid,
  Softplus,
  Silu,
  HardSwish,
  CappedSwish,
  Gelu,
  GeluErf,
  GeluQuick
};
enum Operation : uint8_t { Add, Subtract, Multiply, Divide, MultiplyClamped };

const std::map<std::string_view, Function>& functions() {
  static const std::map<std::string_view, Function> kFunctions{{"ABS", Abs},
                                                               {"CEIL", Ceil},
                                                               {"COS", Cos},
                                                               {"ELU", Elu},
                                                               {"EXP", Exp},
                                                               {"EXPM1", Expm1},
                                                               {"FLOOR", Floor},
                                                               {"GELU", Gelu},
                                                               {"GELU_ERF", GeluErf},
                                                               {"GELU_QUICK", GeluQuick},
                                                               {"HARDSIGMOID", HardSigmoid},
                                                               {"HARDSWISH", HardSwish},
                                                               {"LEAKY_RELU", LeakyRelu},
                                                               {"LOG", Log},
                                                               {"NEG", Negate},
                                                               {"RELU", Relu},
                                                               {"ROUND", Round},
                                                               {"SGN", Sign},
                                                               {"SIGMOID", Sigmoid},
                                                               {"SILU", Silu},
                                                               {"SIN", Sin},
                                                               {"SOFTPLUS", Softplus},
                                                               {"SQR", Square},
                                                               {"SQRT", Sqrt},
                                                               {"STEP", Step},
                                                               {"TANH", Tanh},
                                                               {"TRUNC", Trunc},
                                                               {"XIELU", Xielu}};
  return kFunctions;
}

const std::map<std::string_view, Operation>& operations() {
  static const std::map<std::string_view, Operation> kOperations{
      {"ADD", Add}, {"DIV", Divide}, {"MUL", Multiply}, {"SUB", Subtract}};
  return kOperations;
}

const std::map<std::string_view, Function>& gates() {
  static const std::map<std::string_view, Function> kGates{
      {"GEGLU", Gelu},  {"GEGLU_ERF", GeluErf},        {"GEGLU_QUICK", GeluQuick}, {"REGLU", Relu},
      {"SWIGLU", Silu}, {"SWIGLU_CLAMP", CappedSwish}, {"SWIGLU_OAI", CappedSwish}};
  return kGates;
}

Requests unary(Node node) {
  const Formula formula = formulaOf(node);
  Requests requests;
  for (const Views& views : inPatches({input(node, 0), output(node)}))
    formula.appendCoefficients(
        requests.emplace_back("unary", Views{views[0], Operand::ofInt(formula.function), views[1]}));
  return requests;
}

// A gated unit with one source has the gate in one half of each row.
Requests binary(Node node) {
  if (node.sources[1] != nullptr) return combine(formulaOf(node), input(node, 0), input(node, 1), output(node));
  const int64_t half = node.extents[0];
  const int64_t gate = node.parameters[1] != 0 ? half : 0;
  return combine(formulaOf(node), input(node, 0).slice(3, gate, half), input(node, 0).slice(3, half - gate, half),
                 output(node));
}

Request affine(Node node, float factor, float bias, float least, float most) {
  return {"scale",
          {input(node, 0), Operand::ofFloat(factor), Operand::ofFloat(bias), Operand::ofFloat(least),
           Operand::ofFloat(most), output(node)}};
}

Request scale(Node node) { return affine(node, node.number(0), node.number(1), -kInfinity, kInfinity); }
Request clamp(Node node) { return affine(node, 1, -0.0F, node.number(0), node.number(1)); }

Request addId(Node node) {
  return {"add_rows",
          {input(node, 0).inner(3), input(node, 1).inner(2), input(node, 2).inner(2), output(node).inner(3)}};
}

}  // namespace

void Formula::appendCoefficients(Request& request) const {
  for (const float each : coefficients) request.operands.push_back(Operand::ofFloat(each));
}

bool isUnary(Node node) { return functions().contains(node.op); }
bool isGatedUnit(Node node) { return gates().contains(node.op); }

Formula formulaOf(Node node) {
  if (node.op == "LEAKY_RELU") return {LeakyRelu, Multiply, {node.number(0)}};
  if (node.op == "XIELU") return {Xielu, Multiply, {node.number(1), node.number(2), node.number(3), node.number(4)}};
  if (node.op == "SWIGLU_OAI") return {CappedSwish, MultiplyClamped, {node.number(2), node.number(3), 1}};
  if (node.op == "SWIGLU_CLAMP") return {CappedSwish, MultiplyClamped, {1, node.number(3), 0}};
  if (operations().contains(node.op)) return {Identity, operations().at(node.op)};
  return {(isUnary(node) ? functions() : gates()).at(node.op), Multiply};
}

Requests combine(const Formula& formula, const Operand& a, const Operand& b, const Operand& y) {
  Requests requests;
  for (const Views& views : inPatches({a, b, y}, /*hasColumn=*/true)) {
    formula.appendCoefficients(requests.emplace_back(
        "binary",
        Views{views[0], views[1], Operand::ofInt(formula.operation), views[2], Operand::ofInt(formula.function)}));
  }
  return requests;
}

// Parameter 0 of most functions and of each gated unit is its kind.
Lowerings formulaLowerings() {
  Lowerings all{{"ADD_ID", {{{0, 1, 2}}, addId}},
                {"CLAMP", {{{0}, {0, 1}}, clamp}},
                {"SCALE", {{{0}, {0, 1}}, scale}},
                {"SWIGLU_CLAMP", {{{0, 1}, {0, 1, 3}}, binary}},
                {"SWIGLU_OAI", {{{0, 1}, {0, 1, 2, 3}}, binary}},
                {"XIELU", {{{0}, {0, 1, 2, 3, 4}}, unary}}};
  for (const std::string_view op : {"COS", "LOG", "SIN", "SQR", "SQRT"}) all.try_emplace(op, Understood{{0}}, unary);
  for (const auto& [op, function] : functions()) all.try_emplace(op, Understood{{0}, {0}}, unary);
  for (const auto& [op, operation] : operations()) all.try_emplace(op, Understood{{0, 1}}, binary);
  for (const auto& [op, function] : gates()) all.try_emplace(op, Understood{{0, 1}, {0, 1}}, binary);
  return all;
}

}  // namespace tenon::ggml
