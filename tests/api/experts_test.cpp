// The ops on experts through the API. On a GPU each launch is captured once, and replayed with other inputs.
#include "tools/data/experts.h"

#include <set>

#include "tests/api/support.h"
#include "tests/reference/products.h"

namespace tenon {
namespace {

struct Experts {
  HostTensor router;
  HostTensor gate;
  HostTensor up;
  HostTensor down;

  void name(const std::string& prefix, NamedTensors& operands) const {
    operands.insert(
        {{prefix + "router", router}, {prefix + "gate", gate}, {prefix + "up", up}, {prefix + "down", down}});
  }
};

void requirePassed(const Comparison& comparison) {
  INFO(comparison.message);
  REQUIRE(comparison.passed);
}

TEST_CASE("a frozen plan of mul_mat_id replays with changed ids, and takes x with two axes", "[experts]") {
  const std::string format = GENERATE("q8_0", "q4_K_packed");
  constexpr int64_t kE = 6;
  constexpr int64_t kN = 24;
  constexpr int64_t kK = 256;
  constexpr int64_t kU = 2;
  constexpr int64_t kMost = 11;
  Context context(testedOptions());
  const HostTensor weights = randomOf(format, {kE, kN, kK}, 1);
  const Operand w = placeWeights(context, format, weights);
  const Plan plan = context.plan(
      "mul_mat_id",
      {w.all(), unplaced("f32", {kMost, kK}), unplaced("i32", {kMost, kU}), unplaced("f32", {kMost, kU, kN})}, "T");
  Memory workspace(plan.workspaceBytes());
  context.freeze();
  for (const int64_t tokens : {int64_t{1}, int64_t{3}, kMost}) {
    HostTensor input = randomOf("f32", {tokens, kK}, 2);
    const Operand x(context, input);
    Operand ids(context, "i32", {tokens, kU});
    Operand y(context, "f32", {tokens, kU, kN});
    Replay replay([&](void* stream) {
      plan.launch({w.all(), x.all(), ids.all(), y.all()}, launchOptions(workspace, stream, TENON_LAUNCH_DEPENDENT));
    });
    input.shape = {tokens, 1, kK};
    // The ids name any expert, all one, and some that do not exist.
    for (const int64_t named : {kE, int64_t{1}, 2 * kE}) {
      CAPTURE(format, tokens, named);
      const HostTensor chosen = chooseExperts({tokens, kU}, named, named);
      ids.write(chosen.bytes);
      y.poison();
      workspace.poison();
      replay.run();
      requirePassed(checkMulMatId(weights, input, chosen, y.fetch()));
    }
  }
}

TEST_CASE("a frozen plan of sparse_moe replays with other tokens, which choose other experts", "[experts]") {
  constexpr int64_t kE = 8;
  constexpr int64_t kH = 64;
  constexpr int64_t kI = 32;
  constexpr int64_t kU = 2;
  constexpr int64_t kMost = 11;
  Context context(testedOptions());
  auto weights = [seed = uint64_t{0}](const char* format, const Shape& shape) mutable {
    return randomTensor(*findFormat(format), shape, ++seed, 0.125);
  };
  const Experts routed{weights("bf16", {kE, kH}), weights("q4_0", {kE, kI, kH}), weights("q4_0", {kE, kI, kH}),
                       weights("q5_0", {kE, kH, kI})};
  const Experts shared{weights("bf16", {1, kH}), weights("q8_0", {kI, kH}), weights("q8_0", {kI, kH}),
                       weights("q8_0", {kH, kI})};
  std::vector<Operand> placed;
  for (const Experts* experts : {&routed, &shared}) {
    placed.emplace_back(context, experts->router);
    for (const HostTensor* matrix : {&experts->gate, &experts->up, &experts->down})
      placed.push_back(placeWeights(context, std::string(matrix->format->name) + "_packed", *matrix));
  }
  std::vector<View> views(placed.size() + 3);
  std::ranges::transform(placed, views.begin(), &Operand::all);
  views[4].shape = {kH};  // the shared expert's row of the router
  const auto request = [&](const std::array<View, 3>& last) {
    std::ranges::copy(last, views.end() - 3);
    return std::vector<tenon_tensor>(views.begin(), views.end());
  };
  const Plan plan = context.plan(
      "sparse_moe", request({unplaced("f32", {kMost, kH}), unplaced("i32", {kMost, kU}), unplaced("f32", {kMost, kH})}),
      "T");
  Memory workspace(plan.workspaceBytes());
  context.freeze();
  for (const int64_t tokens : {int64_t{1}, int64_t{3}, kMost}) {
    Operand x(context, "f32", {tokens, kH});
    Operand ids(context, "i32", {tokens, kU});
    Operand y(context, "f32", {tokens, kH});
    Replay replay([&](void* stream) {
      plan.launch(request({x.all(), ids.all(), y.all()}), launchOptions(workspace, stream, TENON_LAUNCH_DEPENDENT));
    });
    std::set<std::vector<double>> choices;
    for (uint64_t seed = 10; seed < 13; ++seed) {
      CAPTURE(tokens, seed);
      const HostTensor input = randomOf("f32", {tokens, kH}, seed);
      const HostTensor residual = randomOf("f32", {tokens, kH}, seed + 10);
      x.write(input.bytes);
      y.write(residual.bytes);
      ids.poison();
      workspace.poison();
      replay.run();
      NamedTensors operands{{"x", input}, {"ids", ids.fetch()}, {nameBefore("y"), residual}, {"y", y.fetch()}};
      operands["adds"] = encodeTensor(*findFormat("f32"), {}, std::vector<double>{1});
      routed.name("", operands);
      shared.name("shared_", operands);
      requirePassed(builtinReference("sparse_moe").check(operands));
      choices.insert(decodeTensor(ids.fetch()));
    }
    CHECK(choices.size() > 1);
  }
}

}  // namespace
}  // namespace tenon
