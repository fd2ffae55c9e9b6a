// Whole graphs: fusions, results that overlap their inputs, scratch, and replays.
#include <cmath>
#include <numeric>

#include "integrations/ggml/lowering/understood.h"
#include "tests/ggml/builder.h"

namespace tenon::ggml {
namespace {

// Attention, the residual with its norm, and SwiGLU, as llama.cpp writes them.
struct Layer {
  static constexpr int64_t kKeys = 64;

  Layer(Builder& in, int64_t tokens, int64_t head) {
    const int64_t heads = 256 / head;
    Tensor& q = in.permuted(in.input("f32", {head, heads, tokens}), {0, 2, 1, 3});
    Tensor& k = in.permuted(in.input("f16", {head, 2, kKeys}), {0, 2, 1, 3});
    Tensor& mask = in.input("f32", {kKeys, tokens});
    std::vector<double> causal(mask.values());
    for (int64_t i = 0; i < mask.values(); ++i) causal[i] = i % kKeys > 20 + i / kKeys ? -INFINITY : 0;
    in.set(mask, causal);
    Tensor& logits = in.product(k, q);
    weights = &in.node("SOFT_MAX", {kKeys, tokens, heads}, {&logits, &mask});
    weights->parameters[0] = bitsOf(0.125F);
    Tensor& mixed = in.product(in.input("f16", {kKeys, head, 2}), *weights);
    attended = &in.node("CONT", {256, tokens}, {&in.permuted(mixed, {0, 2, 1, 3})});
    residual = &in.input("f32", {256, tokens});
    total = &in.node("ADD", {256, tokens}, {attended, residual});
    Tensor& norm = in.node("RMS_NORM", {256, tokens}, {total});
    normed = &in.node("MUL", {256, tokens}, {&norm, &in.weights("f32", {256})});
    Tensor& gate = in.product(in.weights("q4_K", {256, 256}), *normed);
    Tensor& up = in.product(in.weights("q4_K", {256, 256}), *normed);
    gated = &in.node("SWIGLU", {256, tokens}, {&gate, &up});
    result = &in.node("ADD", {256, tokens}, {gated, total});
  }

