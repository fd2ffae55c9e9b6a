// Routing alone: no request here has memory behind it, and nothing is compiled.
#include <set>

#include "tests/dispatcher/allocations.h"
#include "tests/kernels/support.h"
#include "tests/random.h"

namespace tenon {

const Gpu* testedGpu() { return nullptr; }

namespace {

using Catch::Contains;

constexpr int64_t kBase = 1 << 20;

// Why the request is refused; empty if it is not. The fast path must say the same, without allocating.
std::string refusalOf(Dispatcher& dispatcher, const std::vector<Argument>& request) {
  const Explanation explanation = dispatcher.explain(request);
  const int64_t before = allocationCount();
  const Choice choice = dispatcher.route(request);
  const int64_t allocations = allocationCount() - before;
  const std::string reasons = choice ? "" : Outcome{.refusal = explanation.refusal()}.problem();
  if (choice.candidate != explanation.taken() || allocations != 0 || (!choice && reasons.empty())) {
    CAPTURE(reasons, allocations);
    REQUIRE(choice.candidate == explanation.taken());
    FAIL("routing allocated, or refused without a reason");
  }
  return reasons;
}

Argument matrix(int64_t address, int64_t rows, int64_t columns, int64_t stride) {
  return {.value = address, .extents = {rows, columns}, .strides = {stride}};
}

TEST_CASE("allocations are counted") {
  const int64_t before = allocationCount();
  ::operator delete(::operator new(1));
  const int64_t after = allocationCount();
  CHECK(after == before + 1);
}

TEST_CASE("the fast path of mul_mat agrees with its explanation, and allocates nothing") {
  Rig rig(mulMatRoutes());
  Random random(1);
  std::set<std::string> outcomes;
  for (int round = 0; round < 6000; ++round) {
    Dispatcher& dispatcher = rig.dispatcher({{"w", random.pick({"f32", "bf16", "q4_0"})}}, random.pick({86, 90}));
    const auto size = [&] {
      return random.pick<int64_t>({random.integer(), random.between(0, 40), 64 * random.between(0, 99)});
    };
    const int64_t n = size();
    const int64_t k = size();
    const int64_t t = size();
    std::vector request{matrix(int64_t{1} << 56, n, k, k), matrix(int64_t{2} << 56, t, k, k),
                        matrix(int64_t{3} << 56, t, n, n)};
    Argument& odd = request[random.between(0, 2)];
    if (random.oneIn(4)) odd.value += random.between(0, 16);
    if (random.oneIn(4)) odd.strides[0] = size();
    if (random.oneIn(20)) odd.extents[1] = size();
    CAPTURE(round, n, k, t);
    outcomes.insert(refusalOf(dispatcher, request).empty() ? dispatcher.route(request).candidate->instance.kernel : "");
  }
  for (const char* each : {"", "mul_mat_general", "mul_mat_vec", "mul_mat_mma"}) CHECK(outcomes.contains(each));
}

TEST_CASE("the fast path agrees with the explanation where arithmetic has no value") {
  const std::string contract = GENERATE("pow2(a)", "b == 0 || a % b == 0", "a * b < 100", "!(a * b < 100)",
                                        "fits(a * b)", "a / b > 0 || arch == 90", "(b > 0 ? a / b : a << 3) != 2",
                                        "exact_div(a, 4) < b", "a < 0 || (a & 6) == 2", "multiple_of(a - b, 8)",
                                        "aligned(x, 12) && a < b", "alignment(x) <= 8 || a == b");
  Rig rig(fromText("kernel k(a: int, b: int, x: view<f32>[M, N]) where " + contract + " launch grid(1) block(1) {}"));
  Random random(2);
  int refused = 0;
  constexpr int kRounds = 1000;
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<Argument> request{
        {random.integer()}, {random.integer()}, matrix(4 * random.between(1, 24), 2, 1, random.between(0, 12))};
    CAPTURE(contract, request[0].value, request[1].value);
    refused += refusalOf(rig.dispatcher({}, random.pick({80, 90})), request).empty() ? 0 : 1;
  }
  CHECK((refused > 0 && refused < kRounds));
}

TEST_CASE("every view obeys the rules of extents, spans, alignment and overlap") {
  Rig rig(
      fromText("kernel k(x: view<f32>[A, B], z: view<f32>[C, D], out y: view<f32>[M, N]) launch grid(1) block(1) {}"));
  const Argument far = matrix(kBase << 8, 1, 1, 1);
  const Argument x = matrix(kBase, 2, 4, 8);  // 48 bytes
  const std::vector<std::tuple<Argument, Argument, std::string>> table{
      {x, matrix(kBase + 48, 2, 4, 4), ""},
      {x, matrix(kBase + 44, 2, 4, 4), "no overlap of the written view y with x"},
      {x, matrix(kBase - 32, 2, 4, 4), ""},
      {x, matrix(kBase - 28, 2, 4, 4), "no overlap of the written view y with x"},
      {x, x, "no overlap of the written view y with x"},
      {x, matrix(kBase, 0, 4, 4), ""},
      {x, matrix(kBase, 4, 0, 0), ""},
      {matrix(kBase, 9, 4, 0), far, ""},
      {far, matrix(kBase, 2, 4, 3), "no overlap of the written view y with itself"},
      {far, matrix(kBase, 1, 4, 0), ""},
      {matrix(kBase + 2, 1, 4, 4), far, "aligned(x, 4) fails for alignment(x) = 2"},
      {matrix(kBase + 2, 1, 0, 4), far, "aligned(x, 4) fails for alignment(x) = 2"},
      {matrix(kBase, 2, 4, -4), far, "stride(x, 0) = -4"},
      {matrix(kBase, -1, 4, 4), far, "range(A, 0, 2147483647) fails for A = -1"},
      {matrix(kBase << 9, kMaxExtent, 1, 1), far, ""},
      {matrix(kBase << 9, kMaxExtent + 1, 1, 1), far, "range(A, 0, 2147483647)"},
      {matrix(kBase << 9, 2, 1, (int64_t{1} << 61) - 2), far, ""},
      {matrix(kBase << 9, 2, 1, (int64_t{1} << 61) - 1), far, "fits 63 bits"},
      {matrix(kBase << 9, kMaxExtent, 1, INT64_MAX), far, "fits 63 bits"}};
  for (const auto& [input, output, reason] : table) {
    const std::string refusal = refusalOf(rig.dispatcher(), {input, input, output});
    CAPTURE(input.value, output.value, reason, refusal);
    CHECK((reason.empty() ? refusal.empty() : refusal.find(reason) != std::string::npos));
  }
  CHECK_THROWS_WITH(rig.dispatcher().route(std::vector{x, x}), Contains("3 parameters") && Contains("2 arguments"));
}

TEST_CASE("no written view that is admitted has an element twice") {
  Rig rig(fromText("kernel k(out y: view<f32>[A, B, C]) launch grid(1) block(1) {}"));
  Random random(3);
  int admitted = 0;
  for (int round = 0; round < 5000; ++round) {
    const Argument y{.value = kBase,
                     .extents = {random.between(1, 3), random.between(1, 3), random.between(1, 3)},
                     .strides = {random.between(0, 10), random.between(0, 10)}};
    if (!refusalOf(rig.dispatcher(), {y}).empty()) continue;
    ++admitted;
    std::set<int64_t> places;
    const int64_t count = y.extents[0] * y.extents[1] * y.extents[2];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = i / y.extents[2];
      places.insert(row / y.extents[1] * y.strides[0] + row % y.extents[1] * y.strides[1] + i % y.extents[2]);
    }
    REQUIRE(std::ssize(places) == count);
  }
  CHECK(admitted > 2000);
}

