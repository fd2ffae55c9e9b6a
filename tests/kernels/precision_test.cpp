// Products keep f16's precision in each weight and each activation, whatever a format holds.
#include <cmath>
#include <cstring>
#include <random>

#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"
#include "tools/data/experts.h"

namespace tenon {
namespace {

// Rounding both operands to f16 gives 3e-4 to 5e-4, and either to bf16 1.6e-3.
constexpr double kThroughHalves = 7e-4;
// Of the limit of an output. That allows a lone term 3e-3 of its value.
constexpr double kLoneTermShare = 0.15;

// Of each three rows, one is ordinary, one has random bits, and one has them in a single block. Those scales span the
// format's whole range, short of weights whose products would overflow.
HostTensor wildWeights(const Format& format, const Shape& shape, int largestExponent = 110) {
  std::mt19937 random(valueCount(shape));
  const HostTensor ordinary = randomTensor(format, shape, 1, 0.05);
  const int64_t blocks = shape.back() / format.blockValues;
  std::vector<double> values(format.blockValues);
  const auto isUsable = [&](double value) { return std::abs(value) < std::ldexp(1, largestExponent); };
  return makeTensor(format, shape, [&](std::span<std::byte> bytes) {
    std::ranges::copy(ordinary.bytes, bytes.begin());
    for (int64_t i = 0; i < std::ssize(bytes) / format.blockBytes; ++i) {
      const int64_t row = i / blocks;
      if (row % 3 == 0 || (row % 3 == 2 && i % blocks != row % blocks)) continue;
      // The blocks of such a format end with the scale that they share.
      const int own = format.blockBytes - (format.finish != nullptr ? static_cast<int>(sizeof(float)) : 0);
      const std::span block = bytes.subspan(i * format.blockBytes, own);
      do {
        std::ranges::generate(block, [&] { return static_cast<std::byte>(random()); });
        format.decoder(block.data(), values);
      } while (!std::ranges::all_of(values, isUsable));
    }
  });
}

// Each token has one value that is not zero, so each output shows one weight.
HostTensor loneValues(const Shape& shape) {
  std::vector<double> values(valueCount(shape));
  const int64_t length = shape.back();
  for (int64_t t = 0; t < std::ssize(values) / length; ++t) values[t * length + (t * 83 + 5) % length] = 1.37;
  return encodeTensor(formatOf(Element::F32), shape, values);
}

// Runs the call with normal activations and with lone values.
void checkPrecision(Rig& rig, const std::string& op, Call call, const Shape& activations) {
  for (const bool areLone : {false, true}) {
    call.inputs["x"] = areLone ? loneValues(activations) : randomTensor(formatOf(Element::F32), activations, 4);
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(problemOf(op, outcome), isEmpty());
    const Comparison comparison = compareWithReference(op, outcome);
    INFO(outcome.instance.spelling() << ": " << comparison.message);
    CHECK(comparison.worst.share < kLoneTermShare);
  }
}

// Without bf16, which the tensor cores multiply as it is.
std::vector<std::string> preciseFormats() {
  std::vector<std::string> names = packableFormats();
  std::erase(names, "bf16");
  return names;
}

// Where weights are rounded, where a minimum cancels, and where scales leave the range of f16.
const std::vector<std::string> kTellingFormats{"q8_0", "q4_K", "mxfp4", "nvfp4_swizzled"};

void checkMulMatKernel(const std::string& kernel, const std::string& suffix) {
  if (kernel == "mul_mat_split" && !isHopper()) return;
  Rig rig(mulMatKernels(kernel));
  for (const std::string& w : preciseFormats()) {
    CAPTURE(kernel, w);
    Call call = product(w + suffix, 30, 512, 9);
    const Outcome ordinary = rig.run(call);
    REQUIRE_THAT(mulMatProblem(ordinary), isEmpty());
    CHECK(compareWithReference("mul_mat", ordinary).relativeError < kThroughHalves);
    call.inputs["w"] = wildWeights(*findFormat(w), {30, 512});
    checkPrecision(rig, "mul_mat", call, {9, 512});
  }
}

TEST_CASE("stored weights of any bits keep their precision, and so do f32 activations", "[precision]") {
  checkMulMatKernel(GENERATE("mul_mat_mma", "mul_mat_mma_staged"), "");
}

TEST_CASE("packed weights of any bits keep their precision with few tokens", "[precision]") {
  checkMulMatKernel(GENERATE("mul_mat_decode", "mul_mat_sixteen", "mul_mat_packed_general"), "_packed");
}

TEST_CASE("packed weights of any bits keep their precision with many tokens", "[precision]") {
  checkMulMatKernel(GENERATE("mul_mat_split", "mul_mat_tiled"), "_packed");
}

TEST_CASE("a lone token keeps the precision of weights of any bits", "[precision]") {
  Rig rig(mulMatRoutes());
  for (const std::string& w : preciseFormats()) {
    CAPTURE(w);
    Call call = product(w + "_packed", 30, 512, 1);
    call.inputs["w"] = wildWeights(*findFormat(w), {30, 512});
    checkPrecision(rig, "mul_mat", call, {1, 512});
  }
}

TEST_CASE("a value keeps its precision down to 2^-27 of its neighbours, whatever lies between", "[precision]") {
  const std::string w = GENERATE("q4_0", "q8_0", "q4_1", "q6_K", "mxfp4");
  // Row n has only weight n, which meets a value of about 2^-n.
  constexpr int64_t kRows = 28;
  std::vector<double> weights(kRows * 256);
  for (int64_t n = 0; n < kRows; ++n) weights[257 * n] = 1;
  Rig rig(mulMatRoutes());
  for (const int64_t tokens : {1, 2, 16, 17}) {
    CAPTURE(w, tokens);
    const auto fall = [](int64_t, int64_t k, double value) {
      return std::ldexp(1 + std::abs(value) / 8, -static_cast<int>(k % kRows));
    };
    Call call = withActivations(product(w + "_packed", kRows, 256, tokens), fall);
    call.inputs["w"] = encodeTensor(*findFormat(w), {kRows, 256}, weights);
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(mulMatProblem(outcome), isEmpty());
    CHECK(compareWithReference("mul_mat", outcome).worst.share < kLoneTermShare);
  }
}

TEST_CASE("a lone token's infinity or NaN reaches its products", "[precision]") {
  const double spike = GENERATE(INFINITY, -INFINITY, NAN);
  Rig rig(mulMatRoutes());
  for (const std::string w : {"q4_0_packed", "q4_K_packed", "mxfp4_packed"}) {
    CAPTURE(w, spike);
    const auto withSpike = [&](int64_t, int64_t k, double value) { return k == 300 ? spike : value; };
    const Outcome outcome = rig.run(withActivations(product(w, 40, 512, 1), withSpike));
    CHECK(std::ranges::none_of(decodeTensor(outcome.outputs.at("y")), [](double each) { return std::isfinite(each); }));
    CHECK_THAT(mulMatProblem(outcome), isEmpty());
  }
}

TEST_CASE("an outlier on a weight that cancels adds nothing, at the least scales too", "[precision]") {
  const std::string w = GENERATE("q2_K", "q4_K", "q5_K");
  const Format& format = *findFormat(w);
  // Row n has the scale 2^(n - 24), and each group a minimum of twice its step. Column 7 has the code 2.
  std::vector<double> values(16 * 256);
  const double top = w == "q2_K" ? 1 : w == "q4_K" ? 13 : 29;
  for (int i = 0; i < std::ssize(values); ++i) values[i] = i % 16 == 7 ? 0 : i % 3 == 0 ? top : -2;
  HostTensor weights = encodeTensor(format, {16, 256}, values);
  weights = makeTensor(format, {16, 256}, [&](std::span<std::byte> bytes) {
    std::ranges::copy(weights.bytes, bytes.begin());
    for (int n = 0; n < 16; ++n) {
      const std::array<uint16_t, 2> scales{static_cast<uint16_t>(encodeElement(Element::F16, std::ldexp(1, n - 24))),
                                           static_cast<uint16_t>(encodeElement(Element::F16, std::ldexp(2, n - 24)))};
      std::byte* block = &bytes[n * format.blockBytes];
      std::memcpy(block + (w == "q2_K" ? 80 : 0), scales.data(), sizeof scales);
      // Steps and counts of 1.
      if (w == "q2_K") std::fill_n(block, 16, std::byte{0x11});
      if (w != "q2_K") std::fill_n(std::fill_n(block + 4, 8, std::byte{1}), 4, std::byte{0x11});
    }
  });
  const std::vector<double> decoded = decodeTensor(weights);
  for (int n = 0; n < 16; ++n) REQUIRE(decoded[256 * n + 7] == 0);
  Rig rig(mulMatRoutes());
  for (const int64_t tokens : {1, 4, 8, 16, 40}) {
    CAPTURE(w, tokens);
    std::vector<double> x = decodeTensor(randomTensor(formatOf(Element::F32), {tokens, 256}, 4));
    for (int64_t t = 0; t < tokens; ++t) x[256 * t + 7] = 1e4;
    Call call = product(w + "_packed", 16, 256, tokens);
    call.inputs = {{"w", weights}, {"x", encodeTensor(formatOf(Element::F32), {tokens, 256}, x)}};
    CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
}

TEST_CASE("a weight in which the minimum cancels keeps its precision", "[precision]") {
  const std::string w = GENERATE("q4_1", "q5_1", "q2_K", "q4_K", "q5_K");
  // Most weights are nearly or exactly zero, between a few large ones. The rows span the range of the scales.
  std::vector<double> values = decodeTensor(randomTensor(formatOf(Element::F32), {64, 256}, 5));
  for (int i = 0; i < std::ssize(values); ++i) {
    const double value = i % 16 > 1 ? 0 : (i % 16 == 0 ? -1 - i / 32 % 3 : 2) * (1 + values[i] / 50);
    values[i] = std::ldexp(value, i / 256 * 19 / 32 - 23);
  }
  for (const std::string suffix : {"", "_packed"}) {
    Rig rig(mulMatRoutes());
    Call call = product(w + suffix, 64, 256, 256);
    call.inputs["w"] = encodeTensor(*findFormat(w), {64, 256}, values);
    checkPrecision(rig, "mul_mat", call, {256, 256});
  }
}

TEST_CASE("weights and activations may lie at opposite ends of f32's range", "[precision]") {
  const std::string w = GENERATE("mxfp4", "nvfp4_swizzled");
  const auto [kernel, suffix] = GENERATE(table<std::string, std::string>({{"mul_mat_mma", ""},
                                                                          {"mul_mat_mma_staged", ""},
                                                                          {"mul_mat_decode", "_packed"},
                                                                          {"mul_mat_sixteen", "_packed"},
                                                                          {"mul_mat_split", "_packed"},
                                                                          {"mul_mat_tiled", "_packed"}}));
  if (kernel == "mul_mat_split" && !isHopper()) return;
  Rig rig(mulMatKernels(kernel));
  for (const int exponent : {-120, -60, 60, 120}) {
    const auto scale = [&](int64_t, int64_t, double value) { return std::ldexp(value, -exponent * 5 / 6); };
    Call call = withActivations(product(w + suffix, 17, 512, 2), scale);
    call.inputs["w"] = randomTensor(*findFormat(w), {17, 512}, 3, std::ldexp(1, exponent));
    CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
}

TEST_CASE("the fused forms are right on weights of any bits", "[precision]") {
  const std::string op = GENERATE("mul_mat_add", "mul_mat_bias", "mul_mat_swiglu");
  Rig rig(builtinOp(op));
  for (const std::string& w : kTellingFormats) {
    Call call{{{"N", 30}, {"K", 512}, {"T", 3}}, {{"W", w + "_packed"}}};
    const HostTensor weights = wildWeights(*findFormat(w), {30, 512}, 50);
    call.inputs =
        op == "mul_mat_swiglu" ? NamedTensors{{"gate", weights}, {"up", weights}} : NamedTensors{{"w", weights}};
    checkPrecision(rig, op, call, {3, 512});
  }
}

TEST_CASE("experts of any bits keep their precision", "[precision][experts]") {
  Rig rig(kernelsOf("mul_mat_id", GENERATE("mul_mat_id_decode", "mul_mat_id_grouped", "mul_mat_id_packed_general")));
  for (const std::string& w : kTellingFormats) {
    Call call{{{"E", 2}, {"N", 36}, {"K", 768}, {"T", 4}, {"U", 2}, {"U_OR_1", 1}}, {{"w", w + "_packed"}}};
    call.inputs = {{"w", wildWeights(*findFormat(w), {2, 36, 768})}, {"ids", chooseExperts({4, 2}, 2, 1)}};
    CHECK(compareWithReference("mul_mat_id", rig.run({call.values, call.types, {{"ids", call.inputs["ids"]}}}))
              .relativeError < kThroughHalves);
    checkPrecision(rig, "mul_mat_id", call, {4, 1, 768});
  }
}

TEST_CASE("a layer of experts is right on weights beyond the range of f16", "[precision][experts]") {
  const int64_t tokens = GENERATE(1, 3);
  Rig rig(builtinOp("sparse_moe"));
  Call call{{{"T", tokens}, {"E", 4}, {"U", 2}, {"H", 256}, {"I", 256}, {"J", 256}, {"ZERO_OR_1", 1}},
            {{"G", "q4_K_packed"}, {"D", "q4_K_packed"}, {"S", "q4_K_packed"}}};
  for (const std::string name : {"gate", "up", "down"}) {
    call.inputs[name] = randomTensor(*findFormat("q4_K"), {4, 256, 256}, name.size(), 1e5);
    call.inputs["shared_" + name] = randomTensor(*findFormat("q4_K"), {256, 256}, name.size() + 9, 1e5);
  }
  const Outcome outcome = rig.run(call);
  CHECK_THAT(problemOf("sparse_moe", outcome), isEmpty());
  CHECK(outcome.instance.kernel == "routed_swiglu");
}

TEST_CASE("the fused projections are right on weights of any bits", "[precision][projections]") {
  Rig rig(builtinOp("attn_input_proj"));
  for (const auto& [first, second] : {std::pair<std::string, std::string>{"q4_K", "q6_K"}, {"q4_g64", "q5_g64"}}) {
    Call call{{{"NQ", 21}, {"NK", 14}, {"NG", 19}, {"NV", 30}, {"K", 512}, {"T", 11}},
              {{"W1", first + "_packed"}, {"W2", second + "_packed"}}};
    call.inputs = {{"query_key", wildWeights(*findFormat(first), {35, 512})},
                   {"gate_value", wildWeights(*findFormat(second), {49, 512})}};
    checkPrecision(rig, "attn_input_proj", call, {11, 512});
  }
}

}  // namespace
}  // namespace tenon
