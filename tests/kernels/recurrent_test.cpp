// The recurrent layers, token by token and in chunks.
#include "tests/kernels/layer.h"

namespace tenon {
namespace {

// Each is `formula` of a normal sample.
HostTensor drawn(const Shape& shape, uint64_t seed, const std::function<double(double)>& formula) {
  std::vector<double> values = decodeTensor(randomTensor(formatOf(Element::F32), shape, seed));
  std::ranges::transform(values, values.begin(), formula);
  return tensorOf("f32", shape, values);
}

double small(double x) { return 0.08 * x; }
double share(double x) { return 1 / (1 + std::exp(-x)); }
double negative(double x) { return -0.2 * std::abs(x); }

struct Sizes {
  int64_t tokens, length, snapshots;
  bool isByValue = false;  // the decay
};

// Two sequences, of which the second names no slot.
Call callOf(const Sizes& sizes) {
  return {{{"B", 2},
           {"T", sizes.tokens},
           {"G", 2},
           {"H", 6},
           {"D", sizes.length},
           {"C", sizes.isByValue ? sizes.length : 1},
           {"M", 3},
           {"I", 2},
           {"S", sizes.snapshots}},
          {},
          {{"slots", tensorOf("i32", {2}, {2, -1})}}};
}

Call deltaCall(const Sizes& sizes) {
  Call call = callOf(sizes);
  call.values["DV"] = 70;
  call.inputs["k"] = drawn({2, sizes.tokens, 2, sizes.length}, 11, small);
  call.inputs["gates"] = drawn({2, sizes.tokens, 6, call.values["C"]}, 12, negative);
  call.inputs["betas"] = drawn({2, sizes.tokens, 6}, 13, share);
  return call;
}

const std::vector<Sizes> kSteps{{1, 128, 1}, {5, 16, 3, true}, {3, 37, 0}, {2, 260, 2, true}};
const std::vector<Sizes> kChunks{{64, 128, 1}, {75, 40, 0}};

TEST_CASE("the delta rule is right in steps, with snapshots, and in chunks", "[recurrent]") {
  Layer layer("delta_rule", {{"factor", 0.25}});
  for (const Sizes& sizes : kSteps) layer.run(deltaCall(sizes));
  for (const Sizes& sizes : kChunks) {
    layer.run(deltaCall(sizes));
    CHECK(layer.instance().kernel == "scan_delta_chunks");
  }
  Call portable = deltaCall(kChunks.back());
  portable.arch = 80;
  layer.run(portable);
}

TEST_CASE("chunks keep small gates after huge ones, and keys that are all alike", "[recurrent]") {
  Call call = deltaCall({70, 64, 1});
  call.inputs["gates"] = drawn({2, 70, 6, 1}, 1, [](double x) {
    return x > 2.2 ? -kInfinity : x > 1.8 ? -1e6 : -1e-3;
  });
  call.inputs["k"] = drawn({2, 70, 2, 64}, 2, [](double x) { return 0.12 + 0.01 * x; });
  Layer("delta_rule", {{"factor", 1}}).run(call);
}

TEST_CASE("chunks stay accurate where each token reflects the state along nearly one key", "[recurrent]") {
  Call call = deltaCall({200, 64, 1});
  call.inputs["gates"] = drawn({2, 200, 6, 1}, 1, [](double) { return -1e-3; });
  call.inputs["k"] = drawn({2, 200, 2, 64}, 2, [](double x) { return 0.1245 + 0.001 * x; });
  call.inputs["betas"] = drawn({2, 200, 6}, 3, [](double x) { return 2 - 0.01 * share(x); });
  Layer("delta_rule", {{"factor", 1}}).run(call);
}

TEST_CASE("a NaN in a chunk does not reach the tokens before it", "[recurrent]") {
  Call call = deltaCall({70, 64, 0});
  const auto [name, shape] =
      GENERATE(table<std::string, Shape>({{"k", {2, 70, 2, 64}}, {"v", {2, 70, 6, 70}}, {"betas", {2, 70, 6}}}));
  std::vector<double> values = decodeTensor(drawn(shape, 1, small));
  values[values.size() / 140 * 50] = std::numeric_limits<double>::quiet_NaN();
  call.inputs[name] = tensorOf("f32", shape, values);
  const std::vector<double> y = Layer("delta_rule", {{"factor", 1}}).run(call);
  CHECK(std::ranges::find_if(y, [](double x) { return std::isnan(x); }) - y.begin() == 50 * 6 * 70);
}

TEST_CASE("Mamba's scan is right in steps, with snapshots, and in chunks", "[recurrent]") {
  Layer layer("selective_scan");
  const auto run = [&](const Sizes& sizes, int64_t rows) {
    Call call = callOf(sizes);
    call.values["P"] = rows;
    call.inputs["rates"] = drawn({6, call.values["C"]}, 1, negative);
    layer.run(call);
  };
  for (const Sizes& sizes : kSteps) run(sizes, sizes.isByValue ? 1 : 20);
  for (const Sizes& sizes : kChunks) {
    run(sizes, 70);
    CHECK(layer.instance().kernel == "scan_selective_chunks");
  }
}

TEST_CASE("RWKV and linear attention are right, with snapshots", "[recurrent]") {
  for (const Sizes& sizes : kSteps) {
    const Shape token{2, sizes.tokens, 6, sizes.length};
    Call call = callOf(sizes);
    for (const char* name : {"G", "C"}) call.values.erase(name);
    call.values["DV"] = 20;
    call.inputs["decay"] = drawn(token, 1, share);
    Call attended = call;
    attended.values["Z"] = sizes.isByValue ? 6 : 0;
    Layer("linear_attention", {{"factor", 0.5}}).run(attended);
    call.inputs.insert({{"a", drawn(token, 2, small)}, {"b", drawn(token, 3, small)}});
    Layer("rwkv7").run(call);
  }
}

TEST_CASE("a short convolution goes on from its past, and leaves the next", "[recurrent]") {
  Layer layer("short_conv");
  for (const int64_t tokens : {1, 19})
    layer.run({{{"B", 2},
                {"C", 130},
                {"P", 3},
                {"T", tokens},
                {"W", 4},
                {"Z", tokens == 1 ? 130 : 0},
                {"U", tokens},
                {"N", 3},
                {"function", tokens == 1 ? 24 : 0}}});
}

}  // namespace
}  // namespace tenon
