// Whole graphs: fusions, results that overlap their inputs, packed weights, and replays.
#include <cmath>
#include <numeric>

#include "tests/ggml/builder.h"
#include "tools/reference/mul_mat.h"

namespace tenon::ggml {
namespace {

int32_t bitsOf(float value) { return std::bit_cast<int32_t>(value); }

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

TEST_CASE("a layer fuses into four ops, and gives what its nodes do") {
  const int64_t tokens = GENERATE(1, 9);
  Builder builder;
  const Layer layer(builder, tokens, 64);
  builder.run();
  CHECK(builder.runner.counts().launches == 4);
  CHECK(distance(builder.values(*layer.result), unfusedResult(tokens, 64)) < kUnfusedError);
}

TEST_CASE("a pattern stays apart if Tenon refuses it, or if a result inside it is needed") {
  Builder builder;
  const int64_t head = GENERATE(32, 64);
  const Layer layer(builder, 3, head);
  if (head == 64) GENERATE(true, false) ? void(layer.weights->isOutput = true) : void(++layer.weights->uses);
  builder.run();
  CHECK(builder.runner.counts().launches == 7);
  const std::vector<double> weights = builder.values(*layer.weights);
  CHECK(std::accumulate(weights.begin(), weights.begin() + Layer::kKeys, 0.0) == Approx(1));
  CHECK(distance(builder.values(*layer.result), unfusedResult(3, head)) < kUnfusedError);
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
  for (const double value : {1, 2, 3}) {
    builder.set(x, {value, -value});
    builder.run(id);
    CHECK(builder.values(square) == std::vector{value * value, value * value});
  }
  CHECK(builder.runner.counts().replays == 2);

  builder.graph.tensors.back().op = "ADD";
  builder.run();
  CHECK(builder.values(square) == std::vector<double>{6, -6});
  CHECK(builder.runner.counts().replays == 2);
}

struct Product {
  explicit Product(std::string_view type, int64_t k)
      : w(builder.weights(type, {k, 48})), x(builder.input("f32", {k, 2})), y(builder.product(w, x)) {}

  bool isRight() {
    builder.run(1);
    const HostTensor result = encodeTensor(formatOf(Element::F32), {2, 48}, builder.values(y));
    return checkMulMat(matrixOf(builder.contents.at(&w), 0), matrixOf(builder.contents.at(&x), 0), result).passed;
  }
  bool isPacked() { return builder.device.storage().isPacked(w); }

  Builder builder;
  Tensor& w;
  Tensor& x;
  Tensor& y;
};

TEST_CASE("weights are packed as they arrive, and read back as they were stored") {
  const auto [type, k, packs] = GENERATE(table<std::string_view, int64_t, bool>(
      {{"q4_K", 512, true}, {"q8_0", 576, true}, {"f16", 256, true}, {"f16", 576, false}, {"q4_0", 64, false}}));
  Product product(type, k);
  CHECK(product.isPacked() == packs);
  CHECK(product.builder.values(product.w) == decodeTensor(product.builder.contents.at(&product.w)));
  CHECK(product.isRight());
  CHECK(product.isPacked() == packs);
}

TEST_CASE("a write to a part of packed weights unpacks them, and ends the replays that read them") {
  Product product("q4_0", 256);
  CHECK((product.isRight() && product.isRight()));
  const HostTensor& stored = product.builder.contents.at(&product.w);
  product.builder.device.storage().write(product.w, stored.bytes.data() + 18, 18, 36);
  CHECK_FALSE(product.isPacked());
  CHECK(product.builder.values(product.w) == decodeTensor(stored));
  CHECK(product.isRight());
}

TEST_CASE("a node that needs the stored form unpacks weights, also for the nodes before it") {
  Product product("q8_0", 256);
  Tensor& ids = product.builder.input("i32", {1});
  product.builder.set(ids, {0});
  const Tensor& row = product.builder.node("GET_ROWS", {256}, {&product.w, &ids});
  CHECK(product.isRight());
  CHECK_FALSE(product.isPacked());
  const std::vector<double> all = decodeTensor(product.builder.contents.at(&product.w));
  CHECK(product.builder.values(row) == std::vector(all.begin(), all.begin() + 256));
}

TEST_CASE("a stack of experts is packed, and each slot takes its own") {
  Builder builder;
  Tensor& experts = builder.weights("q6_K", {256, 16, 3});
  Tensor& x = builder.input("f32", {256});
  Tensor& ids = builder.input("i32", {2});
  builder.set(ids, {2, 0});
  const Tensor& y = builder.node("MUL_MAT_ID", {16, 2}, {&experts, &x, &ids});
  builder.run();
  CHECK(builder.device.storage().isPacked(experts));
  const std::vector<double> slots = builder.values(y);
  for (const int64_t slot : {0, 1}) {
    const HostTensor own = encodeTensor(formatOf(Element::F32), {1, 16}, std::span(slots).subspan(16 * slot, 16));
    const HostTensor expert = matrixOf(builder.contents.at(&experts), 2 - 2 * slot);
    CHECK(checkMulMat(expert, matrixOf(builder.contents.at(&x), 0), own).passed);
  }
}

TEST_CASE("weights with two batch axes are packed whole, and read back as they were stored") {
  Builder builder;
  // The matrices have padding when packed, and as stored most start at no multiple of 4 bytes.
  const Tensor& w = builder.weights("q6_K", {256, 15, 3, 2});
  CHECK(builder.device.storage().isPacked(w));
  CHECK(builder.values(w) == decodeTensor(builder.contents.at(&w)));
}

TEST_CASE("a graph with a node that Tenon refuses fails, and names it") {
  Builder builder;
  builder.node("ARGSORT", {2000}, {&builder.input("f32", {2000})}).name = "order";
  builder.graph.tensors.back().type = "i32";
  CHECK_THROWS_WITH(builder.run(), Catch::Contains("order = ARGSORT(f32[2000])") && Catch::Contains("K <= 1024"));
}

}  // namespace
}  // namespace tenon::ggml
