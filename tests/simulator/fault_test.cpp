// The faults that the simulator finds, and their wording.
#include <catch2/catch.hpp>

#include "tests/simulator/support.h"

namespace tenon::test {
namespace {

using Catch::StartsWith;

// Each of these is one line.
const std::string kShared = "%m = tenon.shared \"m\" [%c64] {offset = 0} : i32 -> !tenon.view<i32, 1>\n";
const std::string kBarrier = "tenon.barrier\n";
const std::string kWarpBarrier = "tenon.warp_barrier\n";
const std::string kShuffle = "%moved = tenon.shuffle_xor %t, %c1 : i32, i32\n";
const std::string kRead = load("%v", "%m", "%c0", "i32");
const std::string kWrite = store("%t", "%m", "%c0", "i32");

std::string inThread(int thread, std::string lines) {
  static int conditions = 0;
  const std::string name = concat("%p", conditions++);
  lines.pop_back();
  return concat(name, " = arith.cmpi eq, %t, %c", thread, " : i32 scf.if ", name, " { ", lines, " }\n");
}

// Runs a body whose one parameter, if it has one, points at 1, 2, 3, 4 and then zeros.
std::string run(const std::string& body, Geometry geometry = {64}) {
  alignas(16) std::array<int32_t, 64> memory = {1, 2, 3, 4};
  std::vector<uint64_t> arguments;
  if (body.find("tenon.operand") != std::string::npos) arguments.push_back(addressOf(memory));
  return summarize(simulate(body, arguments, geometry));
}

TEST_CASE("two accesses race unless a barrier of their scope lies between them") {
  const std::string declaration = GENERATE(as<std::string>(), kShared, operand("inout", "m", "i32", 64));
  const auto [first, second] = GENERATE(table<int, int>({{1, 1}, {1, 2}, {2, 1}, {1, 33}, {33, 1}}));
  const std::string between = GENERATE(as<std::string>(), "\n", kShuffle, kWarpBarrier, kBarrier);
  const std::string earlier = GENERATE(as<std::string>(), kRead, kWrite);
  const std::string later = GENERATE(as<std::string>(), kRead, kWrite);
  const std::string body =
      declaration + inThread(0, kWrite) + kBarrier + inThread(first, earlier) + between + inThread(second, later);
  CAPTURE(body);
  const bool ordered = first == second || between == kBarrier || (between == kWarpBarrier && first / 32 == second / 32);
  if (ordered || (earlier == kRead && later == kRead)) {
    CHECK(run(body) == "ok");
  } else {
    CHECK_THAT(run(body), Catch::Matches("4 data-race: .* \\| 6 .*|6 data-race: .* \\| 4 .*"));
  }
}

TEST_CASE("blocks race on an operand, and each has shared memory of its own") {
  CHECK(run(operand("out", "m", "i32", 1) + kWrite + kBarrier, {1, {1, 1, 2}}) ==
        "2 data-race: thread 0 of block (0, 0, 1) writes m[0], and nothing orders that with another block's write"
        " | 2 thread 0 of block (0, 0, 0) writes m[0] here");
  CHECK(run(kShared + kWrite, {1, {2, 1, 1}}) == "ok");
  const std::string inFirstBlock = "%first = arith.cmpi eq, %b, %c0 : i32 scf.if %first {" + kWrite + "}";
  CHECK(run(kShared + inFirstBlock + kRead, {1, {2, 1, 1}}) ==
        "3 uninitialized: thread 0 of block (1, 0, 0) reads m[0] before anything writes it");
}

TEST_CASE("a read that comes too early is a race if it can be") {
  CHECK_THAT(run(kShared + inThread(0, kRead) + inThread(40, kWrite)), StartsWith("3 data-race"));
  CHECK_THAT(run(kShared + inThread(0, kRead) + kBarrier + inThread(40, kWrite)), StartsWith("2 uninitialized"));
  CHECK_THAT(run(kShared + kRead + store("%t", "%m", "%c64", "i32")), StartsWith("2 uninitialized"));
  CHECK_THAT(run(kShared + kRead + store("%t", "%m", "%c1", "i32")), StartsWith("2 uninitialized"));
  // The first element that is read is the last that is written, after the others' races.
  CHECK_THAT(
      run(kShared + store("%t", "%m", "%t", "i32") + "%i = arith.subi %c63, %t : i32 " + load("%v", "%m", "%i", "i32")),
      StartsWith("2 data-race: thread 63 of block (0, 0, 0) writes m[63]"));
}

TEST_CASE("an async copy owns its target until the wait that covers it") {
  const std::string start = operand("in", "x", "i32", 4) + kShared;
  const std::string copy =
      inThread(1, "tenon.copy_async 4 %m[%c0], %x[%c0] : !tenon.view<i32, 1>, i32, !tenon.view<i32, 1>, i32\n");
  const std::string commit = "tenon.commit_copies\n";
  const std::string waitAll = "tenon.wait_copies 0\n";
  const std::string waitOlder = "tenon.wait_copies 1\n";
  const std::string check =
      load("%v", "%m", "%c3", "i32") + "tenon.require \"assertion\" <\"v == 4\", [\"v\"]> (%v : i32)\n";

  CHECK(run(start + copy + commit + waitAll + inThread(1, check)) == "ok");
  CHECK(run(start + copy + commit + commit + waitOlder + kBarrier + check) == "ok");
  CHECK(run(start + copy + commit + waitOlder + inThread(1, kRead)) ==
        "6 data-race: thread 1 of block (0, 0, 0) reads m[0], which an async copy owns until its thread waits for it"
        " | 3 thread 1 of block (0, 0, 0) starts a copy to m[0] here");
  CHECK_THAT(run(start + copy + waitAll + kBarrier + kRead), StartsWith("6 data-race"));
  CHECK_THAT(run(start + copy + commit + kBarrier + waitAll + inThread(2, kRead)), StartsWith("7 data-race"));
  CHECK_THAT(run(start + inThread(0, kWrite) + copy), StartsWith("4 data-race"));
}

TEST_CASE("a collective needs its whole scope, in the same round") {
  CHECK(run(inThread(3, kBarrier)) ==
        "1 divergent-barrier: thread 3 of block (0, 0, 0) reaches this barrier, but thread 0 finishes without it");
  CHECK(run(inThread(3, kBarrier) + kShuffle) ==
        "1 divergent-barrier: thread 3 of block (0, 0, 0) reaches this barrier, but thread 0 goes past it"
        " | 2 thread 0 waits at this shuffle");
  CHECK_THAT(run(kWarpBarrier, {40}), Catch::EndsWith("needs 32 lanes, but its warp has 8"));
  CHECK(run("scf.for %i = %t to %c128 step %c64 : i32 { tenon.barrier }") == "ok");
  CHECK_THAT(run(R"(%warp = arith.divui %t, %c32 : i32
    scf.for %i = %c0 to %c2 step %c1 : i32 {
      %mine = arith.cmpi eq, %i, %warp : i32
      scf.if %mine { tenon.barrier }
    })"),
             StartsWith("4 divergent-barrier") && Catch::EndsWith("in round 0 of a loop, but thread 32 in round 1"));
}

TEST_CASE("bounds, alignment and coverage follow a view's axes") {
  const auto inRow = [](const std::string& row) {
    return "%y = tenon.operand \"out\" \"y\" [%c2, %c4] strides [%c6 : i32] : i32, i32 -> !tenon.view<i32, 2>\n"
           "%row = tenon.subview %y[" +
           row +
           "] : !tenon.view<i32, 2>, i32 -> !tenon.view<i32, 1>\n"
           "%four = vector.broadcast %t : i32 to vector<4xi32> ";
  };
  const auto fill = [](const std::string& index) { return store("%four", "%row", index, "vector<4xi32>"); };
  CHECK(run(inRow("%c2"), {1}) ==
        "2 out-of-bounds: index 2 is outside axis 0 of 'y', whose extent is 2, in thread 0 of block (0, 0, 0)");
  CHECK_THAT(run(inRow("%c0") + fill("%c1"), {1}),
             StartsWith("3 out-of-bounds: a packet of 4 at index 1 leaves axis 1"));
  CHECK_THAT(run(inRow("%c1") + fill("%c0"), {1}),
             StartsWith("3 misaligned: an access of 16 bytes starts at y[1, 0], whose address is 8 past"));
  CHECK(run(inRow("%c0") + fill("%c0"), {1}) == "1 unwritten-output: 'y' is an output, but no thread writes y[1, 0]");
  CHECK_THAT(run(inRow("%c0") + fill("%c0"), {1, {1, 0, 1}}), Catch::EndsWith("no thread writes y[0, 0]"));
  CHECK_THAT(run(inRow("%c0") + "%a = tenon.alignment %y : !tenon.view<i32, 2> -> i64\n" +
                 "tenon.require \"assertion\" <\"a % 16 == 0\", [\"a\"]> (%a : i64)"),
             StartsWith("4 assertion"));
}

TEST_CASE("requirements and loops check their numbers") {
  CHECK(run(R"(tenon.require "assertion" <"t == 0 || 64 / t > 0", ["t"]> (%t : i32))") == "ok");
  CHECK(run(R"(tenon.require "contract-mismatch" of "f" <"t < 9", ["t"]> (%t : i32))") ==
        "1 contract-mismatch: f requires t < 9 (t = 9), in thread 9 of block (0, 0, 0)");
  CHECK_THAT(run(R"(%one = arith.constant 1 : i64 %most = arith.constant 9223372036854775807 : i64
    scf.for %i = %one to %most step %most : i64 {})"),
             StartsWith("2 overflow"));
}

}  // namespace
}  // namespace tenon::test
