// Tiles and pipelines on the tested device, with Hopper's engines and without, against the host's arithmetic.
#include <numeric>

#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

// Small whole numbers, so that every product and sum is exact.
HostTensor smallNumbers(Element element, const Shape& shape, int seed) {
  std::vector<double> values(valueCount(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>((i * i + seed * i) % 251 % 9) - 4;
  return encodeTensor(formatOf(element), shape, values);
}

// Runs the call as the device's own code and as that for sm_80, which must agree.
std::vector<double> yOf(Rig& rig, Call call) {
  const Outcome own = rig.run(call);
  REQUIRE_THAT(own.problem(), isEmpty());
  call.arch = 80;
  const Outcome portable = rig.run(call);
  REQUIRE_THAT(portable.problem(), isEmpty());
  CHECK_THAT(firstDifference(portable.outputs.at("y"), own.outputs.at("y")), isEmpty());
  return decodeTensor(own.outputs.at("y"));
}

TEST_CASE("dot takes each operand from registers or shared memory, as it is or transposed", "[tiles]") {
  const auto [m, n, k] =
      GENERATE(table<int64_t, int64_t, int64_t>({{64, 16, 16}, {64, 96, 96}, {64, 256, 64}, {16, 32, 128}}));
  const auto [left, right] = GENERATE(table<std::string, std::string>({{"left", "right"},
                                                                       {"transpose(left_t)", "transpose(right_t)"},
                                                                       {"read_tile(left)", "transpose(right_t)"},
                                                                       {"load_tile(M, K, a, 0, 0)", "right"}}));
  const Element element = n == 96 ? Element::BF16 : Element::F16;
  Rig rig(fromText(concat("use \"tiles.tn\"; const M = ", m, "; const N = ", n, "; const K = ", k, ";", R"(
    kernel product<E in {f16, bf16}>(a: view<E>[M, K], b: view<E>[K, N], out y: view<f32>[M, N]) launch grid(1) block(2 * M) {
      shared left: E[M, K];
      shared right: E[K, N];
      shared left_t: E[K, M];
      shared right_t: E[N, K];
      write_tile(left, load_tile(M, K, a, 0, 0));
      for i in thread .. M * K step 2 * M { left_t[i % K, i / K] = a[i / K, i % K]; }
      for i in thread .. K * N step 2 * M { right[i / N, i % N] = b[i / N, i % N]; right_t[i % N, i / N] = b[i / N, i % N]; }
      barrier();
      store_tile(y, 0, 0, dot()",
                          left, ", ", right, R"(, tile<f32, M, N>(1)));
    })"),
                   "product"));
  const Call call{{}, {}, {{"a", smallNumbers(element, {m, k}, 1)}, {"b", smallNumbers(element, {k, n}, 2)}}};
  const std::vector<double> a = decodeTensor(call.inputs.at("a"));
  const std::vector<double> b = decodeTensor(call.inputs.at("b"));
  std::vector<double> expected(m * n, 1);
  for (int64_t i = 0; i < m * n * k; ++i) expected[i / k] += a[i / k / n * k + i % k] * b[i % k * n + i / k % n];
  CAPTURE(m, n, k, left, right);
  CHECK(yOf(rig, call) == expected);
}

TEST_CASE("dot takes 8-bit floats, and the steps of mma in an array", "[tiles]") {
  const int64_t m = GENERATE(16, 64);
  const Element element = GENERATE(Element::F16, Element::E4M3);
  const std::string left = GENERATE("left", "steps");
  Rig rig(fromText(concat("use \"tiles.tn\"; const M = ", m, ";", R"(
    kernel product<E in {f16, f8_e4m3}>(a: view<E>[M, 128], b: view<E>[24, 128], out y: view<f32>[M, 24])
      where arch >= 89 launch grid(1) block(2 * M)
    {
      let RUN = 4 / sizeof(E);
      shared left: E[M, 128];
      shared right: E[24, 128];
      for i in thread .. M * 128 step 2 * M { left[i / 128, i % 128] = a[i / 128, i % 128]; }
      for i in thread .. 24 * 128 step 2 * M { right[i / 128, i % 128] = b[i / 128, i % 128]; }
      barrier();
      var steps: vec<E, 4 * RUN>[16 / RUN];
      unroll s in 0 .. 16 / RUN {
        unroll i in 0 .. 4 * RUN {
          steps[s][i] = a[16 * warp + lane / 4 + i / RUN % 2 * 8, RUN * (8 * s + i / RUN / 2 * 4 + lane % 4) + i % RUN];
        }
      }
      store_tile(y, 0, 0, dot()",
                          left, R"(, transpose(right), tile<f32, M, 24>(1)));
    })"),
                   "product"));
  Call call{{}, {}, {{"a", smallNumbers(element, {m, 128}, 1)}, {"b", smallNumbers(element, {24, 128}, 2)}}};
  const std::vector<double> a = decodeTensor(call.inputs.at("a"));
  const std::vector<double> b = decodeTensor(call.inputs.at("b"));
  std::vector<double> expected(m * 24, 1);
  for (int64_t i = 0; i < m * 24 * 128; ++i) expected[i / 128] += a[i / 128 / 24 * 128 + i % 128] * b[i % (24 * 128)];
  for (const int arch : {std::max(testedArch(), 89), 89}) {
    CAPTURE(m, left, arch);
    call.arch = arch;
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK(decodeTensor(outcome.outputs.at("y")) == expected);
  }
}

TEST_CASE("tiles are reduced, broadcast and transposed, and their loads and stores stop at the edges", "[tiles]") {
  Rig rig(fromText(R"(
    use "tiles.tn";
    kernel mix(x: view<f32>[R, C], out y: view<f32>[R, C]) where R <= 16, C <= 16 launch grid(1) block(32) {
      let t = load_tile(16, 16, x, 0, 0);
      motif place(value: f32, i: int, j: int) -> f32 { return value + cast<f32>(1000 * i + 100000 * j); }
      store_tile(y, 0, 0, map(transpose(t) + 10 * row_sum(t) - column_max(t) * row_max(t) + column_sum(t), place));
    })",
                   "mix"));
  const auto [rows, columns] = GENERATE(table<int64_t, int64_t>({{16, 16}, {11, 13}, {3, 6}}));
  const Call call{{{"R", rows}, {"C", columns}}, {}, {{"x", smallNumbers(Element::F32, {rows, columns}, 3)}}};
  const std::vector<double> x = decodeTensor(call.inputs.at("x"));
  const auto at = [&](int64_t i, int64_t j) { return i < rows && j < columns ? x[i * columns + j] : 0; };
  std::vector<double> expected;
  for (int64_t place = 0; place < rows * columns; ++place) {
    const int64_t i = place / columns;
    const int64_t j = place % columns;
    double value = at(j, i) + static_cast<double>(1000 * i + 100000 * j);
    double rowMost = -9;
    double columnMost = -9;
    for (int64_t other = 0; other < 16; ++other) {
      value += 10 * at(i, other) + at(other, j);
      rowMost = std::max(rowMost, at(i, other));
      columnMost = std::max(columnMost, at(other, j));
    }
    expected.push_back(value - rowMost * columnMost);
  }
  CHECK(yOf(rig, call) == expected);
}

TEST_CASE("a copied tile has zeros outside its source, even if all of it is outside", "[tiles]") {
  const int64_t width = GENERATE(16, 96, 128);
  Rig rig(fromText(concat("const W = ", width, ";", R"(
    kernel spread(x: view<f16>[R, C], out y: view<f16>[3, 2, 24, W]) where aligned(x, 16), multiple_of(C, 8)
      launch grid(2) block(64) producers(32)
    {
      pipeline ring: f16[24, W] stages 2;
      for step in 0 .. 3 {
        produce slot from ring { copy_tile(slot, x, step == 2 ? 1 << 40 : 24 * step, 8 + W * block.x); }
        for i in thread .. 24 * W step 64 { y[step, block.x, i / W, i % W] = slot[i / W, i % W]; }
      }
    })")));
  for (const auto& [rows, columns] :
       {std::pair<int64_t, int64_t>{48, 2 * width + 8}, {29, width - 8}, {1, 24}, {0, 0}}) {
    const Call call{{{"R", rows}, {"C", columns}},
                    {},
                    {{"x", smallNumbers(Element::F16, {rows, columns}, 4)}},
                    {{"x", {columns + 16, 8}}}};
    const std::vector<double> x = decodeTensor(call.inputs.at("x"));
    std::vector<double> expected(6 * width * 24);
    for (int64_t i = 0; i < 4 * width * 24; ++i) {
      const int64_t row = 24 * (i / width / 48) + i / width % 24;
      const int64_t column = 8 + width * (i / width / 24 % 2) + i % width;
      if (row < rows && column < columns) expected[i] = x[row * columns + column];
    }
    CAPTURE(width, rows, columns);
    CHECK(yOf(rig, call) == expected);
  }
}

TEST_CASE("producers follow the data through branches and loops, and stay a ring ahead", "[tiles]") {
  const int64_t stages = GENERATE(2, 5);
  Rig rig(fromText(R"(
    kernel sums(x: view<i32>[N, 128], wanted: view<i32>[N], out y: view<i32>[128]) where aligned(x, 16)
      tune STAGES in {2, 5}
      launch grid(1) block(128) producers(128) registers(24)
    {
      pipeline ring: i32[128] stages STAGES;
      var total: i32 = 0;
      for n in 0 .. N {
        if wanted[n] < 0 { continue; }
        if wanted[n] > 100 { break; }
        produce copied from ring { if thread < 32 { copy_async<4>(copied, 4 * thread, x[n], 4 * thread); } }
        produce stored from ring { stored[127 - thread] = wanted[n] * cast<i32>(thread); }
        total += copied[127 - thread] + stored[thread];
      }
      y[thread] = total;
    })"),
          testedGpu(), {{"STAGES", stages}});
  std::vector<double> wanted = decodeTensor(smallNumbers(Element::I32, {60}, 5));
  wanted[50] = 101;
  const Call call{{{"N", 60}},
                  {},
                  {{"x", smallNumbers(Element::I32, {60, 128}, 6)},
                   {"wanted", encodeTensor(formatOf(Element::I32), {60}, wanted)}}};
  const std::vector<double> x = decodeTensor(call.inputs.at("x"));
  std::vector<double> expected(128);
  for (int64_t i = 0; i < int64_t{50} * 128; ++i)
    expected[127 - i % 128] += wanted[i / 128] < 0 ? 0 : x[i] + wanted[i / 128] * static_cast<double>(i % 128);
  CHECK(yOf(rig, call) == expected);
}

TEST_CASE("the tutorial's dense product is right at ragged edges", "[tiles]") {
  const auto [m, n, k] =
      GENERATE(table<int64_t, int64_t, int64_t>({{130, 258, 328}, {70, 264, 72}, {1, 2, 8}, {3, 4, 0}}));
  Rig rig(fromFile("examples/dense_product/product.tn", "product"));
  Call call{{{"M", m}, {"N", n}, {"K", k}},
            {},
            {{"a", smallNumbers(Element::F16, {m, k}, 7)}, {"b", smallNumbers(Element::F16, {n, k}, 8)}}};
  const std::vector<double> a = decodeTensor(call.inputs.at("a"));
  const std::vector<double> b = decodeTensor(call.inputs.at("b"));
  std::vector<double> expected(m * n);
  for (int64_t i = 0; i < m * n; ++i)
    expected[i] = std::inner_product(a.begin() + i / n * k, a.begin() + (i / n + 1) * k, b.begin() + i % n * k, 0.0);
  for (const int arch : {0, 80}) {
    call.arch = arch;
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK_THAT(firstDifference(outcome.outputs.at("c"), encodeTensor(formatOf(Element::F16), {m, n}, expected)),
               isEmpty());
  }
}

}  // namespace
}  // namespace tenon
