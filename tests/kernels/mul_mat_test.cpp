// Each of mul_mat's kernels, on the tested device.
#include <cmath>
#include <set>

#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

const std::vector<std::string> kKernels{"mul_mat_general", "mul_mat_vec", "mul_mat_mma"};

TEST_CASE("each kernel is right for each type, on ragged, strided and offset operands") {
  const std::string kernel = GENERATE(from_range(kKernels));
  Rig rig(mulMatKernels(kernel));
  for (const std::string w : {"f32", "f16", "bf16", "q4_0", "q8_0"}) {
    if (w == "f32" && kernel == "mul_mat_mma") continue;  // tensor cores would round the weights
    for (const auto& [x, y] : {std::pair{"f32", "f32"}, {"f16", "bf16"}, {"bf16", "f16"}}) {
      CAPTURE(w, x, y);
      CHECK_THAT(mulMatProblem(rig.run(product(w, 1, 768, 1, x, y))), isEmpty());
      CHECK_THAT(mulMatProblem(rig.run(
                     placed(product(w, 37, 768, 11, x, y), {{"w", {1024, 256}}, {"x", {776, 8}}, {"y", {41, 1}}}))),
                 isEmpty());
    }
  }
}

TEST_CASE("each kernel and tuning is right for each format") {
  const std::string w = GENERATE(from_range(packableFormats()));
  Rig rig(mulMatKernels());
  // Between them, the lengths give each format rows of whole 16-byte pieces, and rows that are not.
  for (const auto& [k, x] : {std::pair{2048, "f16"}, {768, "f32"}}) {
    CAPTURE(w, k);
    std::set<std::string> kernels;
    for (const Outcome& outcome : rig.runEach(product(w, 17, k, 3, x))) {
      CHECK_THAT(mulMatProblem(outcome), isEmpty());
      kernels.insert(outcome.instance.kernel);
    }
    for (const std::string& kernel : kKernels) CHECK(kernels.contains(kernel));
  }
}

TEST_CASE("each tuning of each kernel is right where it accepts a request") {
  Rig rig(mulMatKernels());
  std::set<std::string> kernels;
  for (const Call& call : {product("q4_0", 67, 1280, 35, "f16"), product("q8_0", 19, 576, 9)}) {
    for (const Outcome& outcome : rig.runEach(call)) {
      CHECK_THAT(mulMatProblem(outcome), isEmpty());
      kernels.insert(outcome.instance.kernel);
    }
  }
  for (const std::string& kernel : kKernels) CHECK(kernels.contains(kernel));
}

TEST_CASE("each tuning of each kernel for packed weights is right where it accepts a request", "[packed]") {
  Rig rig(mulMatKernels());
  std::set<std::string> kernels;
  // The second has more spans than a ring has stages, an odd N, and rows of y that no vector fits.
  for (const Call& call : {product("q4_K_packed", 38, 768, 5),
                           placed(product("q5_0_packed", 19, 16544, 3, "bf16", "f16"), {{"y", {21, 1}}})}) {
    for (const Outcome& outcome : rig.runEach(call)) {
      CHECK_THAT(mulMatProblem(outcome), isEmpty());
      kernels.insert(outcome.instance.kernel);
    }
  }
  for (const std::string kernel :
       {"mul_mat_decode", "mul_mat_sixteen", "mul_mat_split", "mul_mat_tiled", "mul_mat_packed_general"})
    CHECK(kernels.contains(kernel) == (isHopper() || kernel != "mul_mat_split"));
}

TEST_CASE("packed weights take each span of each token at its own scale", "[packed]") {
  Rig rig(mulMatKernels());
  const auto scale = [](int64_t t, int64_t k, double value) {
    return std::ldexp(value, static_cast<int>(100 * (t % 3 - 1) - 9 * (k / 256)));
  };
  const std::vector<Outcome> outcomes = rig.runEach(withActivations(product("q6_K_packed", 18, 768, 6), scale));
  REQUIRE_FALSE(outcomes.empty());
  for (const Outcome& outcome : outcomes) CHECK_THAT(mulMatProblem(outcome), isEmpty());
}

TEST_CASE("a block may have several rows of tiles, of which the last lie past N", "[packed]") {
  Rig rig(mulMatRoutes());
  for (const int t : {1, 2, 8, 16}) {
    CAPTURE(t);
    CHECK_THAT(mulMatProblem(rig.run(product("q4_0_packed", 4249, 800, t))), isEmpty());
  }
}

TEST_CASE("a lone token is right where a warp has two tiles on their way, over rows and spans", "[packed]") {
  Rig rig(mulMatRoutes());
  for (const Call& call : {product("q4_0_packed", 2130, 5152, 1), product("q5_K_packed", 7, 20480, 1, "bf16")}) {
    const Outcome outcome = rig.run(call);
    if (isHopper()) CHECK(outcome.instance.tuning.at("ROOM") > 100);
    CHECK_THAT(mulMatProblem(outcome), isEmpty());
  }
}

