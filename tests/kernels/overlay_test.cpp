// Shared arrays that are never in use together have the same bytes, and no others do.
#include "tests/kernels/support.h"
#include "tests/random.h"

namespace tenon {
namespace {

// No two arrays give an element to the same thread, so each would see it if another had its bytes.
const std::string kMotifs = R"(
  motif fill(out s: view<i32>[N], tag: int) { for i in (thread + tag) % 64 .. N step 64 { s[i] = cast<i32>(tag); } }
  motif copy(out s: view<i32>[N], ones: view<i32>[1], tag: int) {
    for i in (thread + tag) % 64 .. N step 64 { copy_async<1>(s, i, ones, 0); }
  }
  motif misses(s: view<i32>[N], tag: int, value: int) -> i32 {
    var count: i32 = 0;
    for i in (thread + tag) % 64 .. N step 64 { if cast<int>(s[i]) != value { count += 1; } }
    return count;
  }
  motif part(const N: int, tag: int) -> i32 {
    shared own: i32[N];
    fill(own, tag);
    return misses(own, tag, tag);
  })";

int64_t sharedBytesOf(const std::string& text) {
  Sources sources(builtinLibrary());
  const LoadedOp loaded(sources, fromText(text, "turns")(sources));
  Rig rig(fromText(text, "turns"), nullptr);
  const Instance& instance = rig.dispatcher({}, 90).route(rig.sketch({})).candidate->instance;
  return Compiler(loaded.program()).specialize(instance, {{"arch", 90}}).sharedBytes();
}

struct Trial {
  explicit Trial(const std::string& body)
      : text(concat(kMotifs, R"(
          kernel turns(ones: view<i32>[1], out y: view<i32>[2, 64]) launch grid(2) block(64) {
            var bad: i32 = 0;)",
                    body, "y[block.x, thread] = bad; }")) {}

  int64_t bytes() const { return sharedBytesOf(text); }

  std::string problem() const {
    const Outcome outcome = Rig(fromText(text, "turns"))
                                .run({{}, {}, {{"ones", encodeTensor(formatOf(Element::I32), {1}, std::vector{1.0})}}});
    if (!outcome.problem().empty()) return outcome.problem();
    return decodeTensor(outcome.outputs.at("y")) == std::vector<double>(128) ? "" : "an array lost its values";
  }

  std::string text;
};

TEST_CASE("shared arrays take turns across a barrier, and in the sides of a block's branch") {
  const std::string a = "bad += part(256, 1);";
  const std::string b = "bad += part(512, 2);";
  const std::string started = "shared c: i32[256]; copy(c, ones, 3);";
  const auto [body, kib] = GENERATE_COPY(table<std::string, int>({
      {a + b, 3},
      {a + "warp_barrier();" + b, 3},
      {a + "barrier();" + b, 2},
      {a + b + "barrier();" + b + a + "barrier();" + a, 3},
      {"shared c: i32[256]; fill(c, 3);" + a + "barrier();" + b + "bad += misses(c, 3, 3);", 3},
      {a + "if block.x == 0 { barrier(); }" + b, 3},
      {"if block.x == 0 {" + a + "barrier();" + b + "}", 2},
      {"if block.x == 0 && arch >= 80 {" + a + "} else {" + b + "}", 2},
      {"if block.x % 2 == 0 && aligned(y[block.x], 16) {" + a + "} else {" + b + "}", 2},
      {"if aligned(y[warp], 16) {" + a + "} else {" + b + "}", 3},
      {a + "y[block.x, thread] = bad; if block.x == 0 { return; } barrier();" + b, 2},
      {a + "if block.x == 0 { barrier();" + b + "}" + a, 3},
      {a + "if block.x == 0 { barrier();" + b + "} else {" + b + "}", 3},
      {"if warp == 0 {" + a + "} else {" + b + "}", 3},
      {"if ones[0] == 1 {" + a + "} else { barrier();" + b + "}", 2},
      {"if block.x == 0 {" + a + "} else {" + b + "}" + a, 3},
      {"for i in 0 .. 2 {" + a + "barrier();" + b + "}", 3},
      {"for i in 0 .. 2 { if i == block.x {" + a + "} else {" + b + "} }", 3},
      {"for i in 0 .. 2 {" + a + "} barrier(); for i in 0 .. 2 {" + b + "}", 2},
      {started + "commit_copies(); wait_copies(0); barrier();" + b, 2},
      {started + "commit_copies(); barrier(); wait_copies(0);" + b, 3},
      {started + "commit_copies(); wait_copies(1); barrier();" + b + "wait_copies(0);", 3},
      {started + "wait_copies(0); barrier();" + b + "commit_copies(); wait_copies(0);", 3},
      {started + "commit_copies(); if warp == 0 { wait_copies(0); } barrier();" + b + "wait_copies(0);", 3},
  }));
  INFO(body);
  const Trial trial(body);
  CHECK(trial.bytes() == 1024 * kib);
  CHECK_THAT(trial.problem(), isEmpty());
}

TEST_CASE("small arrays across a barrier do not keep large ones from taking turns") {
  const Trial trial(R"(
    shared s: i32[64];
    shared t: i32[64];
    bad += part(8192, 1);
    fill(s, 3);
    fill(t, 4);
    barrier();
    shared large: i32[8192];
    fill(large, 2);
    bad += misses(s, 3, 3) + misses(t, 4, 4);
    barrier();
    bad += part(64, 5) + misses(large, 2, 2);)");
  CHECK(trial.bytes() == 4 * (8192 + (3 * 64)));
  CHECK_THAT(trial.problem(), isEmpty());
}

TEST_CASE("the arrays of Hopper's engines keep their bytes") {
  const auto bytesAfter = [](const std::string& use) {
    return sharedBytesOf(concat(kMotifs, R"(
      kernel turns(x: view<u16>[512], out y: view<f32>[128]) where arch == 90, aligned(x, 16) launch grid(1) block(128) {
        shared tile: u16[512];
        var sum = 0.0;)",
                                use, "barrier(); y[thread] = sum + cast<f32>(part(256, 1)); }"));
  };
  const std::string wait = "commit_copies(); wait_copies(0);";
  CHECK(bytesAfter("copy_async<8>(tile, 0, x, 0);" + wait) == 1024);
  CHECK(bytesAfter("copy_bulk<8>(tile, 0, x, 0);" + wait) == 2048 + (4 * 64));
  CHECK(bytesAfter("let a = vec<f16, 8>(0); sum = wgmma([a, a, a, a], tile, vec<f32, 4>(0))[0];") == 2048);
}

TEST_CASE("the contract counts the bytes that arrays share once") {
  const auto tuningOf = [](const std::string& between) {
    Rig rig(fromText(kMotifs + R"(
      kernel turns(out y: view<i32>[64]) where fits_shared() tune KIB in {100, 99, 50, 49} launch grid(1) block(64) {
        let first = part(256 * KIB, 1);)" +
                         between + "y[thread] = first + part(256 * KIB, 2); }",
                     "turns"));
    return rig.dispatcher({}, 89).route(rig.sketch({})).candidate->instance.tuning.at("KIB");
  };
  CHECK(tuningOf("") == 49);
  CHECK(tuningOf("barrier();") == 99);
}

class Drawing {
 public:
  explicit Drawing(uint64_t seed) : random_(seed) {}

