// sparse_moe on the tested device, in four launches and composed of other ops.
#include <cmath>
#include <set>

#include "dispatcher/invariance.h"
#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

constexpr const char* kOp = "sparse_moe";

struct Profile {
  std::string routed = "q4_0_packed";
  std::string down = "q5_0_packed";
  std::string shared = "q8_0_packed";
};

struct Sizes {
  int64_t t = 1;
  int64_t e = 6;
  int64_t u = 2;
  int64_t h = 64;
  int64_t i = 32;
  int64_t j = 32;
  int64_t sharedRows = 1;
};

// Without inputs.
Call sketchOf(const Sizes& sizes, const Profile& profile = {}) {
  return {{{"T", sizes.t},
           {"E", sizes.e},
           {"U", sizes.u},
           {"H", sizes.h},
           {"I", sizes.i},
           {"J", sizes.j},
           {"ZERO_OR_1", sizes.sharedRows}},
          {{"G", profile.routed}, {"D", profile.down}, {"S", profile.shared}}};
}

// The weights keep every stage near 1, so that each expert and the residual count in the result.
Call layer(const Sizes& sizes, const Profile& profile = {}, const std::string& router = "f32") {
  Call call = sketchOf(sizes, profile);
  const auto add = [&](const std::string& name, const std::string& type, const Shape& shape) {
    const double deviation = 1 / std::sqrt(std::max(static_cast<double>(shape.back()), 1.0));
    const uint64_t seed = 20 + call.inputs.size();
    call.inputs[name] = randomTensor(*findFormat(type.substr(0, type.find("_packed"))), shape, seed, deviation);
  };
  add("router", router, {sizes.e, sizes.h});
  add("shared_router", router, {sizes.sharedRows, sizes.h});
  for (const std::string name : {"gate", "up"}) {
    add(name, profile.routed, {sizes.e, sizes.i, sizes.h});
    add("shared_" + name, profile.shared, {sizes.j, sizes.h});
  }
  add("down", profile.down, {sizes.e, sizes.h, sizes.i});
  add("shared_down", profile.shared, {sizes.h, sizes.j});
  return call;
}

HostTensor edited(const HostTensor& tensor, const std::function<void(std::vector<double>&)>& edit) {
  std::vector<double> values = decodeTensor(tensor);
  edit(values);
  return encodeTensor(*tensor.format, tensor.shape, values);
}

// The first tuning of each route, wanted or not.
class EachRoute {
 public:
  std::vector<Outcome> run(const Call& call) {
    std::vector<Outcome> outcomes{decoding_.run(call), composed_.run(call)};
    if (call.values.at("U") * call.values.at("T") > 0) outcomes.push_back(grouped_.run(call));
    // Where the kernels for decoding lack shared memory, the op takes the others.
    if (!isHopper() && !outcomes.front().refusal.empty()) outcomes.erase(outcomes.begin());
    for (const Outcome& outcome : outcomes) REQUIRE_THAT(problemOf(kOp, outcome), isEmpty());
    return outcomes;
  }

 private:
  static Rig::Load only(const std::string& kernel) {
    return [kernel](Sources& sources) {
      RouteTable table = builtinOp(kOp)(sources);
      keepRoutesTo(table, kernel);
      return table;
    };
  }

  Rig decoding_{only("routed_swiglu")};
  Rig grouped_{only("grouped_swiglu")};
  Rig composed_{only("add_experts")};
};

TEST_CASE("sparse_moe is right for each profile of codecs, in decoding and in prefill", "[experts][formats]") {
  const Profile profile = GENERATE(Profile{"q4_g64_packed", "q5_g64_packed", "q8_g32_packed"},
                                   Profile{"q4_g64_packed", "q6_g64_packed", "q8_g32_packed"},
                                   Profile{"q8_g32_packed", "q8_g32_packed", "q8_g32_packed"},
                                   Profile{"nvfp4_swizzled_packed", "nvfp4_swizzled_packed", "nvfp4_swizzled_packed"},
                                   Profile{"q4_K_packed", "q6_K_packed", "q4_K_packed"});
  CAPTURE(profile.routed, profile.down);
  Rig rig(builtinOp(kOp));
  for (const auto& [t, kernel] : {std::pair{1, "routed_swiglu"}, {5, "grouped_swiglu"}}) {
    const Outcome outcome = rig.run(layer({.t = t, .e = 3, .h = 256, .i = 256, .j = 256}, profile, "bf16"));
    CHECK_THAT(problemOf(kOp, outcome), isEmpty());
    CHECK(outcome.instance.kernel == kernel);
  }
}

