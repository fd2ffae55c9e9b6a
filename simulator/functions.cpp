// A function of floats is computed as a double and rounded once. Its fast form gives the same here.
#include "simulator/functions.h"

#include <array>
#include <bit>
#include <cmath>

#include "simulator/floats.h"

namespace tenon::simulator {
namespace {

struct Function {
  std::string_view op;
  double (*ofFloats)(double a, double b) = nullptr;
  uint64_t (*ofBits)(uint64_t a, uint64_t b) = nullptr;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"math.ceil", [](double x, double) { return std::ceil(x); }},
    {"math.cos", [](double x, double) { return std::cos(x); }},
    {"math.ctpop", nullptr, [](uint64_t a, uint64_t) -> uint64_t { return std::popcount(static_cast<uint32_t>(a)); }},
    {"math.erf", [](double x, double) { return std::erf(x); }},
    {"math.exp", [](double x, double) { return std::exp(x); }},
    {"math.exp2", [](double x, double) { return std::exp2(x); }},
    {"math.floor", [](double x, double) { return std::floor(x); }},
    {"math.log", [](double x, double) { return std::log(x); }},
    {"math.log1p", [](double x, double) { return std::log1p(x); }},
    {"math.log2", [](double x, double) { return std::log2(x); }},
    {"math.powf", [](double x, double y) { return std::pow(x, y); }},
    {"math.roundeven", [](double x, double) { return std::nearbyint(x); }},
    {"math.rsqrt", [](double x, double) { return 1 / std::sqrt(x); }},
    {"math.sin", [](double x, double) { return std::sin(x); }},
    {"math.sqrt", [](double x, double) { return std::sqrt(x); }},
    {"math.tanh", [](double x, double) { return std::tanh(x); }},
});

}  // namespace

std::optional<int32_t> findFunction(std::string_view op) {
  const auto* found = std::ranges::find(kFunctions, op, &Function::op);
  return found == kFunctions.end() ? std::nullopt : std::optional(static_cast<int32_t>(found - kFunctions.begin()));
}

uint64_t callFunction(const Instruction& instruction, int64_t a, int64_t b) {
  const Function& function = kFunctions[instruction.detail];
  if (function.ofBits != nullptr) return function.ofBits(a, b);
  const Scalar format = instruction.from;
  return encodeFloat(instruction.to, function.ofFloats(decodeFloat(format, a), decodeFloat(format, b)));
}

}  // namespace tenon::simulator
