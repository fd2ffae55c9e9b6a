// Requests of the kinds that break kernel libraries, through mul_mat's routes. The rig puts NaN around every operand
// and between its rows, and fails on a write outside a view.
#include <cmath>
#include <set>

#include "tests/kernels/support.h"

namespace tenon {
namespace {

// Each test that uses it runs on stored weights, and again on packed ones.
std::string anyLayout() { return GENERATE("", "_packed"); }

// The simulator takes fewer rows.
int64_t rows(int64_t many, int64_t few) { return testedGpu() != nullptr ? many : few; }

TEST_CASE("short bf16 rows of whole packets run on a fast kernel") {
  Rig rig(mulMatRoutes());
  for (const auto& [n, k] : {std::pair{2944, 92}, {3712, 232}, {512, 260}}) {
    for (const int t : {1, 8, 512}) {
      CAPTURE(n, k, t);
      const Choice choice = rig.dispatcher({{"w", "bf16"}}).route(rig.sketch(product("bf16", n, k, t)));
      REQUIRE(choice);
      CHECK(choice.candidate->instance.kernel != "mul_mat_general");
      // The simulator takes fewer rows where there are many tokens.
      CHECK_THAT(mulMatProblem(rig.run(product("bf16", t < 512 ? n : rows(n, 9), k, t))), isEmpty());
    }
  }
  const Call slice = product("bf16", rows(2944, 9), 92, 512);
  CHECK_THAT(mulMatProblem(rig.run(placed(slice, {{"x", {124}}}))), isEmpty());
}

TEST_CASE("K = 90 is refused by the packet kernel and runs on the general one") {
  Rig rig(mulMatRoutes());
  const Call call = product("bf16", 2944, 90, 8);
  const Outcome outcome = rig.run(call);
  CHECK_THAT(mulMatProblem(outcome), isEmpty());
  CHECK(outcome.instance.kernel == "mul_mat_general");
  const Outcome forced = Rig(mulMatKernels("mul_mat_vec")).run(call);
  CHECK_THAT(forced.problem(), Catch::Contains("multiple_of(K, 4) fails for K = 90"));
}

TEST_CASE("odd sizes, strides and offsets are routed and right") {
  Rig rig(mulMatRoutes());
  std::vector<Call> calls{product("q4_0", 35, 4544, 3),
                          product("q4_0", 35, 10944, 3),
                          product("q8_0", 35, 32, 3),
                          product("q4_0", 35, 96, 17),
                          product("q4_0", 5, 10944, 64, "f16"),
                          product("f32", 7, 1, 2),
                          placed(product("f16", 35, 1953, 3), {{"w", {3960}}}),
                          placed(product("q4_0", 35, 256, 3), {{"w", {288}}}),
                          placed(product("q8_0", 35, 256, 3), {{"w", {320, 32}}})};
  for (const std::string type : {"f32", "f16", "bf16"}) {
    for (const std::string operand : {"w", "x", "y"})
      calls.push_back(placed(product(type, 35, 256, 3, type, type), {{operand, {.offset = 1}}}));
  }
  for (const Call& call : calls) {
    CAPTURE(call.values.at("K"), call.types.at("w"));
    CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
}

TEST_CASE("an empty product launches nothing, and K = 0 writes zeros") {
  Rig rig(mulMatRoutes());
  for (const std::string w : {"f32", "bf16", "q4_0", "q5_g64", "bf16_packed", "q4_K_packed"}) {
    CAPTURE(w);
    for (const Call& call : {product(w, 0, 256, 4), product(w, 16, 256, 0), product(w, 0, 0, 0)}) {
      const Outcome outcome = rig.run(call);
      CHECK_THAT(outcome.problem(), isEmpty());
      CHECK_FALSE(outcome.isLaunched);
    }
    const Outcome outcome = rig.run(product(w, 19, 0, 3));
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK(decodeTensor(outcome.outputs.at("y")) == std::vector(19 * 3, 0.0));
  }
}

TEST_CASE("all token counts share a handful of kernels, stored or packed") {
  const std::string layout = anyLayout();
  Rig rig(mulMatRoutes());
  std::set<std::string> kernels;
  std::set<const Candidate*> candidates;
  for (int t = 1; t <= 512; ++t) {
    CAPTURE(layout, t);
    const Call call = product("q4_0" + layout, 2, 64, t, "f16");
    const Choice choice = rig.dispatcher(call.types).route(rig.sketch(call));
    REQUIRE(choice);
    for (const Instance& step : choice.candidate->steps) kernels.insert(step.spelling());
    // Tiles of packed weights are too large to simulate at each count.
    if (candidates.insert(choice.candidate).second || layout.empty() || t % rows(1, 101) == 0)
      REQUIRE_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
  CHECK(rig.compilations() <= std::ssize(kernels));
  CHECK(candidates.size() <= (layout.empty() ? 6 : 12));
}

TEST_CASE("ragged rows and lengths are right, stored or packed") {
  const std::string layout = anyLayout();
  Rig rig(mulMatRoutes());
  for (const Call& call :
       {product("bf16" + layout, rows(2944, 19), 92, 1), product("bf16" + layout, rows(3712, 19), 232, 8),
        product("bf16" + layout, rows(512, 3), 260, 512), product("bf16" + layout, rows(2944, 19), 90, 8),
        placed(product("bf16" + layout, rows(2944, 3), 92, 512), {{"x", {124}}}),
        product("q5_1" + layout, rows(51865, 105), 1024, 1), product("q5_1" + layout, rows(51865, 105), 1024, 9),
        product("q4_0" + layout, 35, 4544, 3), product("q4_0" + layout, 19, 10944, 3),
        product("f16" + layout, 35, 1953, 3), product("mxfp4" + layout, 19, 2880, 3),
        placed(product("bf16" + layout, 35, 256, 3), {{"x", {.offset = 1}}, {"y", {.offset = 1}}})}) {
    CAPTURE(call.types.at("w"), call.values.at("K"), call.values.at("T"));
    CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
}

TEST_CASE("each format is right with NaN after w and in the padding of x, stored or packed") {
  const std::string layout = anyLayout();
  Rig rig(mulMatRoutes());
  for (const std::string& w : packableFormats()) {
    CAPTURE(w, layout);
    const int64_t k = 256 + findFormat(w)->blockValues;
    CHECK_THAT(mulMatProblem(rig.run(placed(product(w + layout, 19, k, 3), {{"x", {k + 8}}}))), isEmpty());
  }
}

TEST_CASE("each block format is right where its rows are a slice of wider ones") {
  Rig rig(mulMatRoutes());
  for (const std::string& w : kBlockFormats) {
    CAPTURE(w);
    const int64_t block = findFormat(w)->blockValues;
    for (const Placement& slice : {Placement{512 + block, block}, Placement{4096, 2048}})
      CHECK_THAT(mulMatProblem(rig.run(placed(product(w, 19, 512, 3), {{"w", slice}}))), isEmpty());
  }
}

TEST_CASE("operands whose shapes disagree are refused for that alone") {
  Rig rig(mulMatRoutes(), nullptr);
  const Call call = product("q4_0", 64, 512, 3);
  std::vector<Argument> request = rig.sketch(call);
  request[2] = rig.sketch(product("q4_0", 64, 512, 2))[2];
  const std::vector<Failure> refusal = rig.dispatcher(call.types).explain(request).refusal();
  REQUIRE(refusal.size() == 1);
  CHECK_THAT(refusal.front().predicate.text, Catch::Contains("T"));
}

TEST_CASE("q4_K at K = 576 is refused") {
  const std::string w = "q4_K" + anyLayout();
  Rig rig(mulMatRoutes());
  std::vector<Argument> request = rig.sketch(product(w, 16, 768, 1));
  request[0].extents[1] = request[1].extents[1] = 576;
  Dispatcher& dispatcher = rig.dispatcher({{"w", w}});
  REQUIRE_FALSE(dispatcher.route(request));
  const Outcome refused{.refusal = dispatcher.explain(request).refusal()};
  CHECK_THAT(refused.problem(), Catch::Contains("multiple_of(K, ") && Catch::Contains("K = 576"));
}

TEST_CASE("large activations overflow no f16, stored or packed") {
  const std::string w = "q4_0" + anyLayout();
  Rig rig(mulMatRoutes());
  const auto block = [](int64_t, int64_t k, double value) { return k / 32 == 1 ? 3000 : value; };
  const auto spike = [](int64_t, int64_t k, double value) { return k == 77 ? 1e5 : value; };
  for (const int t : {1, 64}) {
    CAPTURE(w, t);
    CHECK_THAT(mulMatProblem(rig.run(withActivations(product(w, 19, 512, t), block))), isEmpty());
    CHECK_THAT(mulMatProblem(rig.run(withActivations(product(w, 19, 512, t, "f16"), block))), isEmpty());
    CHECK_THAT(mulMatProblem(rig.run(withActivations(product(w, 19, 512, t), spike))), isEmpty());
  }
  const auto positive = [](int64_t, int64_t, double value) { return 100 * std::abs(value); };
  CHECK_THAT(mulMatProblem(rig.run(withActivations(product(w, 5, rows(53248, 4096), 64, "f16"), positive))), isEmpty());
}

TEST_CASE("huge requests have a route within the grid's limits, stored or packed") {
  const std::string layout = anyLayout();
  Rig rig(mulMatRoutes());
  for (const Call& call :
       {product("q4_K" + layout, 250880, 1024, 1), product("q4_K" + layout, 250880, 16384, 512),
        product("bf16" + layout, 7168, 2048, 8 * 56000), product("q6_K" + layout, 3, 256, 1 << 30)}) {
    CAPTURE(call.types.at("w"), call.values.at("T"));
    const Choice choice = rig.dispatcher(call.types).route(rig.sketch(call));
    REQUIRE(choice);
    CHECK(std::ranges::max(choice.grid) <= INT32_MAX);
  }
}

TEST_CASE("a tuning that needs more shared memory than the GPU has is not chosen, with the reason") {
  Rig all(mulMatKernels(), nullptr);
  const Call call = product("q8_0" + anyLayout(), 64, 1024, 32);
  const auto tuningsOn = [&](int arch) {
    std::set<std::pair<std::string, Values>> tunings;
    for (const Choice& choice : all.dispatcher(call.types, arch).listAccepting(all.sketch(call)))
      tunings.emplace(choice.candidate->instance.kernel, choice.candidate->instance.tuning);
    return tunings;
  };
  // Of the architectures without Hopper's instructions, these have the most shared memory and the least.
  const auto small = tuningsOn(86);
  REQUIRE_FALSE(small.empty());
  for (const auto& [kernel, tuning] : tuningsOn(100)) {
    if (small.contains({kernel, tuning})) continue;
    Rig forced(mulMatKernels(kernel), nullptr, tuning);
    Dispatcher& dispatcher = forced.dispatcher(call.types, 86);
    REQUIRE_FALSE(dispatcher.route(forced.sketch(call)));
    CHECK_THAT(Outcome{.refusal = dispatcher.explain(forced.sketch(call)).refusal()}.problem(),
               Catch::Contains("arch = 86") || Catch::Contains("shared_limit = 101376"));
  }
}

}  // namespace
}  // namespace tenon
