// Routes of several launches, batch axes and the fused ops, on the tested device.
#include <numeric>

#include "tests/kernels/support.h"

namespace tenon {
namespace {

// Small integers, whose sums are exact in any order.
HostTensor counting(const Shape& shape) {
  std::vector<double> values(valueCount(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * 7 % 23);
  return encodeTensor(formatOf(Element::F32), shape, values);
}

std::vector<double> rowSums(const HostTensor& x) {
  const std::vector<double> values = decodeTensor(x);
  std::vector<double> sums;
  for (auto row = values.begin(); row != values.end(); row += x.shape.back())
    sums.push_back(std::accumulate(row, row + x.shape.back(), 0.0));
  return sums;
}

Call batched(Call call, const Shape& batch, const Shape& ofWeights) {
  call.batches = {{"w", ofWeights}, {"gate", ofWeights}, {"up", batch}, {"x", batch}, {"y", batch}};
  return call;
}

TEST_CASE("steps pass their results on in scratch", "[steps]") {
  Rig rig(fromFile("tests/cases/steps/row_sums.yaml"));
  const HostTensor x = counting({70, 21});
  const std::vector<Outcome> outcomes = rig.runEach({{{"T", 70}}, {}, {{"x", x}}});
  REQUIRE(outcomes.size() == 3);  // pieces of 8 and of 4, and one launch
  for (const Outcome& outcome : outcomes) {
    CAPTURE(outcome.instance.spelling());
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK(decodeTensor(outcome.outputs.at("y")) == rowSums(x));
  }
}

TEST_CASE("steps with empty grids are skipped, and the others run", "[steps]") {
  Rig rig(fromFile("tests/cases/steps/row_sums.yaml"));
  const Call call{{{"T", 3}, {"K", 0}}};
  CHECK(rig.dispatcher().route(rig.sketch(call)).launches == 1);
  CHECK(decodeTensor(rig.run(call).outputs.at("y")) == std::vector<double>(3, 0));
}

TEST_CASE("each slice of a batch has its own scratch and its own grid", "[steps]") {
  Rig rig(fromFile("tests/cases/steps/row_sums.yaml"));
  // The second has more slices times pieces than a grid's z axis holds.
  const auto [inner, k] = GENERATE(std::pair<int64_t, int64_t>{3, 21}, std::pair<int64_t, int64_t>{11, 24000});
  if (k > 100 && testedGpu() == nullptr) return;
  const HostTensor x = counting({2, inner, 2, k});
  const Outcome outcome = rig.run({.values = {{"T", 2}}, .inputs = {{"x", x}}, .batches = {{"y", {2, inner}}}});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK(outcome.instance.kernel == "sum_pieces");
  CHECK(decodeTensor(outcome.outputs.at("y")) == rowSums(x));
}

TEST_CASE("a body reads the alignment that chose its grid, which is that of all slices", "[steps]") {
  const int64_t bytes = GENERATE(16, 12);
  Rig rig([&](Sources& sources) {
    sources.add("copy.tn", concat("const BYTES = ", bytes, R"(;
      kernel copy(x: view<f32>[N], out y: view<f32>[N]) launch grid(aligned(x, BYTES) ? 1 : N) block(1) {
        if aligned(x, BYTES) { assert(block.x == 0); }
        for i in block.x .. N step aligned(x, BYTES) ? 1 : N { y[i] = x[i] + cast<f32>(block.x); }
      })"));
    sources.add("copy.yaml", "op: copy\nsources: [copy.tn]\nbatch: [x, y]\nroutes: [{kernel: copy}]");
    return readRoutes(sources, "copy.yaml");
  });
  const HostTensor x = counting({4, 5});
  const Outcome outcome = rig.run({.values = {{"N", 5}}, .inputs = {{"x", x}}, .batches = {{"y", {4}}}});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  std::vector<double> expected = decodeTensor(x);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] += static_cast<double>(i % 5);
  CHECK(decodeTensor(outcome.outputs.at("y")) == expected);
}

TEST_CASE("two slices of short strided rows are one launch of a fast kernel", "[steps]") {
  Rig rig(mulMatRoutes());
  const Call call =
      batched(placed(product("bf16", testedGpu() != nullptr ? 2944 : 9, 92, 512), {{"x", {124}}}), {2}, {2});
  CHECK(rig.dispatcher({{"w", "bf16"}}).route(rig.sketch(call)).launches == 1);
  const Outcome outcome = rig.run(call);
  CHECK_THAT(mulMatProblem(outcome), isEmpty());
  CHECK(outcome.instance.kernel != "mul_mat_general");
}

TEST_CASE("slices of a batch on packed weights add no launch", "[steps]") {
  Rig rig(mulMatRoutes());
  const Call alone =
      placed(product("bf16_packed", testedGpu() != nullptr ? 2944 : 10, 92, GENERATE(3, 512)), {{"x", {124}}});
  const Call call = batched(alone, {2}, {});
  Dispatcher& dispatcher = rig.dispatcher(call.types);
  CHECK(dispatcher.route(rig.sketch(call)).launches == dispatcher.route(rig.sketch(alone)).launches);
  CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
}

TEST_CASE("each kernel of mul_mat broadcasts its weights over a batch", "[steps]") {
  Rig rig(mulMatKernels(GENERATE("mul_mat_general", "mul_mat_vec", "mul_mat_mma")));
  for (const Shape& ofWeights : {Shape{}, Shape{2, 1}, Shape{1, 2}, Shape{2, 4}}) {
    CAPTURE(ofWeights);
    CHECK_THAT(mulMatProblem(rig.run(batched(product("q4_0", 19, 256, 3, "f16"), {2, 4}, ofWeights))), isEmpty());
  }
  CHECK_FALSE(rig.run(batched(product("q4_0", 19, 256, 3, "f16"), {0}, {1})).isLaunched);
}

TEST_CASE("the fused ops are right on each kind of route", "[steps]") {
  const std::string op = GENERATE("mul_mat_add", "mul_mat_bias", "mul_mat_swiglu");
  Rig rig(builtinOp(op));
  const auto fused = [](const std::string& w, int64_t n, int64_t k, int64_t t, const std::string& half) {
    return Call{{{"N", n}, {"K", k}, {"T", t}}, {{"W", w}, {"x", half}, {"y", half}}};
  };
  for (const Call& call :
       {fused("f32", 300, 7, 2, "f32"), fused("bf16", 5, 92, 9, "bf16"), fused("q4_0", 5, 0, 2, "f32"),
        placed(fused("q4_K", 37, 512, 11, "f16"), {{"y", {41, 1}}}), fused("q4_0", 5, 32, 0, "f32"),
        fused("f16", 1030, 4, 2, "f16"), fused("q4_K_packed", 38, 512, 2, "f32"),
        fused("q4_0_packed", 38, 544, 19, "bf16"), batched(fused("q8_0", 19, 64, 2, "f32"), {2, 2}, {2, 1})}) {
    CAPTURE(op, call.types.at("W"), call.values.at("K"));
    Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    if (outcome.inputs.contains("y")) outcome.outputs[nameBefore("y")] = outcome.inputs.at("y");
    outcome.outputs.merge(outcome.inputs);
    const Comparison comparison = builtinReference(op).check(outcome.outputs);
    INFO(comparison.message);
    CHECK(comparison.passed);
  }
}

}  // namespace
}  // namespace tenon