TEST_CASE("sparse_moe takes stored weights, also beside packed ones, and any size", "[experts]") {
  Rig rig(builtinOp(kOp));
  const std::string swizzled = "nvfp4_swizzled";
  CHECK_THAT(problemOf(kOp, rig.run(layer({.t = 3, .h = 80, .i = 48}, {swizzled, swizzled, swizzled}))), isEmpty());
  const Call odd = layer({.t = 9, .e = 5, .h = 33, .i = 7, .j = 5}, {"f32", "bf16_packed", "f16"}, "f16");
  CHECK_THAT(problemOf(kOp, rig.run(placed(odd, {{"x", {35, 1}}, {"router", {34, 1}}}))), isEmpty());
}

TEST_CASE("each tuning of sparse_moe is right on ragged, strided operands", "[experts]") {
  Rig rig(builtinOp(kOp));
  // More slots than a block takes at once, and more tokens than it does.
  Call call = placed(
      layer({.t = 5, .e = 11, .u = 9, .h = 260, .i = 20, .j = 36}, {"f16_packed", "bf16_packed", "f16_packed"}, "f16"),
      {{"x", {268, 4}}, {"router", {264, 4}}, {"ids", {10, 1}}, {"y", {261, 1}}});
  call.types.insert({{"x", "bf16"}, {"y", "f16"}});
  std::set<std::string> kernels;
  for (const Outcome& outcome : rig.runEach(call)) {
    CHECK_THAT(problemOf(kOp, outcome), isEmpty());
    kernels.insert(outcome.instance.kernel);
  }
  CHECK(kernels == std::set<std::string>{"add_experts", "grouped_swiglu", "routed_swiglu"});
}

TEST_CASE("sparse_moe can overwrite y, whatever that holds", "[experts]") {
  Call call = layer({.t = 2});
  call.values["adds"] = 0;
  call.inputs["y"] = encodeTensor(formatOf(Element::F32), {2, 64}, std::vector<double>(128, NAN));
  for (const Outcome& outcome : EachRoute().run(call))
    CHECK(std::ranges::all_of(decodeTensor(outcome.outputs.at("y")), [](double each) { return std::isfinite(each); }));
}

TEST_CASE("the shared expert, its row of the router and the routed experts may each be absent", "[experts]") {
  EachRoute routes;
  for (const Sizes& sizes : {Sizes{.j = 0, .sharedRows = 0}, Sizes{.j = 0}, Sizes{.sharedRows = 0}, Sizes{.u = 0},
                             Sizes{.t = 18, .e = 1, .u = 1, .j = 96}}) {
    CAPTURE(sizes.j, sizes.sharedRows, sizes.u);
    routes.run(layer(sizes));
  }
  for (const Outcome& outcome : routes.run(layer({.t = 0}))) CHECK_FALSE(outcome.isLaunched);
}

TEST_CASE("the lower id wins a tie in the router", "[experts]") {
  EachRoute routes;
  Call call = layer({.t = 3, .e = 300, .u = 4, .h = 32, .j = 0});
  // Token 0 has one largest logit and then four equal ones, token 1 has their negatives, and token 2 only zeros.
  call.inputs["router"] = edited(call.inputs.at("router"), [](std::vector<double>& values) {
    for (const ptrdiff_t e : {7, 39, 263, 299}) std::fill_n(values.begin() + (32 * e), 32, 0.7);
    std::fill_n(values.begin() + (ptrdiff_t{32} * 100), 32, 0.71);
  });
  call.inputs["x"] = edited(randomTensor(formatOf(Element::F32), {3, 32}, 1), [](std::vector<double>& values) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::abs(values[i]) * std::array{1, -1, 0}.at(i / 32);
  });
  for (const Outcome& outcome : routes.run(call)) {
    const std::vector<double> ids = decodeTensor(outcome.outputs.at("ids"));
    CHECK(std::vector(ids.begin(), ids.begin() + 4) == std::vector<double>{100, 7, 39, 263});
    CHECK(std::vector(ids.begin() + 8, ids.end()) == std::vector<double>{0, 1, 2, 3});
  }
}