TEST_CASE("aligned speaks of every row that exists") {
  Rig rig(fromText("kernel k(x: view<f16>[M, N]) where aligned(x, 16) launch grid(1) block(1) {}"));
  CHECK_THAT(refusalOf(rig.dispatcher(), {matrix(kBase + 16, 2, 3, 8)}), isEmpty());
  CHECK_THAT(refusalOf(rig.dispatcher(), {matrix(kBase, 1, 3, 3)}), isEmpty());
  CHECK_THAT(refusalOf(rig.dispatcher(), {matrix(kBase + 2, 0, 3, 3)}), isEmpty());
  CHECK_THAT(refusalOf(rig.dispatcher(), {matrix(kBase, 2, 3, 4)}), Contains("alignment(x) = 8"));
  CHECK_THAT(refusalOf(rig.dispatcher(), {matrix(kBase + 4, 1, 3, 8)}), Contains("alignment(x) = 4"));
}

TEST_CASE("a tuning with more shared memory than the GPU has is not chosen") {
  Rig rig(fromText("kernel k() tune KIB in {228, 227, 163, 99} launch grid(1) block(1) { shared s: u8[1024 * KIB]; }"));
  for (const auto& [arch, kib] : {std::pair{80, 163}, {86, 99}, {89, 99}, {90, 227}, {100, 227}, {120, 99}}) {
    Dispatcher& dispatcher = rig.dispatcher({}, arch);
    CHECK(dispatcher.route({}).candidate->instance.tuning.at("KIB") == kib);
    const Failure why = dispatcher.explain(Request{}).verdicts.at(0).failures.at(0);
    CHECK(why.predicate.rule == Rule::LaunchLimit);
    CHECK_THAT(why.describeValues(), Contains(concat("shared_bytes = 233472, shared_limit = ", 1024 * kib)));
  }
}

