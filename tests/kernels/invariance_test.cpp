// With the batch-invariant routes, a token's result has the same bits in every small batch.
#include "dispatcher/invariance.h"

#include <cmath>
#include <numeric>

#include "tests/kernels/support.h"

namespace tenon {
namespace {

RouteTable invariantRoutes(Sources& sources) { return batchInvariant(mulMatRoutes()(sources)); }

HostTensor multiply(Rig& rig, Call call, const HostTensor& tokens, const std::vector<int64_t>& batch) {
  call.values["T"] = std::ssize(batch);
  call.inputs["x"] = takeRows(tokens, batch);
  const Outcome outcome = rig.run(call);
  REQUIRE_THAT(mulMatProblem(outcome), isEmpty());
  return outcome.outputs.at("y");
}

TEST_CASE("a token has the same bits alone and at any place in a batch", "[invariance]") {
  const auto [w, k] = GENERATE(table<std::string, int64_t>({{"q4_0", 1152},
                                                            {"q6_K", 1280},
                                                            {"q5_g64", 1152},
                                                            {"bf16", 1152},
                                                            {"f32", 1100},
                                                            {"f16", 1101},
                                                            {"q4_0_packed", 1152},
                                                            {"q4_K_packed", 2304},
                                                            {"bf16_packed", 1152}}));
  CAPTURE(w, k);
  Rig rig(invariantRoutes);
  Call call = product(w, 19, k, kInvariantTokens);
  // Tokens of very different sizes would show a scale that they share.
  const auto spread = [](int64_t token, int64_t, double value) {
    return std::ldexp(value, static_cast<int>(5 * token - 40));
  };
  const HostTensor tokens = withActivations(call, spread).inputs.at("x");
  std::vector<int64_t> all(kInvariantTokens);
  std::iota(all.begin(), all.end(), 0);
  const HostTensor together = multiply(rig, call, tokens, all);

  for (const int64_t size : {1, 2, 8, 9, 16}) {
    std::vector<int64_t> batch(size);
    for (int64_t place = 0; place < size; ++place) batch[place] = (11 + size + 7 * place) % kInvariantTokens;
    CAPTURE(batch);
    CHECK_THAT(firstDifference(multiply(rig, call, tokens, batch), takeRows(together, batch)), isEmpty());
  }
}

TEST_CASE("the batch-invariant routes serve small batches only", "[invariance]") {
  Rig invariant(invariantRoutes);
  Rig plain(mulMatRoutes());
  const auto isMarked = [](Rig& rig, int64_t t) {
    const Call call = product("q4_0", 64, 1024, t);
    const Choice choice = rig.dispatcher(call.types).route(rig.sketch(call));
    REQUIRE(choice);
    return choice.candidate->route->isInvariant;
  };
  CHECK(isMarked(invariant, kInvariantTokens));
  CHECK_FALSE(isMarked(invariant, kInvariantTokens + 1));
  CHECK_FALSE(isMarked(plain, 1));
}

}  // namespace
}  // namespace tenon
