// A mixture of experts: all of it, or else what surrounds its products.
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

// Whether that request of `choose_experts` weights its choices by the softmax of their own logits, and does no more.
bool isSoftMaxOfChosen(const std::vector<Operand>& choice) {
  const auto numberAt = [&](size_t i) { return std::bit_cast<float>(static_cast<uint32_t>(choice[i].scalar)); };
  const std::pair method(choice[3].scalar, choice[4].scalar);
  // The chosen probabilities add up to at least their share of the experts, so a lower limit below that does nothing.
  const float leastSum = static_cast<float>(choice[7].shape[1]) / static_cast<float>(choice[0].shape[1]);
  return choice[1].tensor == nullptr && choice[2].tensor == nullptr && numberAt(6) == 1 &&
         (method == std::pair(int64_t{0}, kBySoftMax) ||
          (method == std::pair(kBySoftMax, kByTheirSum) && numberAt(5) <= leastSum / 2));
}

}  // namespace

// A shared expert stays apart, since each family adds it in its own way.
Match wholeExperts(Run& run) {
  const Tensor* logits = run.take("MUL_MAT", [](Node node) { return node.parameters[kProductHint] == 0; });
  const Match choice = logits != nullptr && !run.rest().empty() ? router(run) : std::nullopt;
  if (!choice || choice->operands[0].tensor != logits || !isSoftMaxOfChosen(choice->operands)) return std::nullopt;
  const Operand& ids = choice->operands[7];
  Node x = *logits->sources[1];
  const auto takeProduct = [&](Node of, int64_t rows) {
    return run.take("MUL_MAT_ID", [&](Node node) {
      return mayRoundToF16(node) && isAllOf(node.sources[1], of) && node.sources[1]->extents[1] == rows &&
             isHeadOf(*node.sources[2], *ids.tensor) && node.sources[2]->extents[0] == ids.shape[1];
    });
  };
  const Tensor* gate = takeProduct(x, 1);
  const Tensor* up = takeProduct(x, 1);
  const Tensor* inner = run.take("SWIGLU", [](Node node) { return node.parameters[1] == 0; });
  if (gate == nullptr || up == nullptr || inner == nullptr) return std::nullopt;
  if (inner->sources[0] == up) std::swap(gate, up);
  const Tensor* down = takeProduct(*inner, ids.shape[1]);
  const Match sum = down != nullptr ? slotSum(run) : std::nullopt;
  if (!sum || inner->sources[0] != gate || inner->sources[1] != up || sum->operands[0].tensor != down ||
      !isAllOf(sum->operands[1].tensor, *choice->operands[8].tensor) || sum->operands[1].shape != ids.shape ||
      sum->operands[2].tensor != nullptr)
    return std::nullopt;

  const int64_t width = x.extents[0];
  const Operand routerWeights = input(*logits, 0, Role::Stable).inner(2);
  const auto expertsOf = [](const Tensor* product) { return input(*product, 0, Role::Stable); };
  const Operand noRows("f16_packed", {0, width});
  return Request{"sparse_moe",
                 {routerWeights,
                  expertsOf(gate),
                  expertsOf(up),
                  expertsOf(down),
                  {routerWeights.format, {0, width}},
                  noRows,
                  noRows,
                  {noRows.format, {width, 0}},
                  Operand(x).inner(2),
                  ids,
                  sum->operands[4],
                  /*adds=*/Operand::ofInt(0)}};
}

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