TEST_CASE("mul_mat routes the largest requests on every architecture, inside the grid's limits") {
  Rig rig(mulMatRoutes());
  for (const int arch : kArchitectures) {
    for (const std::string w : {"f32", "bf16", "q4_0", "q8_0"}) {
      for (const auto& [n, k, t] : {std::array<int64_t, 3>{250880, 1024, 1},
                                    {250880, 16384, 512},
                                    {7168, 4096, 56000 * 8},
                                    {3, 64, 32 * 65535 + 1},
                                    {kMaxExtent, 32, 9},
                                    {9, 32, kMaxExtent},
                                    {9, kMaxExtent - 31, 9}}) {
        CAPTURE(arch, w, n, k, t);
        const Choice choice = rig.dispatcher({{"w", w}}, arch).route(rig.sketch(product(w, n, k, t)));
        REQUIRE(choice);
        CHECK_FALSE(choice.launchesNothing());
        CHECK(std::ranges::max(choice.grid) <= INT32_MAX);
      }
    }
  }
  CHECK(rig.compilations() == 0);
}

TEST_CASE("a route with calls agrees with its explanation, and allocates nothing") {
  Rig rig(builtinOp("attn_input_proj"));
  Random random(2);
  std::set<const Candidate*> taken;
  for (int round = 0; round < 300; ++round) {
    Call call{{{"K", 64 * random.between(0, 3)}, {"T", random.pick<int64_t>({0, 1, 3, 9, 40})}},
              {{"W1", "q4_0"}, {"W2", "q5_g64_packed"}}};
    for (const char* rows : {"NQ", "NK", "NG", "NV"}) call.values[rows] = random.between(0, 40);
    std::vector<Argument> request = rig.sketch(call);
    const bool isBroken = random.oneIn(4);
    if (isBroken) request[random.between(0, 6)].extents[random.between(0, 1)] += 64;
    CAPTURE(round);
    Dispatcher& dispatcher = rig.dispatcher(call.types);
    CHECK(refusalOf(dispatcher, request).empty() != isBroken);
    taken.insert(dispatcher.route(request).candidate);
  }
  CHECK(taken.size() > 5);
}

TEST_CASE("a route of several steps sizes its workspace without allocating") {
  Rig rig(fromFile("tests/cases/steps/row_sums.yaml"));
  std::vector request{matrix(kBase, 70, 21, 21), Argument{.value = 2 * kBase, .extents = {70}}};
  REQUIRE_THAT(refusalOf(rig.dispatcher(), request), isEmpty());
  const int64_t bytes = 27 * 256 + 4 * 256;  // f32[70, 3, 8] and f32[3, 70]
  CHECK(rig.dispatcher().route(request).workspaceBytes == bytes);
  CHECK(rig.dispatcher().route(request).launches == 3);
  request[1].batchExtents = {2, 3};
  request[1].batchStrides = {210, 70};
  REQUIRE_THAT(refusalOf(rig.dispatcher(), request), isEmpty());
  CHECK(rig.dispatcher().route(request).workspaceBytes == 6 * bytes);
}

TEST_CASE("the rules of views hold over all slices of a batch") {
  Rig rig(mulMatKernels("mul_mat_vec"));
  std::vector request{matrix(kBase, 4, 8, 8), matrix(2 * kBase, 2, 8, 8), matrix(3 * kBase, 2, 4, 4)};
  auto& w = request[0];
  auto& x = request[1];
  auto& y = request[2];
  x.batchExtents = y.batchExtents = {2, 4};
  x.batchStrides = {64, 16};
  y.batchStrides = {32, 8};
  const auto refusal = [&] { return refusalOf(rig.dispatcher(), request); };
  REQUIRE_THAT(refusal(), isEmpty());
  SECTION("slices may lie between rows") {
    y.strides[0] = 32;
    y.batchStrides = {4, 8};
    CHECK_THAT(refusal(), isEmpty());
  }
  SECTION("written slices overlap") {
    y.batchStrides[0] = 31;
    CHECK_THAT(refusal(), Contains("no overlap of the written view y with itself"));
  }
  SECTION("a later slice meets another operand") {
    x.batchStrides[0] = kBase / 4;
    CHECK_THAT(refusal(), Contains("no overlap of the written view y with x"));
  }
  SECTION("a later slice is misaligned") {
    x.batchStrides[1] = 17;
    CHECK_THAT(refusal(), Contains("alignment(x) = 4"));
  }
  SECTION("extents differ") {
    y.batchExtents[1] = 2;
    CHECK_THAT(refusal(), Contains("batch extents of y that equal [2, 4]"));
  }
  SECTION("extents do not divide") {
    w.batchExtents[1] = GENERATE(0, 3, 8);
    CHECK_THAT(refusal(), Contains("batch extents of w that divide [2, 4]"));
  }
  SECTION("numbers are out of range") {
    x.batchStrides[0] = GENERATE(int64_t{-1}, INT64_MAX / 2);
    CHECK_THAT(refusal(), Contains("no negative stride") || Contains("fits 63 bits"));
  }
  SECTION("the op has no batch axes") {
    Rig plain(fromText("kernel k(x: view<f32>[T, K]) launch grid(1) block(1) {}"));
    CHECK_THAT(refusalOf(plain.dispatcher(), {x}), Contains("no batch axes on x"));
  }
}

}  // namespace
}  // namespace tenon