TEST_CASE("each tuning for many tokens is right over several blocks of them", "[packed]") {
  const std::string kernel = GENERATE("mul_mat_split", "mul_mat_tiled");
  if (kernel == "mul_mat_split" && !isHopper()) return;
  Rig rig(mulMatKernels(kernel));
  const std::vector<Outcome> outcomes = rig.runEach(product("q4_0_packed", 70, 1056, 181));
  REQUIRE_FALSE(outcomes.empty());
  for (const Outcome& outcome : outcomes) CHECK_THAT(mulMatProblem(outcome), isEmpty());
}

TEST_CASE("each packed format is right at each kind of token count", "[packed]") {
  const std::string w = GENERATE(from_range(packableFormats()));
  Rig rig(mulMatRoutes());
  for (const auto& [t, x, y] :
       {std::tuple{1, "f32", "f32"}, {7, "bf16", "f16"}, {13, "f32", "f32"}, {70, "f16", "bf16"}}) {
    CAPTURE(w, t);
    CHECK_THAT(mulMatProblem(rig.run(product(w + "_packed", 38, 512 + findFormat(w)->blockValues * 4, t, x, y))),
               isEmpty());
  }
}

TEST_CASE("activations of any scale give finite, right products") {
  Rig rig(mulMatKernels(GENERATE(from_range(kKernels))));
  for (const std::string w : {"f16", "q4_0", "q4_K"}) {
    for (const std::string x : {"f32", "bf16"}) {
      CAPTURE(w, x);
      const Call call = product(w, 33, 256, 8, x);
      for (const int exponent : {-100, 100}) {
        const auto scale = [&](int64_t, int64_t, double value) { return std::ldexp(value, exponent); };
        CHECK_THAT(mulMatProblem(rig.run(withActivations(call, scale))), isEmpty());
      }
      const auto block = [](int64_t, int64_t k, double value) { return k / 32 == 1 ? 3000 : value; };
      const auto spike = [](int64_t, int64_t k, double value) { return k == 77 ? 1e5 : value; };
      CHECK_THAT(mulMatProblem(rig.run(withActivations(call, block))), isEmpty());
      CHECK_THAT(mulMatProblem(rig.run(withActivations(call, spike))), isEmpty());
    }
  }
  // The sum of a block passes f16's range, though each activation fits.
  const auto large = [](int64_t, int64_t, double) { return 3000; };
  for (const std::string w : {"q8_0", "q4_1", "q6_K"})
    CHECK_THAT(mulMatProblem(rig.run(withActivations(product(w, 33, 256, 8, "f16"), large))), isEmpty());
}

TEST_CASE("weights beyond the range of f16 give right products") {
  Rig rig(mulMatKernels(GENERATE(from_range(kKernels))));
  for (const auto& [w, exponent] : {std::pair{"q8_0", 20}, {"q4_K", 19}, {"q6_K", 24}, {"mxfp4", 60}, {"mxfp4", -60}}) {
    CAPTURE(w, exponent);
    std::vector<double> values = decodeTensor(randomTensor(formatOf(Element::F32), {17, 512}, 3));
    for (double& value : values) value = std::ldexp(value, exponent);
    Call call = product(w, 17, 512, 3, "f16");
    call.inputs["w"] = encodeTensor(*findFormat(w), {17, 512}, values);
    REQUIRE(std::ranges::all_of(decodeTensor(call.inputs["w"]), [](double each) { return std::isfinite(each); }));
    CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
}

TEST_CASE("a token's bits are the same every time, whatever another token holds") {
  Rig rig(mulMatKernels(GENERATE(from_range(kKernels))));
  constexpr int64_t kRows = 21;
  constexpr int64_t kTokens = 5;
  const Call call = product("q4_0", kRows, 512, kTokens);
  const Call clean = withActivations(call, [](int64_t, int64_t, double value) { return value; });
  const HostTensor first = rig.run(clean).outputs.at("y");
  CHECK(std::ranges::equal(rig.run(clean).outputs.at("y").bytes, first.bytes));
  for (const int64_t spoilt : {int64_t{0}, kTokens - 1}) {
    const auto spoil = [&](int64_t t, int64_t, double value) { return t == spoilt ? NAN : value; };
    std::vector<double> expected = decodeTensor(first);
    std::fill_n(expected.begin() + spoilt * kRows, kRows, NAN);
    CHECK_THAT(firstDifference(rig.run(withActivations(call, spoil)).outputs.at("y"),
                               encodeTensor(*first.format, first.shape, expected)),
               isEmpty());
  }
}

}  // namespace
}  // namespace tenon
