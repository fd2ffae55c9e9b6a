// Packed weights, which ggml must see only as they are stored.
#include <future>

#include "tests/ggml/builder.h"
#include "tests/reference/products.h"

namespace tenon::ggml {
namespace {

struct Product {
  Product(std::string_view type, int64_t k)
      : w(builder.weights(type, {k, 48})), x(builder.input("f32", {k, 2})), y(builder.product(w, x)) {}

  bool isRight() {
    builder.run(1);
    return holdsProduct();
  }
  bool holdsProduct() {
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
  for (int run = 0; run < 4; ++run) CHECK(product.isRight());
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

TEST_CASE("another tensor in the memory of packed weights has their stored bytes, and then its own") {
  Product product("q8_0", 256);
  Storage& storage = product.builder.device.storage();
  const int64_t start = GENERATE(0, 512);
  Tensor other = describe("f32", {4});
  other.data = product.w.data + start;
  const std::span stored = product.builder.contents.at(&product.w).bytes;
  std::vector expected(stored.begin(), stored.end());
  if (GENERATE(false, true)) {
    std::vector<std::byte> bytes(16);
    storage.read(other, bytes.data(), 0, 16);
    CHECK(bytes == std::vector(expected.begin() + start, expected.begin() + start + 16));
  }
  product.builder.set(other, {1, 2, 3, 4});
  CHECK(product.builder.values(other) == std::vector<double>{1, 2, 3, 4});

  std::ranges::copy(product.builder.contents.at(&other).bytes, expected.begin() + start);
  std::vector<std::byte> all(expected.size());
  storage.read(product.w, all.data(), 0, std::ssize(all));
  CHECK(all == expected);
}

TEST_CASE("one backend's products stay right while another unpacks their weights") {
  Product product("q8_0", 256);
  Builder& builder = product.builder;
  Runner second(builder.device);
  const HostTensor stored = builder.contents.at(&product.w);
  for (int round = 0; round < 5; ++round) {
    builder.device.storage().write(product.w, stored.bytes.data(), 0, product.w.denseBytes());
    REQUIRE(product.isPacked());
    std::future<void> unpacking;
    // This is called once the graph has begun.
    second.run(0, [&] {
      unpacking = std::async(std::launch::async, [&] { builder.device.storage().unpack(product.w); });
      Graph copy = copyOf(builder.graph);
      copy.nodes.assign(40, copy.nodes.front());
      return copy;
    });
    unpacking.get();
    CHECK(product.holdsProduct());
    CHECK_FALSE(product.isPacked());
  }
}

// Has room on the device for only so many allocations.
class Crowded : public Hardware {
 public:
  explicit Crowded(int allocations) : allocationsLeft_(allocations) {}

  std::string description() const override { return real_->description(); }
  std::string busId() const override { return real_->busId(); }
  tenon_context_options contextOptions() const override { return real_->contextOptions(); }
  Room room() override { return real_->room(); }
  Memory allocate(size_t bytes) override {
    if (allocationsLeft_-- <= 0) throw std::runtime_error("out of memory");
    return real_->allocate(bytes);
  }
  Memory allocateOnHost(size_t bytes) override { return real_->allocateOnHost(bytes); }
  std::byte* forKernels(std::byte* address) const override { return real_->forKernels(address); }
  std::unique_ptr<Stream> makeStream() override { return real_->makeStream(); }

 private:
  int allocationsLeft_;
  std::unique_ptr<Hardware> real_ = testedHardware();
};

TEST_CASE("weights are packed and unpacked on a device that has no room for a second copy") {
  Builder builder({}, std::make_unique<Crowded>(1));
  const Tensor& w = builder.weights("q4_K", {512, 48});
  CHECK(builder.device.storage().isPacked(w));
  builder.device.storage().unpack(w);
  CHECK(builder.values(w) == decodeTensor(builder.contents.at(&w)));
}

}  // namespace
}  // namespace tenon::ggml
