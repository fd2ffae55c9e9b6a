// The values that the simulator computes.
#include <bit>
#include <cmath>

#include <catch2/catch.hpp>

#include "contracts/element.h"
#include "simulator/floats.h"
#include "tests/simulator/support.h"

namespace tenon::test {
namespace {

// The bits of `%r`, which `lines` compute from the arguments `%x`, `%y` and `%z`.
uint32_t evaluate(const std::string& from, const std::string& to, const std::string& lines, uint64_t x, uint64_t y = 0,
                  uint64_t z = 0) {
  std::array<uint32_t, 1> result = {};
  std::string body = operand("out", "result", to, 1);
  for (const char* name : {"x", "y", "z"}) body += concat("%", name, " = tenon.argument \"", name, "\" : ", from, "\n");
  body += lines + "\n" + store("%r", "%result", "%c0", to);
  REQUIRE(summarize(simulate(body, {addressOf(result), x, y, z})) == "ok");
  return result[0];
}

uint32_t binary(const std::string& op, const std::string& type, uint64_t x, uint64_t y) {
  return evaluate(type, type, concat("%r = arith.", op, " %x, %y : ", type), x, y);
}

TEST_CASE("integers wrap at their width, and no operand traps") {
  CHECK(binary("addi", "i8", 200, 100) == 44);
  CHECK(binary("divui", "i8", 200, 3) == 66);
  CHECK(binary("minui", "i8", 200, 3) == 3);
  CHECK(binary("shrui", "i16", 0x8000, 15) == 1);
  CHECK(binary("shrsi", "i16", 0x8000, 99) == 0xffff);
  CHECK(binary("shli", "i32", 1, 64) == 0);
  CHECK(binary("floordivsi", "i32", -7, 2) == uint32_t(-4));
  CHECK(binary("ceildivsi", "i32", -7, 2) == uint32_t(-3));
  CHECK(binary("remsi", "i32", 7, 0) == 0);
  CHECK(evaluate("i64", "i32", "%q = arith.divsi %x, %y : i64 %r = arith.trunci %q : i64 to i32", INT64_MIN, -1) == 0);
}

TEST_CASE("floats round once, to nearest even") {
  CHECK(binary("addf", "f16", 0x6800, 0x3c00) == 0x6800);  // 2048 + 1
  CHECK(binary("addf", "f16", 0x6801, 0x3c00) == 0x6802);
  CHECK(binary("mulf", "f16", 0x0003, 0x3800) == 0x0002);   // half of a subnormal
  CHECK(binary("addf", "bf16", 0x4381, 0x3f80) == 0x4382);  // 258 + 1
  // 1.5 * 1.0078125 is a tie in bf16, which an addend that even a double loses must break.
  const std::string fma = "%r = math.fma %x, %y, %z : bf16";
  CHECK(evaluate("bf16", "bf16", fma, 0x3fc0, 0x3f81, 0) == 0x3fc2);
  CHECK(evaluate("bf16", "bf16", fma, 0x3fc0, 0x3f81, 0x8001) == 0x3fc1);
  CHECK(evaluate("i64", "f32", "%r = arith.sitofp %x : i64 to f32", (1LL << 60) + (1LL << 36) + 1) == 0x5d800001);
}

TEST_CASE("NaN and signed zero") {
  constexpr uint32_t kNan = 0xffc00000;
  CHECK(binary("maxnumf", "f32", kNan, 0xbf800000) == 0xbf800000);
  CHECK(binary("maxnumf", "f32", 0x80000000, 0) == 0);
  CHECK(binary("minnumf", "f32", 0, 0x80000000) == 0x80000000);
  CHECK(binary("divf", "f32", 0, 0) == 0x7fffffff);
  CHECK(evaluate("f32", "i8", "%p = arith.cmpf une, %x, %y : f32 %r = arith.extui %p : i1 to i8", kNan, kNan) == 1);
  CHECK(evaluate("f32", "i8", "%p = arith.cmpf one, %x, %y : f32 %r = arith.extui %p : i1 to i8", kNan, 0) == 0);
  CHECK(evaluate("f32", "i32", "%r = tenon.saturate %x : i32", kNan) == 0);
  CHECK(evaluate("f32", "i8", "%r = tenon.saturate %x : i8", std::bit_cast<uint32_t>(-300.0F)) == 0x80);
  CHECK(evaluate("f32", "i8", "%r = tenon.saturate unsigned %x : i8", std::bit_cast<uint32_t>(300.0F)) == 0xff);
}

TEST_CASE("bytes and bits move as on the GPU") {
  const std::string permute = "%r = tenon.permute_bytes %x, %y, %z";
  CHECK(evaluate("i32", "i32", permute, 0x83828180, 0x07060504, 0x5140) == 0x05810480);
  CHECK(evaluate("i32", "i32", permute, 0x83828180, 0x07060504, 0xffff7c93) == 0x0700ff83);
  CHECK(evaluate("i32", "i32", "%r = tenon.select_bits %x, %y, %z", 0xff00, 0x1234, 0xabcd) == 0x12cd);
  CHECK(evaluate("i32", "i32", R"(
    %word = vector.broadcast %x : i32 to vector<1xi32>
    %bytes = vector.bitcast %word : vector<1xi32> to vector<4xi8>
    %steps = arith.constant dense<[1, 2, 3, 4]> : vector<4xi8>
    %sums = arith.addi %bytes, %steps : vector<4xi8>
    %back = vector.bitcast %sums : vector<4xi8> to vector<1xi32>
    %r = vector.extract %back[0] : i32 from vector<1xi32>)",
                 0x10f080ff) == 0x14f38200);
}

TEST_CASE("a loop yields its carried values at once, and stop_if ends it") {
  CHECK(evaluate("i32", "i32", R"(
    %r, %s = scf.for %i = %c0 to %c10 step %c1 iter_args(%new = %c1, %old = %c0) -> (i32, i32) : i32 {
      %sum = arith.addi %new, %old : i32
      scf.yield %sum, %new : i32, i32
    })",
                 0) == 89);
  CHECK(evaluate("i32", "i32", R"(
    %no = arith.constant false
    %r, %s = scf.for %i = %c0 to %c100 step %c1 iter_args(%last = %c0, %done = %no) -> (i32, i1) : i32 {
      tenon.stop_if %done
      %found = arith.cmpi sge, %i, %x : i32
      scf.yield %i, %found : i32, i1
    })",
                 7) == 7);
}

