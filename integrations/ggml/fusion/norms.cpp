// Norms, with their weights and with what is added before them or multiplied after them.
#include "integrations/ggml/fusion/patterns.h"

namespace tenon::ggml {
namespace {

Operand epsilonOf(Node norm) { return Operand::ofFloat(norm.number(0)); }

// Takes an ADD or a MUL of `earlier` and one row, which it gives.
const Tensor* takeWithRow(Run& run, std::string_view op, const Tensor*& earlier) {
  const Tensor* row = nullptr;
  const Tensor* result =
      run.take(op, [&](Node node) { return isVector(row = otherThan(*earlier, node), earlier->extents[0]); });
  if (result != nullptr) earlier = result;
  return result != nullptr ? row : nullptr;
}

Match normOfTotal(Run& run, Node a, Node b, Node total, const WeightedNorm* inner) {
  const std::optional<WeightedNorm> outer = takeWeightedNorm(run);
  if (!outer || outer->norm.sources[0] != &total ||
      (inner != nullptr && inner->norm.parameters != outer->norm.parameters))
    return std::nullopt;
  return Request{"add_rms_norm",
                 {a, b, outer->weights, epsilonOf(outer->norm), output(total), output(outer->result),
                  inner != nullptr ? inner->weights : noFloats()}};
}

}  // namespace

std::optional<WeightedNorm> takeWeightedNorm(Run& run) {
  const Tensor* norm = run.take("RMS_NORM");
  const Tensor* result = norm;
  const Tensor* weights = norm != nullptr ? takeWithRow(run, "MUL", result) : nullptr;
  if (weights == nullptr) return std::nullopt;
  return WeightedNorm{*norm, *result, {*weights, Role::Stable}};
}

Match weightedNorm(Run& run) {
  const std::optional<WeightedNorm> both = takeWeightedNorm(run);
  if (!both) return std::nullopt;
  return Request{"rms_norm", {input(both->norm, 0), both->weights, epsilonOf(both->norm), output(both->result)}};
}

Match scaledNorm(Run& run) {
  const Tensor* norm = run.take("RMS_NORM");
  const Tensor* scaled = norm != nullptr ? run.take("SCALE", *norm) : nullptr;
  if (scaled == nullptr || scaled->number(1) != 0) return std::nullopt;
  return Request{"rms_norm",
                 {input(*norm, 0), noFloats(), epsilonOf(*norm), output(*scaled), Operand::ofFloat(scaled->number(0))}};
}

Match residualNorm(Run& run) {
  const Tensor* total = run.take("ADD");
  return total != nullptr ? normOfTotal(run, *total->sources[0], *total->sources[1], *total, nullptr) : std::nullopt;
}

// Gemma has a norm after each block, too.
Match twoNorms(Run& run) {
  const std::optional<WeightedNorm> inner = takeWeightedNorm(run);
  const Tensor* total = inner ? run.take("ADD") : nullptr;
  const Tensor* residual = inner && total != nullptr ? otherThan(inner->result, *total) : nullptr;
  return inner && residual != nullptr ? normOfTotal(run, *inner->norm.sources[0], *residual, *total, &*inner)
                                      : std::nullopt;
}

Match gatedNorm(Run& run) {
  const std::optional<WeightedNorm> both = takeWeightedNorm(run);
  const Tensor* gate = both ? run.take("SILU") : nullptr;
  const Tensor* result = gate != nullptr ? run.take("MUL") : nullptr;
  if (!both || result == nullptr || otherThan(both->result, *result) != gate) return std::nullopt;
  return Request{"gated_rms_norm",
                 {input(both->norm, 0), input(*gate, 0), both->weights, epsilonOf(both->norm), output(*result)}};
}

Match centredNorm(Run& run) {
  const Tensor* norm = run.take("NORM");
  if (norm == nullptr) return std::nullopt;
  const Tensor* result = norm;
  const Tensor* weights = takeWithRow(run, "MUL", result);
  const Tensor* biases = takeWithRow(run, "ADD", result);
  if (result == norm) return std::nullopt;
  return Request{"norm",
                 {input(*norm, 0), weights != nullptr ? *weights : noFloats(), biases != nullptr ? *biases : noFloats(),
                  epsilonOf(*norm), output(*result)}};
}

}  // namespace tenon::ggml
