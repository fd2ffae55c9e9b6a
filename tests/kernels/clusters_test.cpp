// Clusters on the tested device, against the host's arithmetic.
#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

HostTensor counting(Element element, const Shape& shape) {
  std::vector<double> values(valueCount(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 251);
  return encodeTensor(formatOf(element), shape, values);
}

TEST_CASE("the blocks of a cluster add up their rows through each other's shared memory", "[clusters]") {
  const int64_t blocks = GENERATE(1, 2, 3, 8);
  if (blocks > 1 && testedArch() < 90) return;
  Rig rig(fromText(concat("const BLOCKS = ", blocks, ";", R"(
    kernel sums(x: view<i32>[3 * BLOCKS, 64], out y: view<i32>[3 * BLOCKS, 3, 64]) where BLOCKS == 1 || arch >= 90
      launch grid(3 * BLOCKS) block(64) cluster(BLOCKS) {
      shared rows: i32[BLOCKS, 64] distributed;
      shared totals: i32[BLOCKS, 64] distributed;
      let rank = block.x % BLOCKS;
      rows[(rank + 1) % BLOCKS, thread] = x[block.x, thread];
      totals[rank, thread] = 0;
      cluster_barrier();
      y[block.x, 0, thread] = rows[rank, thread];
      var sum: i32;
      for other in 0 .. BLOCKS { sum += rows[other, thread]; }
      y[block.x, 1, thread] = sum;
      atomic_add(totals[0], thread, x[block.x, thread]);
      cluster_barrier();
      y[block.x, 2, thread] = totals[0, thread];
    })"),
                   "sums"));
  const Call call{{}, {}, {{"x", counting(Element::I32, {3 * blocks, 64})}}};
  const std::vector<double> x = decodeTensor(call.inputs.at("x"));
  std::vector<double> expected(3 * x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t first = i / 64 / blocks * blocks;
    expected[3 * 64 * (first + (i / 64 + 1) % blocks) + i % 64] = x[i];
    for (int64_t block = first; block < first + blocks; ++block) {
      for (const int64_t row : {1, 2}) expected[64 * (3 * block + row) + i % 64] += x[i];
    }
  }
  const Outcome outcome = rig.run(call);
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK(decodeTensor(outcome.outputs.at("y")) == expected);
}

// The shares of the last tile are whole, cut short and empty.
TEST_CASE("a multicast gives each block the whole tile, and zeros outside its source", "[clusters]") {
  const int64_t blocks = GENERATE(1, 2, 4);
  if (blocks > 1 && testedArch() < 90) return;
  Rig rig(fromText(concat("const BLOCKS = ", blocks, ";", R"(
    kernel copies(x: view<f16>[R, 72], out y: view<f16>[2 * BLOCKS, 160, 128]) where aligned(x, 16), BLOCKS == 1 || arch >= 90
      launch grid(2 * BLOCKS) block(128) cluster(BLOCKS) producers(32) {
      pipeline ring: f16[32, 128] stages 2 multicast;
      for first in 0 .. 160 step 32 {
        produce slot from ring { copy_tile(slot, x, first + block.x / BLOCKS, 0); }
        for i in 0 .. 32 { y[block.x, first + i, thread] = slot[i, thread]; }
      }
    })"),
                   "copies"));
  constexpr int64_t kRows = 140;
  const Call call{{}, {}, {{"x", counting(Element::F16, {kRows, 72})}}};
  const std::vector<double> x = decodeTensor(call.inputs.at("x"));
  std::vector<double> expected(2 * blocks * 160 * 128);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    const int64_t row = i / 128 % 160 + i / 128 / 160 / blocks;
    if (row < kRows && i % 128 < 72) expected[i] = x[72 * row + i % 128];
  }
  const Outcome outcome = rig.run(call);
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK(decodeTensor(outcome.outputs.at("y")) == expected);
}

}  // namespace
}  // namespace tenon
