// Functions of floats, a warp's exchanges, atomics, jumps, and the ways to compose code, on the tested device.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tests/kernels/support.h"
#include "tests/random.h"

namespace tenon {
namespace {

using Numbers = std::vector<double>;

HostTensor rowOf(Element element, const Numbers& values) {
  return encodeTensor(formatOf(element), {std::ssize(values)}, values);
}

Numbers run(const std::string& source, const Call& call, const std::string& output = "y") {
  const Outcome outcome = Rig(fromText(source)).run(call);
  REQUIRE_THAT(outcome.problem(), isEmpty());
  return decodeTensor(outcome.outputs.at(output));
}

// One warp runs `body` with its lane's x, and gives y.
Numbers perLane(const std::string& body, const Numbers& x, const std::string& declarations = "") {
  return run(concat(declarations, "kernel each(xs: view<i32>[32], out ys: view<i32>[32]) launch grid(1) block(32) {",
                    "let x = cast<int>(xs[lane]); var y = 0;", body, "ys[lane] = cast<i32>(y); }"),
             {{}, {}, {{"xs", rowOf(Element::I32, x)}}}, "ys");
}

Numbers byLane(const std::function<double(int)>& value) {
  Numbers values(32);
  for (int lane = 0; lane < 32; ++lane) values[lane] = value(lane);
  return values;
}

const Numbers kLanes = byLane([](int lane) { return lane; });
const Numbers kMixed = byLane([](int lane) { return (lane * 37 % 11) - 4; });

struct Function {
  std::string call;
  double (*exact)(double);
  double least;
  double most;
  double ulps;  // from the rounded result
  double absolute = 0;
};

TEST_CASE("each function of floats is within its stated error") {
  constexpr double kPi = std::numbers::pi;
  const auto exp = [](double x) { return std::exp(x); };
  const auto exp2 = [](double x) { return std::exp2(x); };
  const auto log = [](double x) { return std::log(x); };
  const auto log2 = [](double x) { return std::log2(x); };
  const auto sin = [](double x) { return std::sin(x); };
  const auto cos = [](double x) { return std::cos(x); };
  const auto tanh = [](double x) { return std::tanh(x); };
  const Function function = GENERATE_COPY(values<Function>({
      {"exp(x)", exp, -100, 88, 2},
      {"exp2(x)", exp2, -140, 127, 2},
      {"log(x)", log, 0, 1000, 1},
      {"log2(x)", log2, 0, 1000, 1},
      {"log1p(x)", [](double x) { return std::log1p(x); }, -1, 1, 1},
      {"sin(x)", sin, -1e5, 1e5, 2},
      {"cos(x)", cos, -1e5, 1e5, 2},
      {"tanh(x)", tanh, -10, 10, 2},
      {"erf(x)", [](double x) { return std::erf(x); }, -5, 5, 2},
      {"rsqrt(x)", [](double x) { return 1 / std::sqrt(x); }, 0, 1000, 2},
      {"pow(x, -2.5)", [](double x) { return std::pow(x, -2.5); }, 0, 1000, 4},
      {"floor(x)", [](double x) { return std::floor(x); }, -9, 9, 0},
      {"ceil(x)", [](double x) { return std::ceil(x); }, -9, 9, 0},
      {"round(floor(2 * x) / 2)", [](double x) { return std::nearbyint(std::floor(2 * x) / 2); }, -9, 9, 0},
      {"fast_exp(x)", exp, -10, 10, 13},
      {"fast_exp2(x)", exp2, -125, 127, 2},
      {"fast_log(x)", log, 0, 4, 3, 3.6e-7},
      {"fast_log2(x)", log2, 0, 4, 2, 0x1p-22},
      {"fast_sin(x)", sin, -kPi, kPi, 0, 4.2e-7},
      {"fast_cos(x)", cos, -kPi, kPi, 0, 4.2e-7},
      {"fast_tanh(x)", tanh, -10, 10, 0x1p13},
      {"fast_div(3, x)", [](double x) { return 3 / x; }, -1000, 1000, 2},
  }));
  Numbers x(512);
  for (Random random(3); double& each : x) {
    const double share = static_cast<double>(random.between(1, 999'999)) / 1e6;
    each = static_cast<float>(function.least + (share * (function.most - function.least)));
  }
  const Numbers y = run(concat("kernel apply(xs: view<f32>[512], out y: view<f32>[512]) launch grid(1) block(128) {",
                               "let x = load<4>(xs, 4 * thread); store(y, 4 * thread, ", function.call, "); }"),
                        {{}, {}, {{"xs", rowOf(Element::F32, x)}}});
  for (size_t i = 0; i < x.size(); ++i) {
    const auto rounded = static_cast<float>(function.exact(x[i]));
    const double ulp = std::nextafter(std::abs(rounded), INFINITY) - std::abs(rounded);
    CAPTURE(function.call, x[i], y[i], rounded);
    REQUIRE(std::abs(y[i] - rounded) <= std::max(function.ulps * ulp, function.absolute));
  }
}

TEST_CASE("a literal takes the type of what stands beside it") {
  const std::string source = R"(
    const THIRD = 1.0 / 3.0;
    const TABLE = [0.5, -2];
    kernel literals(x: view<f16>[4], out y: view<f32>[7]) launch grid(1) block(1) {
      let h = x[0];
      y[0] = cast<f32>(h * THIRD);
      y[1] = cast<f32>(h > 0 ? 0.1 : h);
      var byte: u8 = 250;
      byte += 10;
      y[2] = cast<f32>(byte);
      y[3] = TABLE[0] * TABLE[1];
      y[4] = cast<f32>(max(h, -infinity));
      y[5] = is_nan(infinity - infinity) ? 1.0 : 0.0;
      let v = load<4>(x, 0);
      y[6] = cast<f32>(sum(v > 2 & !is_nan(v) ? v : 0)) + (any(v < 0) && !all(v < 0) ? 100.0 : 0.0);
    })";
  const auto half = [](double value) { return decodeElement(Element::F16, encodeElement(Element::F16, value)); };
  CHECK(run(source, {{}, {}, {{"x", rowOf(Element::F16, {7, -1, NAN, 3})}}}) ==
        Numbers{half(7 * half(1.0 / 3)), half(0.1), 4, -1, 7, 1, 110});
}

TEST_CASE("each compound assignment is its operator") {
  CHECK(perLane("y = x + 40; y /= 3; y <<= 4; y |= 5; y ^= 3; y %= 100; y &= 62; y >>= 1;", kLanes) ==
        byLane([](int x) { return ((((((x + 40) / 3 << 4) | 5) ^ 3) % 100) & 62) >> 1; }));
}

TEST_CASE("a warp votes, scans and shuffles") {
  const auto positives = [](int end) {
    return static_cast<double>(std::count_if(kMixed.begin(), kMixed.begin() + end, [](double x) { return x > 0; }));
  };
  CHECK(perLane("y = popcount(ballot(x > 0) & (1u << lane) - 1);", kMixed) == byLane(positives));
  CHECK(perLane("y = cast<int>(warp_any(x == 6)) + 2 * cast<int>(warp_all(x < 6)) + 4 * cast<int>(warp_all(x < 7));",
                kMixed) == Numbers(32, 5));
  Numbers sums(32);
  std::partial_sum(kMixed.begin(), kMixed.end(), sums.begin());
  CHECK(perLane("y = warp_scan(x);", kMixed) == sums);
  CHECK(perLane("y = warp_scan(x * (1 << 40)) / (1 << 40);", kMixed) == sums);
  CHECK(perLane("y = cast<int>(warp_scan(cast<f32>(x)));", kMixed) == sums);
  CHECK(perLane("y = cast<int>(warp_scan(cast<u8>(100)));", kMixed) ==
        byLane([](int lane) { return 100 * (lane + 1) % 256; }));
  CHECK(perLane("y = shuffle(x, lane * 5 % 32);", kMixed) == byLane([](int lane) { return kMixed[lane * 5 % 32]; }));
  CHECK(perLane("y = cast<int>(shuffle(vec<f16, 4>(cast<f16>(x)), 7)[3]);", kMixed) == Numbers(32, kMixed[7]));
}

TEST_CASE("atomics combine the values of all threads") {
  const std::string source = R"(
    kernel combine<E in {i32, u32}>(x: view<E>[64], inout y: view<E>[8]) launch grid(2) block(32) {
      shared total: E[1];
      if lane == 0 { total[0] = 0; }
      barrier();
      let value = x[32 * block.x + lane];
      atomic_add(total, 0, value);
      barrier();
      if lane == 0 { atomic_add(y, 0, total[0]); }
      atomic_min(y, 1, value);
      atomic_max(y, 2, value);
      atomic_and(y, 3, value | 12);
      atomic_or(y, 4, value & 6);
      atomic_xor(y, 5, value);
      // Each of these is won by one thread.
      if atomic_exchange(y, 6, 9) == 13 { atomic_add(y, 0, 1000); }
      if atomic_compare_exchange(y, 7, 13, 20) == 13 { atomic_add(y, 0, 10000); }
    })";
  const Element element = GENERATE(Element::I32, Element::U32);
  Numbers x(64);
  int32_t parity = 13;
  for (int i = 0; i < 64; ++i) {
    x[i] = decodeElement(element, (i * i % 50) - 3);
    parity ^= (i * i % 50) - 3;
  }
  const auto total = static_cast<uint32_t>(static_cast<int64_t>(std::reduce(x.begin(), x.end(), 11013.0)));
  CHECK(run(source, {{},
                     {{"E", std::string(nameOf(element))}},
                     {{"x", rowOf(element, x)}, {"y", rowOf(element, Numbers(8, 13))}}}) ==
        Numbers{decodeElement(element, total), std::ranges::min(x), std::ranges::max(x), 12, 15,
                decodeElement(element, parity), 9, 20});
}

TEST_CASE("a jump leaves its own loop, and a return leaves all") {
  const auto collatz = [](int x) {
    int steps = 0;
    for (++x; x != 1; ++steps) x = x % 2 == 0 ? x / 2 : (3 * x) + 1;
    return steps;
  };
  CHECK(perLane("var n = x + 1; while n != 1 { y += 1; if n % 2 == 0 { n /= 2; continue; } n = 3 * n + 1; }", kLanes) ==
        byLane(collatz));

  const auto nested = [](int x) {
    int total = 0;
    for (int i = 0; i < 6; ++i) {
      if (i == x % 7) continue;
      for (int j = 0; j < 5 && j <= i; ++j) {
        if (i * j == x) return -total;
        total += j + 1;
      }
      if (total > x) break;
      total += 100 * (i % 2);
    }
    return total;
  };
  for (const char* outer : {"for", "unroll"}) {
    for (const char* inner : {"for j in 0 .. 5 { if j > i { break; }", "unroll j in 0 .. 5 { if j > i { break; }",
                              "for j in 0 .. min(5, i + 1) {"}) {
      const std::string motif =
          concat("motif walk(x: int) -> int { var total = 0; ", outer, " i in 0 .. 6 { if i == x % 7 { continue; }",
                 inner, "if i * j == x { return -total; } total += j + 1; }",
                 "if total > x { break; } total += 100 * (i % 2); } return total; }");
      CAPTURE(motif);
      CHECK(perLane("y = walk(x);", kLanes, motif) == byLane(nested));
    }
  }
  CHECK(perLane("y = root(x);", kLanes,
                "motif root(x: int) -> int { var r = 0; while true { if r * r >= x { return r; } r += 1; } }") ==
        byLane([](int x) { return std::ceil(std::sqrt(x)); }));
}

TEST_CASE("a kernel sees the size of its launch") {
  CHECK(run(R"(kernel sizes(out y: view<i32>[N]) launch grid(N, 2, 3) block(5) {
                 if block.y + block.z + thread == 0 { y[block.x] = cast<i32>(1000 * grid.x + 100 * grid.y + 10 * grid.z + block.size); }
               })",
            {{{"N", 4}}}) == Numbers(4, 4235));
}

