// The products with 8-bit floats, and the op that rounds activations for them.
#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

// Neither side is a whole number of blocks.
constexpr int64_t kRows = 201;
constexpr int64_t kLength = 656;
constexpr int64_t kRowBlocks = 2;
constexpr int64_t kLengthBlocks = 6;

Call scaledProduct(int64_t tokens, Values scales) {
  scales.insert({{"N", kRows}, {"K", kLength}, {"T", tokens}});
  return {std::move(scales)};
}

void checkEach(const std::string& op, const Call& call) {
  if (op == "mul_mat_f8" && testedArch() < 89) return;
  Rig rig(kernelsOf(op, op));
  const std::vector<Outcome> outcomes = rig.runEach(call);
  CHECK(outcomes.size() >= (isHopper() ? 4 : 1));
  for (const Outcome& outcome : outcomes) CHECK_THAT(problemOf(op, outcome), isEmpty());
}

TEST_CASE("FP8 weights have a scale for the tensor, for each row or for each block", "[scaled]") {
  Rig wide(builtinOp("mul_mat_scaled"));
  Rig narrow(builtinOp("mul_mat_f8"));
  for (const int64_t rows : {int64_t{1}, kRowBlocks, kRows}) {
    for (const int64_t columns : {int64_t{1}, kLengthBlocks}) {
      CAPTURE(rows, columns);
      Call call = scaledProduct(5, {{"R", rows}, {"C", columns}});
      CHECK_THAT(problemOf("mul_mat_scaled", wide.run(call)), isEmpty());
      call.values.insert({{"S", rows == 1 ? 1 : 5}, {"B", columns}});
      if (testedArch() >= 89) CHECK_THAT(problemOf("mul_mat_f8", narrow.run(call)), isEmpty());
    }
  }
  CHECK_THAT(wide.run(scaledProduct(5, {{"R", 3}, {"C", 1}})).problem(), Catch::Contains("R"));
}

TEST_CASE("each tuning of the FP8 products is right across the edges of its blocks", "[scaled]") {
  checkEach("mul_mat_f8",
            scaledProduct(70, {{"R", kRowBlocks}, {"C", kLengthBlocks}, {"S", 70}, {"B", kLengthBlocks}}));
  checkEach("mul_mat_f8", scaledProduct(70, {{"R", kRows}, {"C", 1}, {"S", 70}, {"B", 1}}));
  checkEach("mul_mat_scaled", scaledProduct(70, {{"R", kRowBlocks}, {"C", kLengthBlocks}}));
}

TEST_CASE("FP8 weights run on every architecture, and FP8 activations from sm_89 on", "[scaled]") {
  Call call = scaledProduct(70, {{"R", kRowBlocks}, {"C", kLengthBlocks}});
  call.arch = 80;
  CHECK_THAT(problemOf("mul_mat_scaled", Rig(builtinOp("mul_mat_scaled")).run(call)), isEmpty());
  call.values.insert({{"S", 70}, {"B", kLengthBlocks}});
  Rig rig(builtinOp("mul_mat_f8"));
  CHECK_THAT(rig.run(call).problem(), Catch::Contains("arch >= 89"));
  call.arch = 89;
  CHECK_THAT(problemOf("mul_mat_f8", rig.run(call)), isEmpty());
}

TEST_CASE("huge scales of the weights may meet tiny activations", "[scaled]") {
  const auto scales = [](const Shape& shape, int exponent) {
    return encodeTensor(formatOf(Element::F32), shape, std::vector(shape[0] * shape[1], std::ldexp(1, exponent)));
  };
  const auto tiny = [](int64_t, int64_t, double value) { return std::ldexp(value, -90); };
  Call wide = scaledProduct(11, {{"N", 19}, {"K", 272}, {"R", 19}, {"C", 3}});
  wide.inputs["w_scales"] = scales({19, 3}, 118);
  Call narrow = wide;
  wide.types["x"] = "f32";
  checkEach("mul_mat_scaled", withActivations(wide, tiny));

  narrow.values.insert({{"S", 11}, {"B", 1}});
  narrow.inputs["x"] = randomTensor(formatOf(Element::E4M3), {11, 272}, 2, 100);
  narrow.inputs["x_scales"] = scales({11, 1}, -100);
  checkEach("mul_mat_f8", narrow);
}

TEST_CASE("activations of any size get FP8 codes, with a scale for a token or for a block", "[scaled]") {
  Rig rig(builtinOp("quantize_f8"));
  for (const auto& [length, scales] : std::vector<std::pair<int64_t, int64_t>>{{4, 1}, {kLength, 6}, {8500, 1}}) {
    const Call call{{{"T", 4}, {"K", length}, {"B", scales}}, {{"x", "f32"}}};
    const Outcome outcome = rig.run(withActivations(
        call, [](int64_t token, int64_t, double value) { return value * std::array{1.0, 0.0, 1e30, 1e-30}[token]; }));
    CHECK_THAT(problemOf("quantize_f8", outcome), isEmpty());
  }
}

TEST_CASE("mul_mat_rounded rounds long batches of its own format, and leaves the others to mul_mat", "[scaled]") {
  Rig rig(builtinOp("mul_mat_rounded"));
  for (const auto& [format, tokens, isRounded] : std::vector<std::tuple<std::string, int64_t, bool>>{
           {"q4_g128_packed", 200, true}, {"q4_g128_packed", 3, false}, {"q4_0_packed", 200, false}}) {
    const Outcome outcome = rig.run(product(format, 70, 640, tokens));
    CHECK_THAT(problemOf("mul_mat_rounded", outcome), isEmpty());
    CHECK((outcome.instance.kernel == "mul_mat_rounded") == (isRounded && isHopper()));
    if (!isRounded || !isHopper()) CHECK_THAT(mulMatProblem(outcome), isEmpty());
  }
}

TEST_CASE("rounding does not make an infinite activation finite", "[scaled]") {
  Rig rig(builtinOp("mul_mat_rounded"));
  const auto spoil = [](int64_t token, int64_t k, double value) { return token == 1 && k == 5 ? INFINITY : value; };
  const Outcome outcome = rig.run(withActivations(product("q4_g128_packed", 16, 128, 200), spoil));
  const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
  for (size_t i = 0; i < y.size(); ++i) CHECK(std::isfinite(y[i]) == (i / 16 != 1));
}

}  // namespace
}  // namespace tenon
