// Strides, offsets and poison.
#include "tools/data/placed.h"

#include "tests/data/support.h"

namespace tenon {
namespace {

using Catch::Contains;

TEST_CASE("a layout follows from the stride and the offset") {
  const Layout strided = layoutOf(format("f16"), {2, 3, 5}, {.stride = 8, .offset = 1});
  CHECK(strided.strides == std::vector<int64_t>{48, 16, 2});
  CHECK(strided.baseOffset == 258);
  CHECK(strided.storageSize == 258 + (5 * 16) + 10 + 256);

  const Layout blocks = layoutOf(format("q4_0"), {1L << 40, 64}, {.offset = 32});
  CHECK(blocks.strides == std::vector<int64_t>{36, 18});
  CHECK(blocks.baseOffset == 256 + 18);
}

TEST_CASE("a base is aligned as its offset says, and to no odd number by luck") {
  std::vector<PlacedTensor> all;
  for (int offset = 0; offset < 100; ++offset) {
    const PlacedTensor& placed = all.emplace_back(format("u8"), Shape{offset + 1}, Placement{.offset = offset});
    const auto base = reinterpret_cast<int64_t>(placed.storage().data() + placed.layout().baseOffset);
    CHECK(base % 256 == offset);
    for (int odd = 3; odd < 36; odd += 2) CHECK(base % odd != 0);
  }
}

TEST_CASE("impossible placements are refused with the cause") {
  CHECK_THROWS_WITH(layoutOf(format("q4_0"), {2, 32}, {.stride = 40}), Contains("stride") && Contains("no multiple"));
  CHECK_THROWS_WITH(layoutOf(format("q4_0"), {2, 32}, {.offset = 1}), Contains("offset") && Contains("no multiple"));
  CHECK_THROWS_WITH(layoutOf(format("f32"), {2, 2}, {.stride = -1}), Contains("negative"));
  CHECK_THROWS_WITH(layoutOf(format("f32"), {2}, {.stride = 2}), Contains("no second-last axis"));
  CHECK_THROWS_WITH(layoutOf(format("u8"), {3, 2}, {.stride = 1L << 62}), Contains("overflows"));
  CHECK_THROWS_WITH(layoutOf(format("u8"), {2}, {.offset = INT64_MAX - 300}), Contains("overflows"));
  CHECK_THROWS_WITH(PlacedTensor(format("u8"), {2, 2}, {.stride = 1L << 55}), Contains("this machine's memory"));
}

TEST_CASE("gathering returns what was placed") {
  const auto [name, shape, placement] = GENERATE(table<std::string, Shape, Placement>({
      {"f32", {}, {.offset = 3}},
      {"u8", {7}, {}},
      {"bf16", {2, 3, 5}, {.stride = 9, .offset = 1}},
      {"q8_0", {3, 64}, {.stride = 96, .offset = 32}},
      {"f32", {0, 4}, {.stride = 8}},
      {"f32", {1L << 40, 0}, {.stride = 8}},
  }));
  const HostTensor tensor = randomTensor(format(name), shape, 1);
  const PlacedTensor placed(tensor, placement);
  CHECK(reinterpret_cast<uintptr_t>(placed.storage().data()) % 256 == 0);
  CHECK(identical(placed.gather(), tensor));
  CHECK_FALSE(placed.firstTouchedGap());
}

TEST_CASE("overlapping rows gather as a kernel sees them") {
  const HostTensor tensor = encodeTensor(format("i32"), {2, 2}, std::vector<double>{1, 2, 3, 4});
  CHECK(decodeTensor(PlacedTensor(tensor, {.stride = 1}).gather()) == std::vector<double>{1, 3, 3, 4});
  CHECK(decodeTensor(PlacedTensor(tensor, {.stride = 0}).gather()) == std::vector<double>{3, 4, 3, 4});
  CHECK_FALSE(PlacedTensor(tensor, {.stride = 1}).firstTouchedGap());
}

TEST_CASE("an unwritten output is NaN") {
  const PlacedTensor placed(format(GENERATE("f32", "f16", "bf16", "q4_0", "q8_0")), {2, 32});
  CHECK(std::ranges::all_of(decodeTensor(placed.gather()), [](double value) { return std::isnan(value); }));
}

TEST_CASE("a write to any byte outside the view is found, and none inside") {
  PlacedTensor placed(format("f16"), {3, 2}, {.stride = 5, .offset = 1});
  for (int64_t at = 0; at < placed.layout().storageSize; ++at) {
    const int64_t fromBase = at - placed.layout().baseOffset;
    const bool inside = fromBase >= 0 && fromBase < 30 && fromBase % 10 < 4;
    placed.storage()[at] = std::byte{0};
    REQUIRE(placed.firstTouchedGap() == (inside ? std::nullopt : std::optional(fromBase)));
    placed.storage()[at] = std::byte{0xff};
  }
}

}  // namespace
}  // namespace tenon