TEST_CASE("a motif takes motifs, which keep what they saw") {
  const std::string declarations = R"(
    motif twice(f: motif, x: int) -> int { return f(f(x)); }
    motif negate(x: int) -> int { return -x - 1; }
    motif fold(f: motif, a: int, b: int) -> int { return f(a, b); })";
  CHECK(perLane(R"(let base = 3 * x;
                   motif shift(v: int) -> int { return v + base + cast<int>(xs[31]); }
                   motif four_times(v: int) -> int { return twice(shift, twice(shift, v)); }
                   y = twice(four_times, 0) + twice(negate, 5) + fold(max, x, 9);)",
                kLanes, declarations) == byLane([](int x) { return (8 * ((3 * x) + 31)) + 5 + std::max(x, 9); }));
}

TEST_CASE("a motif that is passed on keeps the type parameters that it was given") {
  const std::string declarations = R"(
    motif wrapped<E in {u8, i16}, const MORE>(x: int) -> int { return cast<int>(cast<E>(x + MORE)); }
    motif apply(f: motif, x: int) -> int { return f(x); })";
  CHECK(perLane("y = apply(wrapped<u8, 250>, x) + 1000 * apply(wrapped<i16, 250>, x) + apply(wrapped<u8, 0>, x);",
                kLanes, declarations) == byLane([](int x) { return ((x + 250) % 256) + (1000 * (x + 250)) + x; }));
}

