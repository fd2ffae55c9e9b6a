// mul_mat_id on the tested device: each kernel, and the requests that break other libraries.
#include <cmath>
#include <set>

#include "dispatcher/invariance.h"
#include "tests/kernels/support.h"
#include "tests/reference/products.h"
#include "tools/data/experts.h"

namespace tenon {
namespace {

constexpr const char* kOp = "mul_mat_id";

struct Sizes {
  int64_t e = 4;
  int64_t n = 19;
  int64_t k = 256;
  int64_t t = 3;
  int64_t u = 2;
  bool hasRowPerSlot = false;
};

// Without ids.
Call sketchOf(const std::string& w, const Sizes& sizes, const std::string& x = "f32", const std::string& y = "f32") {
  return {{{"E", sizes.e},
           {"N", sizes.n},
           {"K", sizes.k},
           {"T", sizes.t},
           {"U", sizes.u},
           {"U_OR_1", sizes.hasRowPerSlot ? sizes.u : 1}},
          {{"w", w}, {"x", x}, {"y", y}}};
}

Call slots(const std::string& w, const Sizes& sizes, const std::string& x = "f32", const std::string& y = "f32") {
  Call call = sketchOf(w, sizes, x, y);
  call.inputs["ids"] = chooseExperts({sizes.t, sizes.u}, sizes.e, 1);
  return call;
}

Call withIds(Call call, const std::function<double(int64_t slot)>& id) {
  const Shape shape = call.inputs.at("ids").shape;
  std::vector<double> ids(valueCount(shape));
  for (int64_t slot = 0; slot < std::ssize(ids); ++slot) ids[slot] = id(slot);
  call.inputs["ids"] = encodeTensor(formatOf(Element::I32), shape, ids);
  return call;
}

// Gives the kernels that accepted the call.
std::set<std::string> checkEach(Rig& rig, const Call& call) {
  std::set<std::string> kernels;
  for (const Outcome& outcome : rig.runEach(call)) {
    CHECK_THAT(problemOf(kOp, outcome), isEmpty());
    kernels.insert(outcome.instance.kernel);
  }
  return kernels;
}

const std::set<std::string> kPackedKernels{"mul_mat_id_decode", "mul_mat_id_grouped", "mul_mat_id_packed_general"};

TEST_CASE("mul_mat_id is right for each format, stored or packed", "[experts][formats]") {
  Rig rig(builtinOp(kOp));
  for (const std::string& w : packableFormats()) {
    CAPTURE(w);
    const int64_t k = 256 + findFormat(w)->blockValues / 4 * 4;
    CHECK_THAT(problemOf(kOp, rig.run(slots(w, {.k = k}))), isEmpty());
    CHECK_THAT(problemOf(kOp, rig.run(slots(w + "_packed", {.k = k, .t = 1}))), isEmpty());
    const Outcome grouped = rig.run(slots(w + "_packed", {.e = 2, .k = k, .t = 9}));
    CHECK_THAT(problemOf(kOp, grouped), isEmpty());
    CHECK(grouped.instance.kernel == "mul_mat_id_grouped");
  }
}

TEST_CASE("each kernel of mul_mat_id is right on ragged, strided operands, with a row for each slot", "[experts]") {
  Rig rig(kernelsOf(kOp));
  const Sizes sizes{.e = 3, .n = 150, .k = 544, .t = 2, .u = 3, .hasRowPerSlot = true};
  const std::map<std::string, Placement> placements{{"x", {552, 8}}, {"ids", {7, 1}}, {"y", {153, 1}}};
  CHECK(checkEach(rig, placed(slots("q5_0_packed", sizes, "bf16", "f16"), placements)) == kPackedKernels);
  CHECK(checkEach(rig, placed(slots("q5_0", sizes, "f16", "bf16"), placements)).size() == 1);
}

TEST_CASE("a block of mul_mat_id_decode is right with the most rows that it takes", "[experts]") {
  Rig rig(kernelsOf(kOp));
  // All but two slots name no expert, which keeps the simulation short.
  const Call call = slots("q4_0_packed", {.e = 2, .n = 1043, .k = 32, .t = 34, .u = 4});
  const Outcome outcome = rig.run(withIds(call, [](int64_t slot) { return slot % 68 == 67 ? slot / 68 : -1; }));
  CHECK_THAT(problemOf(kOp, outcome), isEmpty());
  CHECK(outcome.instance.kernel == "mul_mat_id_decode");
}

TEST_CASE("a group is right over several turns and blocks, with zeros for invalid ids", "[experts]") {
  Rig rig(kernelsOf(kOp, "mul_mat_id_grouped"));
  const auto [n, k] = GENERATE(table<int64_t, int64_t>({{2100, 32}, {300, 768}, {260, 1280}}));
  CAPTURE(n, k);
  const Call call = slots("q4_0_packed", {.e = 2, .n = n, .k = k, .t = 12, .u = 5, .hasRowPerSlot = k == 768}, "f32",
                          k == 32 ? "bf16" : "f32");
  const Call mixed = withIds(call, [](int64_t slot) { return slot % 7 == 3 ? slot - 4 : 1; });
  CHECK(checkEach(rig, placed(mixed, {{"y", {n + 4, 4}}})) == std::set<std::string>{"mul_mat_id_grouped"});
}

TEST_CASE("invalid ids give zeros for more tokens than the blocks that write those take at once", "[experts]") {
  Rig rig(kernelsOf(kOp, "mul_mat_id_grouped"));
  const Call call = slots("q4_0_packed", {.e = 1, .n = 12, .k = 32, .t = 300, .u = 1});
  CHECK(checkEach(rig, withIds(call, [](int64_t slot) { return slot % 29 == 0 ? 0 : -1; })).size() == 1);
}

TEST_CASE("a lone token of any scale and type is right on e2m1", "[experts]") {
  Rig rig(kernelsOf(kOp, "mul_mat_id_decode"));
  const std::string w = GENERATE("mxfp4", "nvfp4_swizzled");
  for (const auto& [x, scale] : {std::pair{"f32", 0x1p100}, {"bf16", 0x1p-100}, {"f16", 0x1p12}, {"f16", 0x1p-16}}) {
    for (const double deviation : {0x1p-20, 0x1p15}) {
      CAPTURE(w, x, scale, deviation);
      Call call = slots(w + "_packed", {.e = 2, .n = 130, .k = 288, .t = 1}, x);
      call.inputs["x"] = randomTensor(*findFormat(x), {1, 1, 288}, 3, scale);
      call.inputs["w"] = randomTensor(*findFormat(w), {2, 130, 288}, 4, deviation);
      CHECK_THAT(problemOf(kOp, rig.run(call)), isEmpty());
    }
  }
}

TEST_CASE("ids may repeat, be invalid, skip an expert or all name one", "[experts]") {
  Rig rig(kernelsOf(kOp));
  constexpr std::array<double, 9> kMixed{-1, 0, 4, 3, 3, 3, INT32_MIN, INT32_MAX, 1};
  for (const std::string w : {"q4_0", "q4_0_packed"}) {
    for (const int64_t n : {17, 20}) {
      CAPTURE(w, n);
      const Call call = slots(w, {.e = 4, .n = n, .k = 64, .t = 3, .u = 3});
      CHECK_FALSE(checkEach(rig, withIds(call, [&](int64_t slot) { return kMixed.at(slot); })).empty());
      checkEach(rig, withIds(call, [](int64_t) { return -1; }));
    }
  }
  // One expert has several groups, of which the last is not full; or each has one slot.
  Rig routed(builtinOp(kOp));
  const Call many = slots("q4_0_packed", {.e = 70, .n = 5, .k = 32, .t = 47, .u = 3});
  const Outcome crowded = routed.run(withIds(many, [](int64_t) { return 69; }));
  CHECK_THAT(problemOf(kOp, crowded), isEmpty());
  CHECK(crowded.instance.kernel == "mul_mat_id_grouped");
  CHECK_THAT(problemOf(kOp, routed.run(withIds(many, [](int64_t slot) { return slot % 3 == 0 ? slot / 3 : 70; }))),
             isEmpty());
  CHECK_THAT(problemOf(kOp, routed.run(slots("q4_0_packed", {.e = 3, .n = 5, .k = 32, .t = 530, .u = 1}))), isEmpty());
}

TEST_CASE("NaN in one token's row reaches only its own valid slots, at any scale of the others", "[experts]") {
  Rig rig(kernelsOf(kOp));
  const int64_t n = GENERATE(19, 20);
  Call call = withIds(slots("q8_0_packed", {.e = 2, .n = n, .k = 64, .t = 4}), [](int64_t slot) { return slot % 3; });
  std::vector<double> values = decodeTensor(randomTensor(formatOf(Element::F32), {4, 1, 64}, 3));
  const std::array<double, 4> scales{0x1p100, NAN, 0x1p-100, 1};
  for (size_t i = 0; i < values.size(); ++i) values[i] *= scales.at(i / 64);
  call.inputs["x"] = encodeTensor(formatOf(Element::F32), {4, 1, 64}, values);
  CHECK(checkEach(rig, call) == kPackedKernels);
}

TEST_CASE("mul_mat_id is right in bf16 at K = 90, 92, 1472 and 1480", "[experts]") {
  Rig rig(builtinOp(kOp));
  for (const std::string w : {"bf16", "bf16_packed"}) {
    for (const int64_t k : {90, 92, 1472, 1480}) {
      CAPTURE(w, k);
      for (const int64_t t : {1, 5}) CHECK_THAT(problemOf(kOp, rig.run(slots(w, {.e = 2, .k = k, .t = t}))), isEmpty());
    }
  }
}

TEST_CASE("an empty mul_mat_id launches nothing, and one without experts or values writes zeros", "[experts]") {
  Rig rig(builtinOp(kOp));
  for (const std::string w : {"f32", "q4_K_packed"}) {
    CAPTURE(w);
    for (const Sizes& sizes : {Sizes{.n = 0}, Sizes{.t = 0}, Sizes{.u = 0}}) {
      const Outcome outcome = rig.run(slots(w, sizes));
      CHECK_THAT(outcome.problem(), isEmpty());
      CHECK_FALSE(outcome.isLaunched);
    }
    for (const Sizes& sizes : {Sizes{.e = 0}, Sizes{.k = 0}}) {
      const Outcome outcome = rig.run(slots(w, sizes));
      REQUIRE_THAT(outcome.problem(), isEmpty());
      CHECK(decodeTensor(outcome.outputs.at("y")) == std::vector(3 * 2 * 19, 0.0));
    }
  }
}

TEST_CASE("with batch invariance, a token's slots have the same bits alone and among others", "[experts]") {
  Rig rig([](Sources& sources) { return batchInvariant(builtinOp(kOp)(sources)); });
  // Only the first token's first slot names an expert. Decoding would split its K by the number of slots.
  const auto first = [&](int64_t t) {
    const Call call = slots("q4_0_packed", {.e = 48, .n = 48, .k = 1792, .t = t, .u = 3});
    const Outcome outcome = rig.run(withIds(call, [](int64_t slot) { return slot == 0 ? 5 : -1; }));
    REQUIRE_THAT(problemOf(kOp, outcome), isEmpty());
    const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
    return std::vector(y.begin(), y.begin() + 48);
  };
  CHECK(first(1) == first(kInvariantTokens));
}

TEST_CASE("the reference of mul_mat_id finds a slot with another expert's product", "[experts]") {
  const Outcome outcome = Rig(builtinOp(kOp)).run(withIds(slots("f32", {}), [](int64_t) { return 1; }));
  for (const double id : {0, -1}) {
    const Call other = withIds(slots("f32", {}), [&](int64_t slot) { return slot == 5 ? id : 1; });
    const Comparison comparison =
        checkMulMatId(outcome.inputs.at("w"), outcome.inputs.at("x"), other.inputs.at("ids"), outcome.outputs.at("y"));
    CHECK(comparison.failedOutputs == 19);
  }
}

TEST_CASE("a stack of experts can be repeated as it is stored, or packed", "[experts]") {
  Sources sources(builtinLibrary());
  Packer packer(sources, 90);
  const Format& packed = *packer.findPacked("q4_g64_packed");
  const HostTensor two = randomTensor(*packed.base, {2, 5, 64}, 1);
  const HostTensor five = repeatExperts(two, 5);
  CHECK_THAT(firstDifference(matrixOf(five, 3), matrixOf(two, 1)), isEmpty());
  CHECK(std::ranges::equal(repeatExperts(packer.pack(two, packed, false), 5).bytes,
                           packer.pack(five, packed, false).bytes));
}

TEST_CASE("huge requests to mul_mat_id stay within the grid's limits, with a workspace linear in T", "[experts]") {
  Rig rig(builtinOp(kOp));
  for (const std::string w : {"q4_K", "q4_K_packed"}) {
    const auto route = [&](int64_t t) {
      const Call call = sketchOf(w, {.e = 256, .n = 7168, .k = 2048, .t = t, .u = 8});
      const Choice choice = rig.dispatcher(call.types).route(rig.sketch(call));
      REQUIRE(choice);
      CHECK(std::ranges::max(choice.grid) <= INT32_MAX);
      return choice.workspaceBytes;
    };
    CAPTURE(w);
    CHECK(route(56000) <= 7 * route(8192));
    route(1 << 30);
  }
}

TEST_CASE("mul_mat_id is right with more slots than a grid's axis has blocks", "[experts][large]") {
  if (testedGpu() == nullptr) {
    WARN("Skipped: too large for the simulator");
    return;
  }
  Rig rig(builtinOp(kOp));
  for (const std::string w : {"q4_0", "q4_0_packed"}) {
    for (const int64_t t : {8192, 70000})
      CHECK_THAT(problemOf(kOp, rig.run(slots(w, {.e = 128, .n = 19, .k = 64, .t = t, .u = 8}))), isEmpty());
  }
}

TEST_CASE("no index of mul_mat_id wraps when y has over 2^31 values", "[experts][large][huge]") {
  if (testedGpu() == nullptr) {
    WARN("Skipped: too large for the simulator");
    return;
  }
  constexpr int64_t kTokens = 56000;
  Outcome outcome =
      Rig(builtinOp(kOp)).run(slots("q4_0_packed", {.e = 16, .n = 7168, .k = 32, .t = kTokens, .u = 8}, "f32", "f16"));
  REQUIRE_THAT(outcome.problem(), isEmpty());
  for (int64_t t = kTokens - 1; t >= 0; t -= 997) {
    const auto tokenOf = [&](HostTensor tensor) {
      const size_t size = tensor.bytes.size() / kTokens;
      tensor.shape[0] = 1;
      tensor.bytes = tensor.bytes.subspan(t * size, size);
      return tensor;
    };
    const Comparison comparison = checkMulMatId(outcome.inputs.at("w"), tokenOf(outcome.inputs.at("x")),
                                                tokenOf(outcome.inputs.at("ids")), tokenOf(outcome.outputs.at("y")));
    INFO("token " << t << ": " << comparison.message);
    CHECK(comparison.passed);
  }
}

TEST_CASE("stored experts take the tensor cores for many tokens") {
  Rig rig(builtinOp("mul_mat_id"));
  for (const auto& [w, x] : {std::pair{"q4_K", "f32"}, {"mxfp4", "f16"}, {"bf16", "f32"}}) {
    // The random ids run past the experts at both ends.
    const Outcome outcome =
        rig.run({{{"E", 20}, {"N", 140}, {"K", 256}, {"T", 30}, {"U", 3}, {"U_OR_1", 3}}, {{"w", w}, {"x", x}}});
    CHECK(outcome.instance.kernel == "mul_mat_id_stored");
    CHECK_THAT(problemOf("mul_mat_id", outcome), isEmpty());
  }
}

}  // namespace
}  // namespace tenon
