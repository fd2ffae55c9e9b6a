// The ops that take their formula by number, and those that mix a token's streams or slots.
#include "tests/kernels/layer.h"

namespace tenon {
namespace {

constexpr int64_t kFunctions = 30;
constexpr int64_t kOperations = 5;
const std::map<std::string, double> kCoefficients{{"alpha", 0.75}, {"beta", 1.5}, {"gamma", 0.5}, {"delta", -0.125}};

TEST_CASE("each function is right on small, large and infinite values", "[layers]") {
  Layer layer("unary", kCoefficients);
  const std::vector<double> x{-kInfinity, -1e30,      -100, -20, -3, -2.5,      -0.5, -1e-5, -0.0,
                              1e-30,      0.49999997, 1.5,  7,   88, kInfinity, NAN,  0.3};
  for (int64_t function = 0; function < kFunctions; ++function) {
    CAPTURE(function);
    layer.run({{{"S", 1}, {"R", 1}, {"K", std::ssize(x)}, {"function", function}},
               {},
               {{"x", tensorOf("f32", {1, 1, std::ssize(x)}, x)}}});
  }
  for (const int64_t k : {1, 1100}) layer.run({{{"S", 2}, {"R", 9}, {"K", k}, {"function", 27}}, {{"E", "bf16"}}});
}

TEST_CASE("each operation broadcasts its second operand along any axis", "[layers]") {
  Layer layer("binary", kCoefficients);
  for (int64_t i = 0; i < 8; ++i) {
    layer.run({{{"S", 2},
                {"R", 5},
                {"K", 300},
                {"U", i % 2 == 0 ? 2 : 1},
                {"P", i / 2 % 2 == 0 ? 5 : 1},
                {"C", i < 4 ? 300 : 1},
                {"operation", i % kOperations},
                {"function", i == 4 ? 26 : 0}},
               {{"b", i < 6 ? "f32" : "f16"}}});
  }
}

TEST_CASE("slots get their experts' biases, and none for an id that names no expert", "[layers]") {
  const NamedTensors ids{{"ids", tensorOf("i32", {2, 3}, {0, 3, -1, 2, 2, 4})}};
  for (const int64_t k : {5, 1100}) {
    const Values sizes{{"T", 2}, {"U", 3}, {"K", k}, {"E", 4}};
    Layer("add_rows").run({sizes, {}, ids});
    Call gated{sizes, {}, ids};
    gated.values.insert({{"operation", 4}, {"function", 26}});
    Layer("gate_slots", kCoefficients).run(gated);
    Call summed{sizes, {}, ids};
    summed.values["I"] = 3;
    Layer("sum_slots").run(summed);
  }
}

TEST_CASE("a router chooses the largest scores, in each way of scoring and weighting", "[layers]") {
  Layer layer("choose_experts", {{"least", 1e-4}, {"factor", 2.5}}, "weights");
  for (const auto& [experts, chosen] : {std::pair{5, 5}, {128, 8}, {1000, 32}}) {
    for (int64_t i = 0; i < 3; ++i)
      layer.run({{{"T", 5},
                  {"E", experts},
                  {"U", chosen},
                  {"Z", i == 0 ? experts : 0},
                  {"C", i == 2 ? experts : 0},
                  {"scoring", i},
                  {"weighting", (i + 1) % 3}}});
  }
}

TEST_CASE("streams are joined, spread and mixed", "[layers]") {
  for (const int64_t isGated : {0, 1}) {
    Layer("join_streams", {{"factor", 0.25}})
        .run({{{"T", 3}, {"N", 4}, {"K", 300}, {"C", isGated == 1 ? 300 : 1}, {"is_gated", isGated}}});
    Layer("spread_streams").run({{{"T", 3}, {"N", 4}, {"K", 300}, {"M", 4 * isGated}}});
  }
  const std::vector<double> y = Layer("sinkhorn", {{"epsilon", 1e-6}}).run({{{"T", 11}, {"rounds", 20}}});
  CHECK(y[0] + y[4] + y[8] + y[12] == Approx(1).epsilon(1e-4));
}

}  // namespace
}  // namespace tenon
