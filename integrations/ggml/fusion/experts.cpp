// What surrounds the products of a mixture of experts.
#include <limits>

#include "integrations/ggml/fusion/patterns.h"

namespace tenon::ggml {
namespace {

// As `choose_experts` numbers them.
constexpr int64_t kBySoftMax = 1;
constexpr int64_t kBySigmoid = 2;
constexpr int64_t kByTheirSum = 2;

bool isPlainSoftMax(Node node) {
  return node.sources[1] == nullptr && node.sources[2] == nullptr && node.number(0) == 1 && node.parameters[1] == 0;
}

// Whether the view has the first columns of the order, and nothing else looks at that.
bool isHeadOf(Node view, Node order) {
  return view.op == "VIEW" && view.sources[0] == &order && view.offset == 0 && view.strides == order.strides &&
         order.uses == 1 && !order.isOutput && view.extents == Tensor::Axes{view.extents[0], order.extents[1], 1, 1};
}

// Whether the view has that slot of each token.
bool isSlotOf(const Tensor* view, Node slots, int64_t slot) {
  return view->base == &slots && view->offset == slot * slots.strides[1] &&
         view->extents == Tensor::Axes{slots.extents[0], slots.extents[2], 1, 1} &&
         view->strides[0] == slots.strides[0] && view->strides[1] == slots.strides[2];
}

}  // namespace

Match router(Run& run) {
  // Each step so far is a matrix of the logits' shape.
  const Tensor* logits = run.rest().front()->sources[0];
  const Tensor* last = logits;
  const auto step = [&](std::string_view op, const std::function<bool(Node)>& test) {
    const Tensor* node = run.take(op, [&](Node each) { return each.sources[0] == last && test(each); });
    if (node != nullptr) last = node;
    return node;
  };
  const auto addsRow = [](Node node) { return isVector(node.sources[1], node.extents[0]); };
  const auto rowOf = [](const Tensor* added) { return added != nullptr ? input(*added, 1, Role::Stable) : noFloats(); };
  const Tensor* biased = step("ADD", addsRow);
  const int64_t scoring = step("SOFT_MAX", isPlainSoftMax) != nullptr ? kBySoftMax
                          : step("SIGMOID", isUnary) != nullptr       ? kBySigmoid
                                                                      : 0;
  const Tensor* scores = last;
  const Tensor* preferred = step("ADD", addsRow);
  const Tensor* order = step("ARGSORT", [](Node node) { return node.parameters[0] == 1; });
  const Tensor* chosen = order != nullptr ? run.take("GET_ROWS", *scores) : nullptr;
  if (chosen == nullptr || chosen->sources[0]->extents != Tensor::Axes{1, order->extents[0], order->extents[1], 1} ||
      !isHeadOf(*chosen->sources[1], *order))
    return std::nullopt;

  const Operand ids = output(*order).inner(2).slice(1, 0, chosen->extents[1]);
  const auto isOfChosen = [&](Node node) {
    return isAllOf(node.sources[0], *chosen) && node.sources[0]->extents[0] == ids.shape[1];
  };
  int64_t weighting = 0;
  float least = -std::numeric_limits<float>::infinity();
  const Tensor* weights = run.take("SOFT_MAX", [&](Node node) { return isOfChosen(node) && isPlainSoftMax(node); });
  last = weights == nullptr ? run.take("SUM_ROWS", isOfChosen) : nullptr;
  if (weights != nullptr) {
    weighting = kBySoftMax;
  } else if (last != nullptr) {
    if (step("CLAMP", [&](Node node) { return node.number(1) == -least; }) != nullptr) least = last->number(0);
    weights = run.take("DIV", [&](Node node) { return isOfChosen(node) && node.sources[1] == last; });
    weighting = kByTheirSum;
  } else {
    weights = chosen;
  }
  if (weights == nullptr) return std::nullopt;
  const Tensor* scaled =
      run.take("SCALE", [&](Node node) { return isAllOf(node.sources[0], *weights) && node.number(1) == 0; });
  return Request{
      "choose_experts",
      {Operand(*logits).inner(2), rowOf(biased), rowOf(preferred), Operand::ofInt(scoring), Operand::ofInt(weighting),
       Operand::ofFloat(least), Operand::ofFloat(scaled != nullptr ? scaled->number(0) : 1), ids,
       output(scaled != nullptr ? *scaled : *weights).denseAs(ids.shape)}};
}

Match biasedGates(Run& run) {
  const Tensor* first = run.take("ADD_ID");
  const Tensor* second = first != nullptr ? run.take("ADD_ID") : nullptr;
  const Tensor* result =
      second != nullptr && !run.rest().empty() ? run.take(run.rest().front()->op, isGatedUnit) : nullptr;
  if (result == nullptr || first->sources[2] != second->sources[2]) return std::nullopt;
  if (result->sources[0] == second) std::swap(first, second);
  if (result->sources[0] != first || result->sources[1] != second) return std::nullopt;
  const Formula formula = formulaOf(*result);
  Request request{"gate_slots",
                  {input(*first, 0).inner(3), input(*second, 0).inner(3), input(*first, 1).inner(2),
                   input(*second, 1).inner(2), input(*first, 2).inner(2), Operand::ofInt(formula.operation),
                   output(*result).inner(3), Operand::ofInt(formula.function)}};
  formula.appendCoefficients(request);
  return request;
}

// ggml weights the slots, and then adds them one by one.
Match slotSum(Run& run) {
  const Tensor* biased = run.take("ADD_ID");
  const Tensor* slots = run.take("MUL", [&](Node node) { return biased == nullptr || node.sources[0] == biased; });
  if (slots == nullptr || slots->extents[1] < 2 || slots->sources[1]->extents[0] != 1) return std::nullopt;
  const Tensor* total = nullptr;
  for (int64_t slot = 1; slot < slots->extents[1]; ++slot) {
    total = run.take("ADD", [&](Node node) {
      return (total != nullptr ? node.sources[0] == total : isSlotOf(node.sources[0], *slots, 0)) &&
             isSlotOf(node.sources[1], *slots, slot);
    });
    if (total == nullptr) return std::nullopt;
  }
  const Operand x = input(biased != nullptr ? *biased : *slots, 0).inner(3);
  return Request{
      "sum_slots",
      {x, input(*slots, 1).inner(3).withoutAxis(2),
       biased != nullptr ? input(*biased, 1).inner(2) : Operand("f32", {0, x.shape[2]}),
       biased != nullptr ? input(*biased, 2).inner(2) : Operand("i32", {x.shape[0], 0}), output(*total).inner(2)}};
}

}  // namespace tenon::ggml
