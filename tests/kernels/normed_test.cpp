// The products after a norm, on each of their kernels.
#include "dispatcher/invariance.h"
#include "tests/kernels/arch.h"
#include "tests/kernels/layer.h"

namespace tenon {
namespace {

Call threeProducts(int64_t tokens, const std::string& last, Values more = {}) {
  more.insert({{"T", tokens}, {"K", 512}, {"C", 512}, {"I", 0}, {"N0", 70}, {"N1", 17}, {"N2", 33}});
  return {.values = std::move(more),
          .types = {{"w0", "q4_K_packed"}, {"w1", "q4_K_packed"}, {"w2", last}},
          .multiprocessors = 3};
}

TEST_CASE("three products after a norm are right in one launch, in two and apart", "[normed]") {
  Layer layer("norm_mul_mats", {{"epsilon", 1e-5}}, "y0");
  for (const auto& [tokens, last, kernel] :
       std::vector<std::tuple<int64_t, std::string, std::string>>{{1, "q4_K_packed", "norm_mul_mats_decode"},
                                                                  {3, "q6_K_packed", "norm_mixed_mats_decode"},
                                                                  {5, "q4_K_packed", "mul_mats_decode"},
                                                                  {8, "q8_0_packed", "mixed_mats_decode"},
                                                                  {2, "f16", "add_and_norm_rows"},
                                                                  {9, "q4_K_packed", "add_and_norm_rows"}}) {
    for (const Values& more : {Values{}, Values{{"I", 512}, {"N1", 0}}}) {
      layer.run(threeProducts(tokens, last, more));
      if (isHopper()) CHECK(layer.instance().kernel == kernel);
    }
  }
  layer.run(threeProducts(4, "q4_K_packed", {{"N1", 0}, {"N2", 0}}));
}

TEST_CASE("on the invariant routes, a kernel for fewer than 16 tokens serves none", "[normed]") {
  Rig rig([](Sources& sources) { return batchInvariant(builtinOp("norm_mul_mats")(sources)); });
  for (const int64_t tokens : {1, 3, 7, 16}) {
    const Outcome outcome = rig.run(threeProducts(tokens, "q4_K_packed", {{"epsilon", 0}}));
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK(outcome.instance.kernel == "add_and_norm_rows");
  }
}

TEST_CASE("a norm in a product's launch is right for long rows, and for squares beyond f32", "[normed]") {
  Layer layer("norm_swiglu", {{"epsilon", 0}});
  const auto [tokens, length] = GENERATE(table<int64_t, int64_t>({{1, 8192}, {4, 4384}, {2, 96}}));
  const int64_t inner = GENERATE(0, 1);
  Call call{{{"T", tokens}, {"K", length}, {"C", length}, {"I", inner * length}, {"N", 20}}, {{"W", "q4_0_packed"}}};
  for (const double size : {1.0, 1e25, 1e-25}) {
    call.inputs["a"] = randomTensor(formatOf(Element::F32), {tokens, length}, 1, size);
    call.inputs["b"] = randomTensor(formatOf(Element::F32), {tokens, length}, 2, size);
    layer.run(call);
    if (isHopper()) CHECK(layer.instance().kernel == "norm_swiglu_decode");
  }
}

}  // namespace
}  // namespace tenon
