// `attention` on each of its kernels, against its reference and against what must not change its bits.
#include "dispatcher/invariance.h"
#include "tests/kernels/arch.h"
#include "tests/kernels/layer.h"

namespace tenon {
namespace {

// With so few multiprocessors, a hundred tokens fill the GPU.
constexpr int kSmallGpu = 2;

struct Heads {
  int64_t tokens, groups, sharers, keys, head;
  int64_t values = head;
};

Call attention(const Heads& heads, TypeNames types = {}, Values more = {}) {
  const bool isTransposed = more.contains("transposed");
  more.insert({{"T", heads.tokens}, {"G", heads.groups}, {"Q", heads.sharers}, {"S", heads.keys}, {"D", heads.head}});
  more.insert({{"A", isTransposed ? heads.values : heads.keys}, {"B", isTransposed ? heads.keys : heads.values}});
  more.insert({{"P", 0}, {"H", 0}, {"R", 0}, {"transposed", 0}, {"causal", 0}, {"window", 0}});
  types.insert({{"q", "f32"}, {"y", "f32"}, {"k", "f16"}, {"v", "f16"}, {"mask", "f16"}});
  return {.values = std::move(more), .types = std::move(types), .multiprocessors = kSmallGpu};
}

Layer layerWith(double factor, double cap = 0, double maxBias = 0) {
  return Layer("attention", {{"factor", factor}, {"cap", cap}, {"max_bias", maxBias}});
}

TypeNames caches(const std::string& k, const std::string& v) { return {{"k", k}, {"v", v}}; }

void edit(Call& call, const std::string& name, const std::function<void(std::vector<double>&)>& change) {
  HostTensor& tensor = call.inputs.at(name);
  std::vector<double> values = decodeTensor(tensor);
  change(values);
  tensor = encodeTensor(*tensor.format, tensor.shape, values);
}

// So that they can be edited.
Call withInputs(Call call) {
  const Values& n = call.values;
  const auto draw = [&](const std::string& name, const Shape& shape) {
    const HostTensor drawn = randomTensor(formatOf(Element::F32), shape, call.inputs.size() + 1);
    call.inputs[name] = tensorOf(call.types.at(name), shape, decodeTensor(drawn));
  };
  draw("q", {n.at("T"), n.at("G"), n.at("Q"), n.at("D")});
  draw("k", {n.at("G"), n.at("S"), n.at("D")});
  draw("v", {n.at("G"), n.at("A"), n.at("B")});
  return call;
}

void setMask(Call& call, const std::function<double(int64_t token, int64_t key)>& at) {
  const int64_t tokens = call.values["P"] = call.values.at("T");
  const int64_t keys = call.values.at("R") > 0 ? call.values.at("R") : call.values.at("S");
  std::vector<double> mask(tokens * keys);
  for (int64_t i = 0; i < tokens * keys; ++i) mask[i] = at(i / keys, i % keys);
  call.inputs["mask"] = tensorOf(call.types.at("mask"), {tokens, keys}, mask);
}

TEST_CASE("attention is right for each size of head, and takes the kernel that is meant for it", "[attention]") {
  const auto [heads, kernel] = GENERATE(table<Heads, std::string>({{{70, 1, 3, 421, 64}, "attend_whole"},
                                                                   {{131, 1, 1, 300, 96}, "attend_whole"},
                                                                   {{33, 2, 4, 530, 128}, "attend_whole"},
                                                                   {{35, 1, 4, 170, 192, 128}, "attend_whole"},
                                                                   {{18, 1, 8, 70, 512}, "attend_whole"},
                                                                   {{17, 1, 8, 70, 576, 512}, "attend_whole"},
                                                                   {{5, 1, 7, 999, 40}, "attend_parts"},
                                                                   {{17, 1, 2, 300, 256}, "attend_parts"},
                                                                   {{1, 1, 20, 130, 576, 512}, "attend_parts"},
                                                                   {{1, 1, 11, 2100, 128}, "attend_decode"},
                                                                   {{1, 1, 11, 1000, 128}, "attend_in_cluster"},
                                                                   {{1, 2, 1, 300, 72, 48}, "attend_in_cluster"},
                                                                   {{1, 1, 2, 2100, 256}, "attend_decode"},
                                                                   {{3, 2, 2, 70, 37, 5}, "attend_general"},
                                                                   {{3, 1, 2, 0, 64}, "attend_general"}}));
  Layer layer = layerWith(0.11);
  Call call = attention(heads, {}, {{"causal", 1}});
  CAPTURE(heads.tokens, heads.head);
  if (isHopper()) {
    layer.run(call);
    CHECK(layer.instance().kernel == kernel);
  }
  call.arch = 80;
  layer.run(call);
}

TEST_CASE("attention takes each type of cache, of queries and of results", "[attention]") {
  const auto [q, k, v] = GENERATE(table<std::string, std::string, std::string>({{"f16", "q8_0", "q8_0"},
                                                                                {"bf16", "bf16", "bf16"},
                                                                                {"f32", "q4_0", "f8_e5m2"},
                                                                                {"f32", "f8_e4m3", "q4_0"},
                                                                                {"bf16", "f16", "bf16"},
                                                                                {"f32", "f32", "q8_0"}}));
  Layer layer = layerWith(0.1);
  for (const int64_t tokens : {1, 3, 20, 40}) {
    CAPTURE(q, k, v, tokens);
    layer.run(withInputs(attention({tokens, 1, 4, 270, 128}, {{"q", q}, {"y", q}, {"k", k}, {"v", v}})));
  }
}

TEST_CASE("attention applies windows, caps, slopes, sinks and lists of rows", "[attention]") {
  const int64_t tokens = GENERATE(1, 9, 50);
  const Heads heads{tokens, 2, 3, 450, 64};
  CAPTURE(tokens);
  layerWith(-0.3).run(attention(heads, {}, {{"causal", 1}, {"window", 280}, {"H", 2}}));
  layerWith(0.5, 3, 8).run(attention(heads, {}, {{"causal", 1}}));
  layerWith(0.1).run(attention({tokens, 1, 4, tokens / 2, 64}, {}, {{"causal", 1}}));

  Call sunk = attention(heads, {}, {{"H", 2}});
  sunk.inputs["sinks"] = tensorOf("f32", {2, 3}, std::vector(6, 40.0));
  layerWith(1).run(sunk);

  Call listed = attention(heads, {}, {{"R", 150}});
  std::vector<double> rows(150);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<double>(i * 37 % 460) - 3;
  listed.inputs["rows"] = tensorOf("i32", {150}, rows);
  setMask(listed,
          [](int64_t t, int64_t s) { return (t + s) % 5 == 0 ? -kInfinity : -0.1 * static_cast<double>(s % 7); });
  layerWith(0.1, 0, 4).run(listed);
}

TEST_CASE("attention is right under masks that close steps and whole rows", "[attention]") {
  const Heads heads =
      GENERATE(Heads{1, 1, 4, 8300, 64}, Heads{7, 2, 3, 96, 64}, Heads{17, 1, 5, 544, 64}, Heads{70, 1, 4, 1000, 128});
  const bool isTransposed = GENERATE(false, true);
  // Queries beyond f16 are scaled into it.
  const double size = isTransposed ? 1 : 0x1p40;
  Call call = withInputs(
      attention(heads, {{"mask", isTransposed ? "f32" : "f16"}}, isTransposed ? Values{{"transposed", 1}} : Values{}));
  edit(call, "q", [&](std::vector<double>& q) { std::ranges::for_each(q, [&](double& value) { value *= size; }); });
  setMask(call, [&](int64_t t, int64_t s) {
    const bool isOpen = (t > 0 || heads.tokens == 1) && s >= heads.keys / 7 + t && s < heads.keys * 3 / 4 + t;
    return isOpen ? 0 : -kInfinity;
  });
  call.placements["v"] = {call.values.at("B") + 64, 0};
  CAPTURE(heads.tokens, isTransposed);
  CHECK((layerWith(0.2 / size).run(call)[0] == 0) == (heads.tokens > 1));
}

TEST_CASE("attention follows logits that rise from step to step, and huge ones", "[attention]") {
  const int64_t tokens = GENERATE(1, 4, 40);
  Call call = attention({tokens, 1, 4, 700, 64}, {{"mask", "f32"}});
  CAPTURE(tokens);
  for (const double rise : {0.03, 1.0, 1e7}) {
    setMask(call, [&](int64_t t, int64_t s) { return rise * static_cast<double>((s + t) % 690); });
    layerWith(0.1).run(call);
  }
  // The least float is no minus infinity.
  setMask(call, [](int64_t, int64_t s) { return s == 300 ? std::numeric_limits<float>::lowest() : -kInfinity; });
  layerWith(0.1).run(call);
  setMask(call, [](int64_t, int64_t s) { return s < 300 ? std::numeric_limits<float>::lowest() : 0; });
  layerWith(0.1).run(call);
  for (const double peak : {-1e38, 3e38}) {
    setMask(call, [&](int64_t, int64_t s) { return s == 300 ? peak : std::numeric_limits<float>::lowest(); });
    layerWith(0.1).run(call);
  }
}

TEST_CASE("attention keeps small weights and small values beside large ones, and values near the largest bf16",
          "[attention]") {
  const int64_t tokens = GENERATE(1, 4, 40);
  CAPTURE(tokens);
  for (const char* cache : {"f16", "q8_0"}) {
    Call call = withInputs(attention({tokens, 1, 4, 300, 64}, caches(cache, cache)));
    edit(call, "v", [](std::vector<double>& v) { std::fill_n(v.begin(), 64, 0.0); });
    setMask(call, [](int64_t, int64_t s) { return s == 0 ? 0 : -19; });
    layerWith(0.01).run(call);
  }
  Call mixed = withInputs(attention({tokens, 1, 4, 200, 64}, caches("q8_0", "q8_0")));
  edit(mixed, "v", [](std::vector<double>& v) {
    for (size_t i = 0; i < v.size(); ++i) v[i] *= i % 64 < 32 ? 1e5 : 1e-3;
  });
  layerWith(0.1).run(mixed);
  Call large = withInputs(attention({tokens, 1, 4, 200, 64}, caches("bf16", "bf16")));
  edit(large, "v", [](std::vector<double>& v) { std::ranges::for_each(v, [](double& value) { value *= 1e37; }); });
  layerWith(0.1).run(large);
}

TEST_CASE("attention is right where a block of codes holds more than an f16", "[attention]") {
  const int64_t tokens = GENERATE(1, 20, 40);
  Call call = withInputs(attention({tokens, 1, 4, 200, 64}, caches("q8_0", "q8_0")));
  edit(call, "v", [](std::vector<double>& v) { v[64 * 150 + 40] = 3e6; });
  CAPTURE(tokens);
  CHECK(std::ranges::max(layerWith(0.1).run(call)) > 1e3);
  edit(call, "k", [](std::vector<double>& k) { k[64 * 20 + 3] = -1e5; });
  layerWith(1e-5).run(call);
}

TEST_CASE("a closed key changes no bit of a query's result, whatever it holds", "[attention]") {
  const int64_t tokens = GENERATE(1, 6, 130);
  const bool isTransposed = GENERATE(false, true);
  const int64_t head = (tokens > 6) == isTransposed ? 64 : 128;
  constexpr int64_t kKeys = 64;
  Layer layer = layerWith(0.1);
  Call call =
      withInputs(attention({tokens, 1, 2, kKeys, head}, {}, isTransposed ? Values{{"transposed", 1}} : Values{}));
  // Three sequences share the tiles of queries and the steps of keys, and the last keys are open for none.
  setMask(call, [](int64_t t, int64_t s) { return s % 3 == t % 3 && s < kKeys - 4 ? 0 : -kInfinity; });
  const std::vector<double> clean = layer.run(call);

  edit(call, "k", [&](std::vector<double>& k) {
    k[1 * head + 5] = k[61 * head] = NAN;
    k[62 * head + 9] = kInfinity;
  });
  edit(call, "v", [&](std::vector<double>& v) {
    const auto value = [&](int64_t s, int64_t d) -> double& { return v[isTransposed ? d * kKeys + s : s * head + d]; };
    value(2, 7) = value(35, 8) = value(63, 9) = kInfinity;
    value(38, 8) = value(41, 9) = -kInfinity;
    value(4, 7) = value(60, 0) = NAN;
  });
  const std::vector<double> y = layer.run(call);
  const int64_t length = 2 * head;
  for (int64_t t = 0; t < tokens; t += 3)
    CHECK(std::equal(y.begin() + t * length, y.begin() + (t + 1) * length, clean.begin() + t * length));
  if (tokens == 1) return;
  CHECK(std::isnan(y[length]));
  CHECK(y[2 * length + 7] == kInfinity);
  CHECK(std::isnan(y[2 * length + 8]));
  CHECK(y[2 * length + 9] == -kInfinity);
  CHECK(y[2 * length + 10] == clean[2 * length + 10]);
}

TEST_CASE("a few tokens on few keys take the largest clusters that fit", "[attention]") {
  Layer layer = layerWith(0.1);
  const auto [tokens, blocks] = GENERATE(table<int64_t, int64_t>({{2, 8}, {4, 4}, {7, 2}, {16, 1}}));
  Call call = attention({tokens, 7, 2, 600, 64}, {}, {{"causal", 1}});
  call.multiprocessors = kUsualMultiprocessors;
  layer.run(call);
  if (testedGpu() != nullptr) return;
  CHECK(layer.instance().kernel == "attend_in_cluster");
  CHECK(layer.instance().tuning.at("BLOCKS") == blocks);
}

TEST_CASE("slices that share the GPU take fewer parts of the keys", "[attention]") {
  Layer layer = layerWith(0.1);
  const auto [tokens, kernel] =
      GENERATE(table<int64_t, std::string>({{1, "attend_in_cluster"}, {3, "attend_parts"}, {40, "attend_whole"}}));
  Call call = attention({tokens, 1, 4, 300, 64}, {}, {{"slices", 200}});
  call.multiprocessors = kUsualMultiprocessors;
  layer.run(call);
  if (isHopper()) CHECK(layer.instance().kernel == kernel);
  call.values["slices"] = 50;
  layer.run(call);
  for (const int64_t slices : {-1, 0, 2}) layer.run(attention({tokens, 1, 1, 4200, 64}, {}, {{"slices", slices}}));
}

TEST_CASE("on the invariant routes, closed keys at the end of a cache change no bit", "[attention]") {
  const std::string cache = GENERATE("f16", "q8_0");
  const int multiprocessors = GENERATE(kSmallGpu, kUsualMultiprocessors);
  Rig rig([](Sources& sources) { return batchInvariant(builtinOp("attention")(sources)); });
  const Call longest = withInputs(attention({1, 1, 4, 8448, 64}, caches(cache, cache)));
  const auto resultWith = [&](int64_t keys) {
    Call call = attention({1, 1, 4, keys, 64}, caches(cache, cache), {{"factor", std::bit_cast<uint32_t>(0.1F)}});
    call.multiprocessors = multiprocessors;
    call.inputs = longest.inputs;
    for (const char* name : {"k", "v"}) {
      const std::vector<double> all = decodeTensor(longest.inputs.at(name));
      call.inputs[name] = tensorOf(cache, {1, keys, 64}, {all.begin(), all.begin() + 64 * keys});
    }
    setMask(call, [](int64_t, int64_t s) { return s < 700 ? 0 : -kInfinity; });
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    return decodeTensor(outcome.outputs.at("y"));
  };
  const std::vector<double> shortest = resultWith(768);
  for (const int64_t keys : {1024, 8448}) CHECK(resultWith(keys) == shortest);
}

TEST_CASE("attention's invariant routes give a token the same bits in each batch of up to 16", "[attention]") {
  const std::string cache = GENERATE("f16", "q8_0");
  Rig rig([](Sources& sources) { return batchInvariant(builtinOp("attention")(sources)); });
  const Call whole = withInputs(attention({16, 1, 5, 600, 64}, caches(cache, cache)));
  const auto lastOf = [&](int64_t tokens) {
    Call call = whole;
    call.values.insert({{"factor", std::bit_cast<uint32_t>(0.1F)}, {"cap", 0}, {"max_bias", 0}});
    call.values["T"] = tokens;
    const std::vector<double> q = decodeTensor(whole.inputs.at("q"));
    call.inputs["q"] = tensorOf("f32", {tokens, 1, 5, 64}, {q.end() - tokens * 5 * 64, q.end()});
    setMask(call, [&](int64_t t, int64_t s) { return s < 520 - 20 * (tokens - t) ? 0 : -kInfinity; });
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
    return std::vector(y.end() - 5 * 64, y.end());
  };
  const std::vector<double> alone = lastOf(1);
  for (const int64_t tokens : {2, 13, 16}) CHECK(lastOf(tokens) == alone);
}

}  // namespace
}  // namespace tenon
