// The planar formats' bytes, against ones worked out by hand, and the placing of tiled formats.
#include "tools/data/planar.h"

#include <cmath>
#include <map>
#include <numeric>

#include "tests/data/support.h"
#include "tools/data/placed.h"

namespace tenon {
namespace {

using Catch::Contains;
template <class T>
using Sparse = std::map<int64_t, T>;

template <class T>
Sparse<T> nonZero(const std::vector<T>& all) {
  Sparse<T> some;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (all[i] != 0) some[i] = all[i];
  }
  return some;
}

// `bytes` are the planes of a matrix with these `values`, by row-major index; all else is zero in both.
void checkPlanes(std::string_view name, const Shape& shape, int64_t size, const Sparse<uint8_t>& bytes,
                 const Sparse<double>& values) {
  std::vector<uint8_t> planes(size);
  for (const auto& [at, byte] : bytes) planes.at(at) = byte;
  const HostTensor tensor = fromPlanes(format(name), shape, std::as_bytes(std::span(planes)));
  CHECK(nonZero(decodeTensor(tensor)) == values);
  CHECK(std::ranges::equal(toPlanes(tensor).bytes, std::as_bytes(std::span(planes))));
}

// Each matrix has two rows of 192 values, padded to 256. The scales are 1.0, 0x3c00, and -0.5, 0xb800.

TEST_CASE("q4_g64 has 128 bytes of codes a row, and then four scales a row") {
  checkPlanes("q4_g64", {2, 192}, 256 + 16, {{0, 0x87}, {128 + 95, 0xf0}, {256 + 1, 0x3c}, {256 + 8 + 5, 0xb8}},
              {{0, 7}, {1, -8}, {192 + 191, 0.5}});
}

TEST_CASE("q5_g64 has its fifth bits between them, 32 bytes a row") {
  checkPlanes("q5_g64", {2, 192}, 512 + 16,
              {{0, 0x1f}, {256, 0b110}, {128 + 95, 0x30}, {256 + 32 + 23, 0x80}, {512 + 1, 0x3c}, {512 + 8 + 5, 0xb8}},
              {{0, 15}, {1, -15}, {2, -16}, {192 + 191, 6.5}});
}

TEST_CASE("q6_g64 has two high bits for each value, 64 bytes a row") {
  checkPlanes("q6_g64", {2, 192}, 512 + 16,
              {{0, 0x1f}, {256, 0b10'00'11'01}, {256 + 64 + 47, 0x40}, {512 + 1, 0x3c}, {512 + 8 + 5, 0xb8}},
              {{0, 31}, {1, -15}, {3, -32}, {192 + 191, -8}});
}

TEST_CASE("q8_g32 has whole bytes, and eight scales a row") {
  checkPlanes("q8_g32", {2, 192}, 512 + 32, {{31, 0x80}, {256 + 160, 0x7f}, {512 + 1, 0x3c}, {512 + 16 + 11, 0xb8}},
              {{31, -128}, {192 + 160, -63.5}});
}

TEST_CASE("a group's word has its scale above its zero point") {
  // The scales are 0.5, 0x3f000000, and -2, 0xc0000000. A code of 0 gives a value too, so the test is of single groups.
  const auto valuesOf = [](std::string_view name, int64_t size, const Sparse<uint8_t>& bytes) {
    std::vector<uint8_t> planes(size);
    for (const auto& [at, byte] : bytes) planes.at(at) = byte;
    return decodeTensor(fromPlanes(format(name), {1, 64}, std::as_bytes(std::span(planes))));
  };
  const std::vector<double> four =
      valuesOf("q4_z32", 256 + 16, {{0, 0xf3}, {256, 3}, {259, 0x3f}, {16, 0x01}, {260, 16}, {263, 0xc0}});
  CHECK(std::vector{four[0], four[1], four[2], four[32], four[33]} == std::vector{0.0, 6.0, -1.5, 30.0, 32.0});
  const std::vector<double> eight = valuesOf("q8_z32", 256 + 16, {{0, 0xff}, {256, 200}, {259, 0x3f}});
  CHECK(std::vector{eight[0], eight[1], eight[32]} == std::vector{27.5, -100.0, 0.0});
}

TEST_CASE("nvfp4_swizzled has its scales in tiles of 128 rows by four") {
  // 130 rows of 40 bytes end at 5200. Two by two tiles follow from 5376, and the tensor's scale, 0.25, at 7424.
  checkPlanes("nvfp4_swizzled", {130, 80}, 7428,
              {{0, 0xf1},
               {5376, 0x38},  // 1.0
               {(33 * 40) + 16, 0x05},
               {5376 + 16 + 4 + 2, 0x7e},  // 448
               {(129 * 40) + 39, 0x20},
               {5376 + (3 * 512) + 16, 0x01},  // 2^-9
               {7426, 0x80},
               {7427, 0x3e}},
              {{0, 0.125}, {1, -1.5}, {(33 * 80) + 32, 336}, {(129 * 80) + 79, 0x1p-11}});
}

TEST_CASE("planar formats quantize at any scale, and their planes keep every value") {
  const auto [name, limit] = GENERATE(table<std::string, double>({{"q4_g64", 0.11},
                                                                  {"q4_g128", 0.12},
                                                                  {"q5_g64", 0.055},
                                                                  {"q6_g64", 0.028},
                                                                  {"q8_g32", 0.007},
                                                                  {"q4_z32", 0.09},
                                                                  {"q4_z64", 0.1},
                                                                  {"q8_z32", 0.006},
                                                                  {"nvfp4_swizzled", 0.11}}));
  const double scale = GENERATE(0x1p-6, 3000.0);
  CAPTURE(name, scale);
  const Shape shape{131, name == "q4_g128" ? 384 : 320};
  std::vector<double> values = decodeTensor(randomTensor(format("f32"), shape, 1));
  for (double& value : values) value *= scale;
  const HostTensor tensor = encodeTensor(format(name), shape, values);
  const std::vector<double> decoded = decodeTensor(tensor);
  const double squares = std::transform_reduce(values.begin(), values.end(), decoded.begin(), 0.0, std::plus(),
                                               [](double a, double b) { return (a - b) * (a - b); });
  CHECK(std::sqrt(squares / static_cast<double>(values.size())) < limit * scale);

  const PlacedTensor placed(tensor, {.offset = 16});
  CHECK(identical(placed.gather(), tensor));
  CHECK(identical(placed.gatherPlanes(), toPlanes(tensor)));
  CHECK_FALSE(placed.firstTouchedGap());
}

TEST_CASE("the room between two planes lies outside the view") {
  PlacedTensor placed(format("q4_g64"), {1, 64});
  placed.storage()[placed.layout().baseOffset + 63] = std::byte{0};
  CHECK_FALSE(placed.firstTouchedGap());
  placed.storage()[placed.layout().baseOffset + 64] = std::byte{0};
  CHECK(placed.firstTouchedGap() == 64);
}

TEST_CASE("a layout's format is only bytes to the host") {
  const Storage storage{4, 32, 576, {{"", 4, 576, 16, 256}}, "q4_0"};
  const Format* packed = findFormat("q4_0_tiles", storage, &format("q4_0"));
  REQUIRE(packed != nullptr);
  CHECK(findFormat("q4_0_tiles", storage, &format("q4_0")) == packed);
  CHECK(packed->base == &format("q4_0"));
  CHECK(byteSize(*packed, {17, 288}) == 4 * 2304);
  CHECK(storedBytes(*packed, {17, 288}) == 17 * 9 * 18);
  CHECK_THROWS_WITH(byteSize(*packed, {16}), Contains("two axes"));
  CHECK_THROWS_WITH(byteSize(*packed, {16, 48}), Contains("no multiple of the block"));
  CHECK_THROWS_WITH(layoutOf(*packed, {16, 32}, {.stride = 64}), Contains("takes no stride"));
  CHECK_THROWS_WITH(fromPlanes(*packed, {16, 32}, asBytes("abc")), Contains("takes 2304 bytes, not 3"));
}

TEST_CASE("rows can be taken in any order, and more than once") {
  const HostTensor matrix = randomTensor(format("q5_g64"), {3, 64}, 1);
  const std::vector<double> all = decodeTensor(matrix);
  const std::vector<double> taken = decodeTensor(takeRows(matrix, std::vector<int64_t>{2, 0, 2}));
  for (int i = 0; i < 192; ++i) CHECK(taken[i] == all[i % 64 + (i / 64 == 1 ? 0 : 128)]);
  CHECK_THROWS_WITH(takeRows(matrix, std::vector<int64_t>{3}), Contains("cannot take"));
}

}  // namespace
}  // namespace tenon