TEST_CASE("a shuffle stays inside its warp") {
  std::vector<int32_t> y(64);
  const std::string body =
      operand("out", "y", "i32", 64) + "%v = tenon.shuffle_xor %t, %c21 : i32, i32\n" + store("%v", "%y", "%t", "i32");
  REQUIRE(summarize(simulate(body, {addressOf(y)}, {64})) == "ok");
  for (int thread = 0; thread < 64; ++thread) CHECK(y[thread] == (thread ^ 21));
}

TEST_CASE("mma is a matrix product") {
  const Element element = GENERATE(Element::F16, Element::BF16);
  const auto left = [](int row, int k) { return (row * 7 + k * k) % 23 - 11; };
  const auto right = [](int k, int column) { return (k * 5 + column * column * 3) % 19 - 9; };
  std::vector<uint16_t> a;
  std::vector<uint16_t> b;
  std::vector<float> c;
  std::vector<float> expected;
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane / 4;
    const int pair = lane % 4 * 2;
    for (const int k : {pair, pair + 8}) {
      for (const int row : {group, group + 8}) {
        for (const int next : {0, 1}) a.push_back(encodeElement(element, left(row, k + next)));
      }
      for (const int next : {0, 1}) b.push_back(encodeElement(element, right(k + next, group)));
    }
    for (const int row : {group, group + 8}) {
      for (const int column : {pair, pair + 1}) {
        c.push_back(row * 8 + column);
        expected.push_back(c.back());
        for (int k = 0; k < 16; ++k) expected.back() += left(row, k) * right(k, column);
      }
    }
  }
  const std::string type(nameOf(element));
  const std::string aType = "vector<8x" + type + ">";
  const std::string bType = "vector<4x" + type + ">";
  const std::string body =
      concat(operand("in", "left", type, 256), operand("in", "right", type, 128), operand("inout", "sums", "f32", 128),
             "%i8 = arith.muli %t, %c8 : i32 %i4 = arith.muli %t, %c4 : i32\n", load("%l", "%left", "%i8", aType),
             load("%r", "%right", "%i4", bType), load("%s", "%sums", "%i4", "vector<4xf32>"),
             "%d = tenon.mma %l, %r, %s : ", aType, ", ", bType, ", vector<4xf32>\n",
             store("%d", "%sums", "%i4", "vector<4xf32>"));
  REQUIRE(summarize(simulate(body, {addressOf(a), addressOf(b), addressOf(c)}, {32})) == "ok");
  CHECK(c == expected);
}

TEST_CASE("an op or a type that the passes should have removed is an error") {
  CHECK_THROWS_WITH(simulate("%n = math.ctlz %t : i32", {}), "the simulator cannot run the op 'math.ctlz'");
  CHECK_THROWS_WITH(simulate("%n = arith.constant 1 : index", {}), "the simulator cannot run a value of type 'index'");
}

}  // namespace
}  // namespace tenon::test
