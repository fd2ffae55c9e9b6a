// What kernels learn of the device, and grids that one launch cannot hold.
#include "contracts/device.h"

#include <numeric>

#include "tests/kernels/support.h"

namespace tenon {
namespace {

TEST_CASE("a grid and a body see the device's multiprocessors") {
  Rig rig(fromText(R"(
    kernel count(out y: view<i32>[2]) launch grid(multiprocessors) block(1) {
      if block.x == 0 { y[0] = cast<i32>(multiprocessors); y[1] = cast<i32>(grid.x); }
    })"));
  const double count = testedGpu() != nullptr ? deviceOf(*testedGpu()).multiprocessors : kUsualMultiprocessors;
  const Outcome outcome = rig.run({});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK(decodeTensor(outcome.outputs.at("y")) == std::vector{count, count});
}

TEST_CASE("fits_shared() takes the first tuning whose arrays the architecture can hold") {
  Rig rig(fromText(R"(
    kernel roomy(out y: view<i32>[1]) where fits_shared() tune KIB in {200, 120, 40} launch grid(1) block(1) {
      shared first: i32[128 * KIB];
      shared second: i32[128 * KIB];
      first[0] = cast<i32>(KIB);
      second[0] = 0;
      y[0] = first[0] + second[0];
    })"));
  for (const auto [arch, kib] : {std::pair{90, 200}, {80, 120}, {89, 40}})
    CHECK(rig.dispatcher({}, arch).route(rig.sketch({})).candidate->steps.front().tuning.at("KIB") == kib);
}

TEST_CASE("shared_limit shares a multiprocessor's memory among its blocks") {
  const Outcome outcome = Rig(fromText(R"(
    kernel limits(out y: view<i32>[4]) where shared_limit(120, 1) == 99 * 1024 launch grid(1) block(1) {
      let limits = [shared_limit(80, 1), shared_limit(86, 1), shared_limit(90, 1), shared_limit(90, 2)];
      unroll i in 0 .. 4 { y[i] = cast<i32>(limits[i]); }
    })"))
                              .run({});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK(decodeTensor(outcome.outputs.at("y")) == std::vector<double>{163 << 10, 99 << 10, 227 << 10, 113 << 10});
}

TEST_CASE("each block of a grid that is longer than one launch runs once, and knows its place") {
  constexpr int64_t kLong = (2 * kMaxGridYZ) + 3;
  const auto [rows, columns] = GENERATE_COPY(table<int64_t, int64_t>({{kLong, 2}, {2, kLong}, {kMaxGridYZ, 1}}));
  const HostTensor zeros = encodeTensor(formatOf(Element::I32), {rows, columns}, std::vector<double>(rows * columns));
  const Outcome outcome = Rig(fromText(R"(
    kernel number(inout y: view<i32>[A, B]) launch grid(1, A, B) block(1) {
      y[block.y, block.z] += cast<i32>(block.y * grid.z + block.z + grid.y);
    })"))
                              .run({{}, {}, {{"y", zeros}}});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  std::vector<double> expected(rows * columns);
  std::iota(expected.begin(), expected.end(), rows);
  CHECK((decodeTensor(outcome.outputs.at("y")) == expected));
}

}  // namespace
}  // namespace tenon