TEST_CASE("a token may choose more experts than a warp has lanes", "[experts]") {
  const Outcome outcome = Rig(builtinOp(kOp)).run(layer({.e = 270, .u = 35, .h = 32, .j = 0}));
  CHECK_THAT(problemOf(kOp, outcome), isEmpty());
}

TEST_CASE("NaN in one token gives it valid ids and NaN, and leaves the others alone", "[experts]") {
  EachRoute routes;
  Call call = layer({.t = 3});
  call.inputs["x"] = edited(randomTensor(formatOf(Element::F32), {3, 64}, 1), [](auto& values) { values[70] = NAN; });
  for (const Outcome& outcome : routes.run(call)) {
    const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
    for (size_t i = 0; i < y.size(); ++i) CHECK(std::isnan(y[i]) == (i / 64 == 1));
  }
}

TEST_CASE("with batch invariance, a token of sparse_moe has the same bits alone and among others", "[experts]") {
  Rig rig([](Sources& sources) { return batchInvariant(builtinOp(kOp)(sources)); });
  const auto first = [&](int64_t t) {
    const Outcome outcome = rig.run(layer({.t = t, .e = 32}));
    REQUIRE_THAT(problemOf(kOp, outcome), isEmpty());
    CHECK(outcome.instance.kernel == "add_experts");
    const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
    return std::vector(y.begin(), y.begin() + 64);
  };
  CHECK(first(1) == first(5));
}

TEST_CASE("the reference of sparse_moe finds a wrong choice, and each part that is left out", "[experts]") {
  const Outcome right = Rig(builtinOp(kOp)).run(layer({.t = 2, .u = 3}));
  REQUIRE(compareWithReference(kOp, right).passed);
  Outcome swapped = right;
  swapped.outputs["ids"] = edited(right.outputs.at("ids"), [](auto& ids) { std::swap(ids[1], ids[2]); });
  CHECK_THAT(compareWithReference(kOp, swapped).message, Catch::Contains("comes before"));
  swapped.outputs["ids"] = edited(right.outputs.at("ids"), [](auto& ids) { ids[1] = ids[0]; });
  CHECK_THAT(compareWithReference(kOp, swapped).message, Catch::Contains("stands twice"));
  const auto weakest = static_cast<ptrdiff_t>(decodeTensor(right.outputs.at("ids"))[2]);
  for (const std::string name : {"y", "shared_router", "shared_down", "down"}) {
    CAPTURE(name);
    Outcome other = right;
    other.inputs[name] = edited(right.inputs.at(name), [&](std::vector<double>& values) {
      const ptrdiff_t count = name == "down" ? ptrdiff_t{64} * 32 : std::ssize(values);
      std::fill_n(values.begin() + (name == "down" ? weakest * count : 0), count, 0.0);
    });
    CHECK_FALSE(compareWithReference(kOp, other).passed);
  }
}

TEST_CASE("sparse_moe refuses more slots than experts, and its workspace is linear in T", "[experts]") {
  Rig rig(builtinOp(kOp));
  CHECK_THAT(rig.run(layer({.u = 7})).problem(), Catch::Contains("U <= E"));
  const auto workspace = [&](int64_t t) {
    const Call call = sketchOf({.t = t, .e = 256, .u = 8, .h = 2048, .i = 512, .j = 512});
    const Choice choice = rig.dispatcher(call.types).route(rig.sketch(call));
    REQUIRE(choice);
    return choice.workspaceBytes;
  };
  CHECK(workspace(65536) <= 16 * workspace(4096));
}

}  // namespace
}  // namespace tenon