  // It reads only the arrays that this block or one around it has filled.
  std::string block(int depth, bool isWhole, std::vector<std::string> checks = {}) {
    std::string text;
    for (int64_t left = random_.between(2, 7); left > 0; --left) {
      const int64_t kind = random_.between(0, depth > 0 ? 6 : 4);
      if (kind <= 1) text += declare(checks);
      if (kind == 2 && !checks.empty()) text += random_.pick(checks);
      if (kind == 3 || kind == 4) text += isWhole ? "barrier();" : "warp_barrier();";
      if (kind == 5) text += concat("for round", depth, " in 0 .. 2 {", block(depth - 1, isWhole, checks), "}");
      if (kind == 6) {
        const bool staysWhole = isWhole && !random_.oneIn(3);
        text += staysWhole ? "if block.x == 0 {" : "if warp == 0 {";
        text += block(depth - 1, staysWhole, checks);
        text += "} else {" + block(depth - 1, staysWhole, checks) + "}";
      }
    }
    return text;
  }

  int64_t declaredBytes = 0;

 private:
  std::string declare(std::vector<std::string>& checks) {
    const int tag = ++arrays_;
    const int64_t length = 64 * random_.between(1, 3);
    declaredBytes += 4 * length;
    const bool isCopied = random_.oneIn(4);
    checks.push_back(concat("bad += misses(s", tag, ", ", tag, ", ", isCopied ? 1 : tag, ");"));
    return concat("shared s", tag, ": i32[", length, "];",
                  isCopied ? concat("copy(s", tag, ", ones, ", tag, "); commit_copies(); wait_copies(0);")
                           : concat("fill(s", tag, ", ", tag, ");"),
                  checks.back());
  }

  Random random_;
  int arrays_ = 1;
};

TEST_CASE("drawn kernels keep the values of all their shared arrays") {
  constexpr int kKernels = 60;
  int smaller = 0;
  for (int seed = 0; seed < kKernels; ++seed) {
    Drawing drawing(seed);
    const Trial trial(drawing.block(2, /*isWhole=*/true));
    INFO(trial.text);
    REQUIRE_THAT(trial.problem(), isEmpty());
    REQUIRE(trial.bytes() <= drawing.declaredBytes);
    smaller += trial.bytes() < drawing.declaredBytes ? 1 : 0;
  }
  CHECK(smaller > kKernels / 3);
}

}  // namespace
}  // namespace tenon
