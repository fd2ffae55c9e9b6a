// The built-in library on the tested device: its codecs, each kernel of mul_mat, and the requests that break libraries.
#include <cmath>
#include <set>

#include "tests/kernels/support.h"
#include "tools/data/gguf.h"

namespace tenon {
namespace {

const std::vector<std::string> kKernels{"mul_mat_general", "mul_mat_vec", "mul_mat_mma"};

Call placed(Call call, std::map<std::string, Placement> placements) {
  call.placements = std::move(placements);
  return call;
}

// The call with its random activations changed by `edit(token, k, value)`.
Call withActivations(Call call, const std::function<double(int64_t, int64_t, double)>& edit) {
  const Shape shape{call.values.at("T"), call.values.at("K")};
  const Format& format = *findFormat(call.types.at("x"));
  std::vector<double> values = decodeTensor(randomTensor(format, shape, 7));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = edit(i / shape[1], i % shape[1], values[i]);
  call.inputs["x"] = encodeTensor(format, shape, values);
  return call;
}

TEST_CASE("each codec's value and packet agree with ggml bit for bit") {
  Rig rig(fromText(R"(
    use "formats.tn";
    kernel decode<W in formats>(w: view<W>[N, K], out values: view<f32>[N, K], out packets: view<f32>[N, K])
      where multiple_of(K, 4), aligned(w, W.PACKET_BYTES), aligned(packets, 16)
      launch grid(N) block(32)
    {
      for k in thread .. K step 32 { values[block.x, k] = W.value(w[block.x], k); }
      for k in 4 * thread .. K step 128 { store(packets[block.x], k, W.packet(w[block.x], k)); }
    })"));
  const GgufFile file("tests/data/codec-vectors.gguf");
  for (const std::string name : {"f16", "bf16", "q4_0", "q8_0"}) {
    CAPTURE(name);
    const HostTensor w = file.tensor(name + ".weight");
    const Outcome outcome = rig.run({{{"N", w.shape[0]}, {"K", w.shape[1]}}, {}, {{"w", w}}});
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK_THAT(firstDifference(outcome.outputs.at("values"), file.tensor(name + ".decoded")), isEmpty());
    CHECK_THAT(firstDifference(outcome.outputs.at("packets"), file.tensor(name + ".decoded")), isEmpty());
  }
}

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

TEST_CASE("activations of any scale give finite, right products") {
  Rig rig(mulMatKernels(GENERATE(from_range(kKernels))));
  for (const std::string w : {"f16", "q4_0"}) {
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
  CHECK_THAT(mulMatProblem(rig.run(withActivations(product("q8_0", 33, 256, 8, "f16"), large))), isEmpty());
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

TEST_CASE("short bf16 rows of whole packets run on a fast kernel") {
  Rig rig(mulMatRoutes());
  for (const auto& [n, k] : {std::pair{2944, 92}, {3712, 232}, {512, 260}}) {
    for (const int t : {1, 8, 512}) {
      CAPTURE(n, k, t);
      const Choice choice = rig.dispatcher({{"w", "bf16"}}).route(rig.sketch(product("bf16", n, k, t)));
      REQUIRE(choice);
      CHECK(choice.candidate->instance.kernel != "mul_mat_general");
      // The simulator takes fewer rows where there are many tokens.
      CHECK_THAT(mulMatProblem(rig.run(product("bf16", t < 512 || testedGpu() != nullptr ? n : 9, k, t))), isEmpty());
    }
  }
  const Call slice = product("bf16", testedGpu() != nullptr ? 2944 : 9, 92, 512);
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
  for (const std::string w : {"f32", "bf16", "q4_0"}) {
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

TEST_CASE("all token counts share a handful of kernels") {
  Rig rig(mulMatRoutes());
  std::set<std::string> instances;
  for (int t = 1; t <= 512; ++t) {
    const Outcome outcome = rig.run(product("q4_0", 1, 64, t, "f16"));
    REQUIRE_THAT(mulMatProblem(outcome), isEmpty());
    instances.insert(outcome.instance.spelling());
  }
  CHECK(rig.compilations() == std::ssize(instances));
  CHECK(rig.compilations() <= 6);
}

}  // namespace
}  // namespace tenon
