// Sizes, random tensors, conversion and the witness.
#include <cmath>

#include "tests/data/support.h"
#include "tools/data/witness.h"

namespace tenon {
namespace {

using Catch::Contains;

double moment(const std::vector<double>& values, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST_CASE("rank 0 holds one value, and a zero extent none") {
  CHECK(randomTensor(format("f16"), {}, 1).bytes.size() == 2);
  CHECK(randomTensor(format("q4_0"), {3, 0}, 1).bytes.empty());
  CHECK(convert(randomTensor(format("f32"), {INT64_MAX, INT64_MAX, 0}, 1), format("q8_0")).bytes.empty());
}

TEST_CASE("impossible tensors are refused with the cause") {
  CHECK_THROWS_WITH(byteSize(format("f32"), {0, -1}), Contains("negative"));
  CHECK_THROWS_WITH(byteSize(format("u8"), {1L << 32, 1L << 31}), Contains("number of values overflows"));
  CHECK_THROWS_WITH(byteSize(format("f32"), {1L << 31, 1L << 31}), Contains("size in bytes overflows"));
  CHECK_THROWS_WITH(byteSize(format("q4_K"), {4, 576}), Contains("576, is no multiple of the block of 256"));
  CHECK_THROWS_WITH(byteSize(format("q4_0"), {}), Contains("no multiple"));
  CHECK_THROWS_WITH(randomTensor(format("f32"), {1L << 25, 1L << 25}, 1), Contains("this machine's memory"));
  CHECK_THROWS_WITH(encodeTensor(format("f32"), {2}, std::vector{1.0}), Contains("holds 2 values, not 1"));
}

TEST_CASE("random floats and blocks are standard normal") {
  const auto values = decodeTensor(randomTensor(format(GENERATE("f32", "f16", "bf16", "q4_0", "q8_0")), {99, 2080}, 7));
  CHECK(moment(values, 1) == Approx(0).margin(0.01));
  CHECK(moment(values, 2) == Approx(1).margin(0.02));
  CHECK(moment(values, 4) == Approx(3).margin(0.15));
}

TEST_CASE("random blocks have scales of both signs") {
  const HostTensor tensor = randomTensor(format(GENERATE("q4_0", "q8_0")), {1000, 32}, 7);
  int negative = 0;
  for (size_t at = 1; at < tensor.bytes.size(); at += tensor.format->blockBytes) {
    negative += std::to_integer<int>(tensor.bytes[at] >> 7);
  }
  CHECK(negative == Approx(500).margin(60));
}

TEST_CASE("random integers are small") {
  const std::string name = GENERATE("i8", "u8", "i16", "u16", "i32", "u32");
  const auto values = decodeTensor(randomTensor(format(name), {5000}, 7));
  CHECK(std::ranges::min(values) == (name[0] == 'i' ? -4 : 0));
  CHECK(std::ranges::max(values) == 60);
}

TEST_CASE("random tensors depend on the seed alone") {
  const auto witness = [](uint64_t seed) {
    return witnessOf(
        std::vector{randomTensor(format("f32"), {37, 111}, seed), randomTensor(format("q4_0"), {4096}, seed)});
  };
  CHECK(witness(1) == "0fe6192736e382e5");
  CHECK(witness(2) != witness(1));
}

TEST_CASE("converting rounds once, and keeps wide integers exact") {
  const HostTensor floats = encodeTensor(format("f32"), {3}, std::vector{1 + 0x1p-11, 1 + 0x1.8p-11, 1e5});
  CHECK(decodeTensor(convert(floats, format("f16"))) == std::vector<double>{1, 1 + 0x1p-10, INFINITY});
  const HostTensor integers = encodeTensor(format("i32"), {2}, std::vector<double>{INT32_MAX, -1});
  CHECK(decodeTensor(convert(integers, format("u32"))) == std::vector<double>{INT32_MAX, 0});
  CHECK_THROWS_WITH(convert(floats, format("q8_0")), Contains("no multiple"));
}

TEST_CASE("the witness is FNV-1a 64 of all the bytes") {
  const auto text = [](std::string_view bytes) {
    return HostTensor{.format = &format("u8"), .shape = {std::ssize(bytes)}, .bytes = asBytes(bytes), .owner = nullptr};
  };
  CHECK(witnessOf({}) == "cbf29ce484222325");
  CHECK(witnessOf(std::vector{text("foo"), text("bar")}) == "85944171f73967e8");
  CHECK(witnessOf(std::vector{text("ab")}) == "089c4407b545986a");
}

}  // namespace
}  // namespace tenon
