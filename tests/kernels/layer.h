// Runs a built-in op and holds it to its reference.
#pragma once

#include <cmath>

#include "tests/kernels/support.h"

namespace tenon {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline HostTensor tensorOf(const std::string& type, const Shape& shape, const std::vector<double>& values) {
  return encodeTensor(*findFormat(type), shape, values);
}

class Layer {
 public:
  explicit Layer(const std::string& op, std::map<std::string, double> floats = {}, std::string output = "y")
      : reference_(builtinReference(op)), rig_(builtinOp(op)), floats_(std::move(floats)), output_(std::move(output)) {}

  // The instance that the latest call took.
  const Instance& instance() const { return instance_; }

  // Gives the output, once the reference has passed it, and has failed it with one value changed.
  std::vector<double> run(Call call) {
    NamedTensors tensors;
    for (const Parameter& parameter : reference_.declaration().signature.parameters) {
      if (!parameter.fallback) continue;
      for (const Expr& extent : parameter.shape) call.values.try_emplace(extent.text, 0);
      if (parameter.shape.empty() && parameter.type == "f32") floats_.try_emplace(parameter.name, *parameter.fallback);
    }
    for (const auto& [name, value] : call.values) tensors[name] = tensorOf("f32", {}, {static_cast<double>(value)});
    for (const auto& [name, value] : floats_) {
      tensors[name] = tensorOf("f32", {}, {value});
      call.values[name] = std::bit_cast<uint32_t>(static_cast<float>(value));
    }
    const Outcome outcome = rig_.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    instance_ = outcome.instance;
    for (const auto& [name, tensor] : outcome.inputs) tensors[name] = tensors[nameBefore(name)] = tensor;
    for (const auto& [name, tensor] : outcome.outputs) tensors[name] = tensor;
    const Comparison comparison = reference_.check(tensors);
    INFO(outcome.instance.spelling() << ": " << comparison.message);
    CHECK(comparison.passed);

    const HostTensor& y = outcome.outputs.at(output_);
    std::vector<double> values = decodeTensor(y);
    std::vector<double> wrong = values;
    wrong.back() = std::isfinite(wrong.back()) ? 2 * std::abs(wrong.back()) + 1 : 0;
    tensors[output_] = encodeTensor(*y.format, y.shape, wrong);
    CHECK_FALSE(reference_.check(tensors).passed);
    return values;
  }

 private:
  const Reference& reference_;
  Rig rig_;
  std::map<std::string, double> floats_;
  std::string output_;
  Instance instance_;
};

}  // namespace tenon