  Tensor *weights, *attended, *residual, *total, *normed, *gated, *result;
};

// Every node is an output, so each runs by itself.
std::vector<double> unfusedResult(int64_t tokens, int64_t head) {
  Builder builder;
  const Layer layer(builder, tokens, head);
  for (Tensor& tensor : builder.graph.tensors) tensor.isOutput = true;
  builder.run();
  CHECK(builder.runner.counts().launches == 11);
  return builder.values(*layer.result);
}

// The unfused products of keys and values go through bf16.
constexpr double kUnfusedError = 4e-3;

TEST_CASE("a layer fuses into three ops, and gives what its nodes do") {
  const int64_t tokens = GENERATE(1, 9);
  Builder builder;
  const Layer layer(builder, tokens, 64);
  builder.run();
  CHECK(builder.runner.counts().launches == 3);
  CHECK(distance(builder.values(*layer.result), unfusedResult(tokens, 64)) < kUnfusedError);
}

TEST_CASE("a pattern stays apart if that is faster, or if a result inside it is needed") {
  Builder builder;
  const int64_t head = GENERATE(4, 64);
  const Layer layer(builder, 3, head);
  if (head == 64) GENERATE(true, false) ? void(layer.weights->isOutput = true) : void(++layer.weights->uses);
  builder.run();
  CHECK(builder.runner.counts().launches == 6);
  const std::vector<double> weights = builder.values(*layer.weights);
  CHECK(std::accumulate(weights.begin(), weights.begin() + Layer::kKeys, 0.0) == Approx(1));
  CHECK(distance(builder.values(*layer.result), unfusedResult(3, head)) < kUnfusedError);
}

TEST_CASE("a norm fuses with up to three products, whichever of them has a format of its own") {
  using Types = std::vector<std::string_view>;
  const Types types = GENERATE(Types{"q4_K"}, Types{"q4_K", "q6_K"}, Types{"q6_K", "q4_K", "q4_K"},
                               Types{"q4_K", "q6_K", "q4_K"}, Types{"q8_0", "q8_0", "q8_0", "f32"});
  const int64_t tokens = GENERATE(1, 6);
  const auto resultsWith = [&](bool areOutputs) {
    Builder builder;
    Tensor& total = builder.node("ADD", {256, tokens},
                                 {&builder.input("f32", {256, tokens}), &builder.input("f32", {256, tokens})});
    Tensor& norm = builder.node("RMS_NORM", {256, tokens}, {&total});
    norm.isOutput = areOutputs;
    Tensor& normed = builder.node("MUL", {256, tokens}, {&norm, &builder.weights("f32", {256})});
    std::vector<const Tensor*> results{&total};
    for (const std::string_view type : types)
      results.push_back(&builder.product(builder.weights(type, {256, 16 * std::ssize(results)}), normed));
    builder.run();
    CHECK(builder.runner.counts().launches == (areOutputs ? 3 + std::ssize(types) : types.size() > 3 ? 2 : 1));
    std::vector<double> values;
    for (const Tensor* each : results) std::ranges::copy(builder.values(*each), std::back_inserter(values));
    return values;
  };
  CHECK(distance(resultsWith(false), resultsWith(true)) < 1e-4);
}

TEST_CASE("SwiGLU's products stay apart if their formats differ") {
  const auto resultWith = [](bool isOutput) {
    Builder builder;
    Tensor& x = builder.input("f32", {256, 12});
    Tensor& gate = builder.product(builder.weights("q6_K", {256, 32}), x);
    Tensor& up = builder.product(builder.weights("q4_K", {256, 32}), x);
    gate.isOutput = isOutput;
    const Tensor& gated = builder.node("SWIGLU", {32, 12}, {&gate, &up});
    builder.run();
    return builder.values(gated);
  };
  CHECK(resultWith(false) == resultWith(true));
}

TEST_CASE("results may take the memory of their inputs") {
  Builder apart;
  const Layer expected(apart, 3, 64);
  apart.run();

  Builder builder;
  const Layer layer(builder, 3, 64);
  layer.total->data = layer.attended->data;
  layer.normed->data = layer.gated->data = layer.result->data = layer.residual->data;
  // Then it has to be in ggml's memory, and not only in scratch.
  layer.total->isOutput = GENERATE(false, true);
  builder.run();
  CHECK(builder.values(*layer.result) == apart.values(*expected.result));
  if (layer.total->isOutput) CHECK(builder.values(*layer.total) == apart.values(*expected.total));
}

TEST_CASE("results in scratch outlast its growth in the middle of a graph") {
  Builder builder;
  const auto addSums = [&](int64_t length) {
    Tensor& x = builder.input("f32", {1, length});
    builder.set(x, std::vector<double>(length, 3));
    Tensor& turned = builder.node("CONT", {length}, {&builder.permuted(x, {1, 0, 2, 3})});
    turned.data = x.data;
    return &turned;
  };
  const auto totalOf = [&](Tensor* row) {
    return &builder.node("SCALE", {1}, {&builder.node("SUM_ROWS", {1}, {row})});
  };
  totalOf(addSums(64));
  builder.run();
  const uint64_t before = builder.runner.scratchBytes();
  REQUIRE(before > 0);

  builder.graph.nodes.clear();
  Tensor* first = addSums(64);
  totalOf(addSums(4096));
  Tensor& total = *totalOf(first);
  total.parameters[0] = bitsOf(1);
  builder.run();
  CHECK(builder.runner.scratchBytes() > before);
  CHECK(builder.values(total) == std::vector<double>{192});
}

TEST_CASE("the sources of a graph's last node are in ggml's memory, where a callback may read them") {
  Builder builder;
  Tensor& x = builder.input("f32", {2});
  builder.set(x, {2, 3});
  Tensor& square = builder.node("MUL", {2}, {&x, &x});
  square.data = x.data;
  builder.node("ADD", {2}, {&square, &square});
  builder.run();
  CHECK(builder.values(square) == std::vector<double>{4, 9});
}

TEST_CASE("flash attention gives what the nodes that it stands for do") {
  Builder builder;
  Tensor& q = builder.permuted(builder.input("f32", {64, 4, 3}), {0, 2, 1, 3});
  Tensor& k = builder.input("f16", {64, 32, 2});
  Tensor& v = builder.input("f16", {64, 32, 2});
  Tensor& mask = builder.input("f16", {32, 3});
  Tensor& flash = builder.node("FLASH_ATTN_EXT", {64, 4, 3}, {&q, &k, &v, &mask});
  Tensor& transposed = builder.node("CONT", {32, 64, 2}, {&builder.permuted(v, {1, 0, 2, 3})});
  Tensor& weights = builder.node("SOFT_MAX", {32, 3, 4}, {&builder.product(k, q), &mask});
  flash.parameters[0] = weights.parameters[0] = bitsOf(0.125F);
  const Tensor& plain =
      builder.node("CONT", {64, 4, 3}, {&builder.permuted(builder.product(transposed, weights), {0, 2, 1, 3})});
  builder.run();
  CHECK(distance(builder.values(flash), builder.values(plain)) < 2 * kUnfusedError);
}

TEST_CASE("flash attention repeats a mask over heads and slices, with each head's slope and sink") {
  constexpr int64_t kKeys = 5;
  constexpr int64_t kHeads = 6;
  constexpr int64_t kSlices = 4;
  const auto [maskHeads, maskSlices] = GENERATE(table<int64_t, int64_t>({{1, 1}, {2, 4}, {6, 2}}));
  Builder builder;
  Tensor& q = builder.input("f32", {8, 1, kHeads, kSlices});
  Tensor& k = builder.input("f16", {8, kKeys + 2, 2});
  Tensor& mask = builder.input("f16", {kKeys, 1, maskHeads, maskSlices});
  Tensor& sinks = builder.input("f32", {kHeads});
  Tensor& rows = builder.input("i32", {kKeys, kSlices});
  std::vector<double> listed(kKeys * kSlices);
  for (size_t i = 0; i < listed.size(); ++i) listed[i] = static_cast<double>(3 * i % (kKeys + 2));
  builder.set(rows, listed);
  Tensor& flash = builder.node("FLASH_ATTN_EXT", {8, kHeads, 1, kSlices}, {&q, &k, &k, &mask, &sinks, &rows});
  flash.parameters = {bitsOf(0.5F), bitsOf(2.0F), bitsOf(3.0F)};
  builder.run();

  const std::vector<double> queries = builder.values(q);
  const std::vector<double> keys = builder.values(k);
  const std::vector<double> masks = builder.values(mask);
  constexpr std::array kExponents{0.5, 1.0, 1.5, 2.0, 0.25, 0.75};
  std::vector<double> expected;
  for (int64_t query = 0; query < kSlices * kHeads; ++query) {
    const int64_t head = query % kHeads;
    const int64_t slice = query / kHeads;
    std::array<double, 8> sums{};
    double total = std::exp(builder.values(sinks)[head]);
    for (int64_t s = 0; s < kKeys; ++s) {
      const auto key = keys.begin() + 8 * (head / 3 * (kKeys + 2) + static_cast<int64_t>(listed[slice * kKeys + s]));
      const double product = std::inner_product(key, key + 8, queries.begin() + 8 * query, 0.0);
      const double added = masks[(slice % maskSlices * maskHeads + head % maskHeads) * kKeys + s];
      const double weight = std::exp(3 * std::tanh(0.5 * product / 3) + std::exp2(-kExponents[head]) * added);
      total += weight;
      for (int d = 0; d < 8; ++d) sums[d] += weight * key[d];
    }
    for (const double sum : sums) expected.push_back(sum / total);
  }
  CHECK(distance(builder.values(flash), expected) < 1e-3);
}

TEST_CASE("an op in place changes its source") {
  Builder builder;
  Tensor& x = builder.input("f32", {5, 3});
  std::vector<double> expected = builder.values(x);
  for (double& value : expected) value = std::clamp(value, -0.5, 0.25);
  Builder::inPlace(builder.node("CLAMP", {}, {&x}), x).parameters = {bitsOf(-0.5F), bitsOf(0.25F)};
  builder.run();
  CHECK(builder.values(x) == expected);
}

TEST_CASE("a transposed view is copied, and rows go where 64-bit ids say") {
  Builder builder;
  Tensor& x = builder.input("f32", {3, 2});
  builder.set(x, {1, 2, 3, 4, 5, 6});
  Tensor& rows = builder.node("CONT", {2, 3}, {&builder.permuted(x, {1, 0, 2, 3})});
  Tensor& ids = builder.input("i64", {3});
  const std::array<int64_t, 3> places{2, (int64_t{1} << 32) + 1, 0};
  builder.device.storage().write(ids, places.data(), 0, sizeof places);
  Tensor& cache = builder.input("f16", {2, 3});
  builder.set(cache, {9, 9, 9, 9, 9, 9});
  Builder::inPlace(builder.node("SET_ROWS", {}, {&rows, &ids, &cache}), cache);
  builder.run();
  CHECK(builder.values(cache) == std::vector<double>{3, 6, 9, 9, 1, 4});
}

TEST_CASE("a graph that comes again is replayed, on its new inputs") {
  Builder builder;
  Tensor& x = builder.input("f32", {2});
  const Tensor& square = builder.node("MUL", {2}, {&x, &x});
  const uint64_t id = GENERATE(0, 7);
  for (const double value : {1, 2, 3, 4, 5}) {
    builder.set(x, {value, -value});
    builder.run(id);
    CHECK(builder.values(square) == std::vector{value * value, value * value});
  }
  CHECK(builder.runner.counts().replays == 2);

  builder.graph.tensors.back().op = "ADD";
  builder.run();
  CHECK(builder.values(square) == std::vector<double>{10, -10});
  CHECK(builder.runner.counts().replays == 2);
}

TEST_CASE("a graph that keeps coming keeps its replay among many that do not") {
  Builder builder;
  Tensor& x = builder.input("f32", {2});
  builder.set(x, {2, 3});
  Tensor& scaled = builder.node("SCALE", {2}, {&x});
  builder.graph.tensors.resize(2000);
  constexpr int kRounds = 40;
  for (int round = 0; round < kRounds; ++round) {
    for (const double factor : {1, round + 2}) {
      scaled.parameters[0] = bitsOf(static_cast<float>(factor));
      builder.run(static_cast<uint64_t>(factor));
      CHECK(builder.values(scaled) == std::vector{2 * factor, 3 * factor});
    }
  }
  CHECK(builder.runner.counts().replays == kRounds - 3);
  CHECK(builder.runner.knows(1));
  CHECK_FALSE(builder.runner.knows(2));
}

TEST_CASE("a pattern stays apart if a node has a flag that its op does not keep") {
  Builder builder;
  const Layer layer(builder, 3, 64);
  const auto [parameter, value] = GENERATE(table<size_t, int32_t>({{kActivationPrecision, 15}, {kProductHint, 1}}));
  for (Tensor& tensor : builder.graph.tensors) {
    if (tensor.op == "MUL_MAT") tensor.parameters[parameter] = value;
  }
  builder.run();
  CHECK(builder.runner.counts().launches == 9);
  CHECK(distance(builder.values(*layer.result), unfusedResult(3, 64)) < kUnfusedError);
}

TEST_CASE("the scratch that a graph will need is not counted as free, from when its memory is reserved") {
  Builder builder;
  const Layer layer(builder, 40, 32);
  layer.weights->data = layer.weights->sources[0]->data;
  layer.total->data = layer.attended->data;
  Graph reserved = copyOf(builder.graph);
  for (Tensor& tensor : reserved.tensors) tensor.data = nullptr;
  Hardware& hardware = builder.device.hardware();
  {
    Runner runner(builder.device);
    runner.expect(reserved);
    const int64_t promised = hardware.promisedBytes;
    const Hardware::Room room = builder.device.room();
    CHECK(room.free + promised <= room.total);

    runner.run(0, [&] { return copyOf(builder.graph); });
    const auto used = static_cast<int64_t>(runner.scratchBytes());
    CHECK(used >= layer.weights->denseBytes());
    CHECK(used + hardware.promisedBytes == promised);
    CHECK(promised <= 2 * used);
  }
  CHECK(hardware.promisedBytes == 0);
}

TEST_CASE("once the largest graph is expected, smaller ones compile nothing") {
  Builder builder;
  const Layer largest(builder, 40, 64);
  builder.runner.expect(builder.graph, /*compiles=*/true);
  builder.runner.awaitForecast();
  const auto kernels = [&] {
    return builder.device.context().counters().compilations + builder.device.context().counters().cache_hits;
  };
  const uint64_t before = kernels();
  for (const int64_t tokens : {1, 3, 17}) {
    builder.graph.nodes.clear();
    const Layer smaller(builder, tokens, 64);
    builder.run();
    CHECK(kernels() == before);
  }
}

TEST_CASE("a graph that samples foresees the nodes of penalties and of a dynamic temperature") {
  Builder builder;
  builder.node("CUMSUM", {48}, {&builder.product(builder.weights("f32", {8, 48}), builder.input("f32", {8}))});
  builder.runner.expect(builder.graph, /*compiles=*/true);
  builder.runner.awaitForecast();
  const auto kernels = [&] {
    return builder.device.context().counters().compilations + builder.device.context().counters().cache_hits;
  };
  const uint64_t before = kernels();
  builder.graph.nodes.clear();
  Tensor& rest = builder.node("SUB", {64}, {&builder.input("f32", {64}), &builder.input("f32", {64})});
  builder.node("DIV", {64}, {&rest, &builder.node("EXP", {1}, {&builder.input("f32", {1})})});
  builder.run();
  CHECK(kernels() == before);
}

TEST_CASE("the attention of the most sequences foresees that of fewer") {
  Builder builder;
  const auto attend = [&](int64_t slices, int64_t tokens, int64_t keys) {
    builder.graph.nodes.clear();
    Tensor& q = builder.permuted(builder.input("f32", {64, 8, tokens, slices}), {0, 2, 1, 3});
    Tensor& k = builder.input("f16", {64, keys, 8, slices});
    builder.node("FLASH_ATTN_EXT", {64, 8, tokens, slices},
                 {&q, &k, &k, &builder.input("f16", {keys, tokens, 1, slices})});
  };
  attend(5, 4, 512);
  builder.runner.expect(builder.graph, /*compiles=*/true);
  builder.runner.awaitForecast();
  const tenon_counters before = builder.device.context().counters();
  for (const auto& [slices, tokens] : {std::pair{1, 1}, {2, 1}, {3, 1}, {2, 9}, {1, 20}}) {
    attend(slices, tokens, 256);
    builder.run();
    const tenon_counters after = builder.device.context().counters();
    CHECK(after.compilations + after.cache_hits == before.compilations + before.cache_hits);
  }
}

TEST_CASE("a graph with a node that Tenon refuses fails, and names it") {
  Builder builder;
  builder.node("ARGSORT", {2000}, {&builder.input("f32", {2000})}).name = "order";
  CHECK_THROWS_WITH(builder.run(), Catch::Contains("order = ARGSORT(f32[2000])") && Catch::Contains("i32"));
}

}  // namespace
}  // namespace tenon::ggml