TEST_CASE("a struct's constants follow from its fields, and a motif's from the struct") {
  const std::string declarations = R"(
    struct Window<E in {i32, u8}, const ROWS, const WIDTH> { rows: vec<E, WIDTH>[ROWS] }
    motif total<E in {i32, u8}, const R, const W>(window: Window<E, R, W>) -> int {
      var all = 1000 * window.WIDTH;
      unroll r in 0 .. R { all += cast<int>(sum(window.rows[r])); }
      return all;
    })";
  CHECK(perLane(R"(var zeros: Window<u8, 3, 4>;
                   zeros.rows[2] += 100;
                   y = total(Window([vec<i32, 2>(cast<i32>(x), 1), vec<i32, 2>(5)])) + total(zeros);)",
                kLanes, declarations) == byLane([](int x) { return 2000 + x + 11 + 4000 + (400 % 256); }));
}

TEST_CASE("a slice is a view of its part") {
  const std::string source = R"(
    motif ends(row: view<f32>[K]) -> f32 where K >= 1 { return 100 * row[0] + row[K - 1] + cast<f32>(K) / 8; }
    motif tail(row: view<f32>[K]) -> view<f32>[K - 1] where K >= 1 { return row[1 .. K]; }
    kernel parts(x: view<f32>[3, 8], out y: view<f32>[4]) launch grid(1) block(1) {
      let corner = x[1 .. 3, 4 .. 8];
      let later = y[2 .. 4];
      y[0] = ends(corner[1]);
      y[1] = ends(tail(tail(x[0, 1 .. 6])));
      store(later, 0, load<2>(corner[0], 2));
    })";
  Numbers x(24);
  std::iota(x.begin(), x.end(), 0);
  CHECK(run(source, {{}, {}, {{"x", encodeTensor(formatOf(Element::F32), {3, 8}, x)}}}) ==
        Numbers{2023.5, 305.375, 14, 15});
}

}  // namespace
}  // namespace tenon
