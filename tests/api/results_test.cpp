// What launches compute. These cases run in the simulator, and again on the GPU.
#include <cmath>

#include "tests/api/support.h"
#include "tests/random.h"
#include "tests/reference/products.h"

namespace tenon {
namespace {

void requirePassed(const Comparison& comparison) {
  INFO(comparison.message);
  REQUIRE(comparison.passed);
}

bool isPoison(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0xff}; });
}

TEST_CASE("a frozen plan serves other pointers and token counts, on each of its routes") {
  const std::string format = GENERATE("q4_K", "q4_K_packed", "bf16");
  constexpr int64_t kN = 40;
  constexpr int64_t kK = 512;
  constexpr int64_t kMost = 70;
  Context context(testedOptions());
  const HostTensor stored = randomOf(format, {kN, kK}, 1);
  const Operand w = placeWeights(context, format, stored);
  const Plan plan = context.plan("mul_mat", {w.all(), unplaced("f32", {kMost, kK}), unplaced("f32", {kMost, kN})}, "T");
  Memory workspace(plan.workspaceBytes());
  context.freeze();
  for (const int64_t tokens : {kMost, int64_t{1}, int64_t{9}, int64_t{0}, int64_t{33}}) {
    CAPTURE(format, tokens);
    const Operand x(context, randomOf("f32", {kMost, kK}, tokens + 2));
    const Operand y(context, "f32", {kMost, kN});
    workspace.poison();
    plan.launch({w.all(), x.first(tokens), y.first(tokens)}, launchOptions(workspace));
    requirePassed(checkMulMat(stored, x.fetch(tokens), y.fetch(tokens)));
    CHECK(isPoison(y.fetch().bytes.subspan(tokens * kN * sizeof(float))));
  }
}

TEST_CASE("T takes every value from 1 to 512 in turn, with one compilation for each kernel of its routes") {
  Context context(testedOptions());
  context.load(kRowSumsRoutes);
  constexpr int64_t kK = 5;
  const Operand x(context, randomOf("f32", {512, kK}, 1));
  Operand y(context, "f32", {512});
  const std::vector<double> values = decodeTensor(x.fetch());
  const Memory workspace(context.route("row_sums", {x.all(), y.all()}).workspace_bytes);
  const Plan plan = context.plan("row_sums", {x.first(1), y.first(1)});
  for (int64_t tokens = 1; tokens <= 512; ++tokens) {
    y.poison();
    plan.launch({x.first(tokens), y.first(tokens)}, launchOptions(workspace));
    double sum = 0;
    for (int64_t k = 0; k < kK; ++k) sum += values[(tokens - 1) * kK + k];
    REQUIRE(decodeTensor(y.fetch(tokens)).back() == Approx(sum).margin(1e-5));
  }
  const tenon_counters counters = context.counters();
  CHECK(counters.compilations == 4);
  CHECK(counters.launch_misses == 1);
  CHECK(counters.launch_hits == 511);
  CHECK(counters.compile_microseconds > 0);
}

TEST_CASE("packing and unpacking restore the stored bytes") {
  const Context context(testedOptions());
  const HostTensor stored = randomOf("q6_K", {19, 512}, 1);
  const Operand packed = placeWeights(context, "q6_K_packed", stored);
  const Operand restored(context, "q6_K", stored.shape);
  context.run("unpack", {packed.all(), restored.all()});
  CHECK(std::ranges::equal(restored.fetch().bytes, stored.bytes));
}

TEST_CASE("fused ops and batch axes are right") {
  const std::string format = GENERATE("q8_0", "q8_0_packed");
  const Context context(testedOptions());
  const HostTensor gateValues = randomOf(format, {24, 64}, 1);
  const HostTensor upValues = randomOf(format, {24, 64}, 2);
  const Operand gate = placeWeights(context, format, gateValues);
  const Operand up = placeWeights(context, format, upValues);
  const Operand x(context, randomOf("f16", {2, 3, 5, 64}, 3));
  const Operand y(context, "f32", {2, 3, 5, 24});
  const std::array<View, 4> views{gate.all(), up.all(), x.all(), y.all()};
  const std::vector<tenon_tensor> request(views.begin(), views.end());
  const Memory workspace(context.route("mul_mat_swiglu", request).workspace_bytes);
  context.run("mul_mat_swiglu", request, launchOptions(workspace, nullptr, TENON_LAUNCH_DEPENDENT));
  requirePassed(checkMulMatSwiglu(gateValues, upValues, x.fetch(), y.fetch()));
}

TEST_CASE("a batch of packed matrices lies at the pitch that tenon_tensor_bytes gives") {
  const Context context(testedOptions());
  const HostTensor stored = randomOf("q4_0", {2, 17, 96}, 1);
  const Operand packed(context, "q4_0_packed", stored.shape);
  for (int64_t i = 0; i < 2; ++i) {
    const Operand one(context, matrixOf(stored, i));
    context.run("pack", {one.all(), View{packed.data() + i * packed.size() / 2, "q4_0_packed", {17, 96}}});
    if (testedGpu() != nullptr) testedGpu()->synchronize();
  }
  const Operand x(context, randomOf("f16", {4, 3, 96}, 2));
  const Operand y(context, "f32", {4, 3, 17});
  const Memory workspace(context.route("mul_mat", {packed.all(), x.all(), y.all()}).workspace_bytes);
  context.run("mul_mat", {packed.all(), x.all(), y.all()}, launchOptions(workspace));
  requirePassed(checkMulMat(stored, x.fetch(), y.fetch()));
}

// A view of [batch, rows, columns] somewhere in a buffer of floats.
struct Strided {
  static constexpr int64_t kValues = 1024;

  Strided(Random& random, Shape extents) : shape(std::move(extents)), strides{shape[1] * shape[2], shape[2], 1} {
    if (random.oneIn(3)) strides = {shape[1] * (shape[2] + 3), shape[2] + 3, 1};
    if (random.oneIn(3)) strides = {shape[2], shape[0] * shape[2], 1};
    if (random.oneIn(8)) strides = {shape[1] * shape[2], 1, shape[1]};
    if (random.oneIn(3)) strides[random.between(0, 2)] = random.between(-9, 24);
    start = kValues / 2 + random.between(0, 5);
  }

  int64_t at(int64_t b, int64_t i, int64_t j) const { return start + b * strides[0] + i * strides[1] + j * strides[2]; }
  tenon_tensor in(const Operand& buffer) const {
    tenon_tensor result = tensor(buffer.data(), nullptr, shape, strides.data());
    result.dtype = {TENON_FLOAT, 32, 1};
    result.byte_offset = start * sizeof(float);
    return result;
  }

  Shape shape;
  Shape strides;
  int64_t start;
};

TEST_CASE("a stepped, transposed, reversed or overlapping view is either run or refused, and never misread") {
  const Context context(testedOptions());
  const Operand wBuffer(context, randomOf("f32", {Strided::kValues}, 1));
  const Operand xBuffer(context, randomOf("f32", {Strided::kValues}, 2));
  Operand yBuffer(context, "f32", {Strided::kValues});
  const std::vector<double> ws = decodeTensor(wBuffer.fetch());
  const std::vector<double> xs = decodeTensor(xBuffer.fetch());
  Random random(7);
  int refused = 0;
  constexpr int kRequests = 400;
  for (int round = 0; round < kRequests; ++round) {
    const int64_t batch = random.between(1, 2);
    const int64_t n = random.between(1, 3);
    const int64_t k = random.pick({1, 3, 4});
    const int64_t t = random.between(1, 3);
    const Strided w(random, {random.between(1, batch), n, k});
    const Strided x(random, {batch, t, k});
    const Strided y(random, {batch, t, n});
    CAPTURE(w.shape, w.strides, x.shape, x.strides, y.strides);
    const std::array request{w.in(wBuffer), x.in(xBuffer), y.in(yBuffer)};
    if (const std::optional<Exception> refusal = context.refusal("mul_mat", request)) {
      REQUIRE(refusal->failures() != nullptr);
      ++refused;
      continue;
    }
    yBuffer.poison();
    context.run("mul_mat", request);
    const std::vector<double> ys = decodeTensor(yBuffer.fetch());
    for (int64_t i = 0; i < batch * t * n; ++i) {
      const int64_t b = i / (t * n);
      double sum = 0;
      for (int64_t j = 0; j < k; ++j) sum += ws[w.at(b % w.shape[0], i % n, j)] * xs[x.at(b, i / n % t, j)];
      REQUIRE(ys[y.at(b, i / n % t, i % n)] == Approx(sum).margin(1e-5));
    }
    REQUIRE(std::ranges::count_if(ys, [](double value) { return !std::isnan(value); }) == batch * t * n);
  }
  CHECK(refused > kRequests / 5);
  CHECK(refused < kRequests * 4 / 5);
}

TEST_CASE("a kernel's scalars are read at each launch, and its contract sees them") {
  Context context(testedOptions());
  context.load("affine.tn", R"(
    kernel affine(scale: f32, shift: int, small: i8, negate: bool, out y: view<f32>[N])
      where range(shift, -100, 100) launch grid(N) block(1)
    {
      let value = scale * cast<f32>(block.x + shift) + cast<f32>(small);
      y[block.x] = negate ? -value : value;
    })");
  float scale = 0;
  int64_t shift = 0;
  const int8_t small = -3;
  bool negate = false;
  const Operand y(context, "f32", {2});
  const View view = y.all();
  const std::array<tenon_tensor, 5> request{scalar(&scale, "f32"), scalar(&shift, "i64"), scalar(&small, "i8"),
                                            scalar(&negate, "bool"), view};
  const Plan plan = context.plan("affine", request);
  scale = 0.5F;
  shift = -7;
  negate = true;
  plan.launch(request);
  CHECK(decodeTensor(y.fetch()) == std::vector{6.5, 6.0});
  shift = 101;
  CHECK(listFailures(failureOf(TENON_REFUSED, [&] { plan.launch(request); })) ==
        std::vector<std::string>{"range(shift, -100, 100): shift = 101"});
}

TEST_CASE("with batch invariance a token has the same bits alone and among others") {
  const Context context(testedOptions(TENON_BATCH_INVARIANT));
  const Operand w(context, randomOf("q4_0", {16, 1024}, 1));
  const Operand x(context, randomOf("f16", {16, 1024}, 2));
  const Operand alone(context, "f32", {1, 16});
  const Operand among(context, "f32", {16, 16});
  const tenon_route route = context.route("mul_mat", {w.all(), x.all(), among.all()});
  CHECK(std::string(context.route("mul_mat", {w.all(), x.first(1), alone.all()}).kernels) == route.kernels);
  const Memory workspace(route.workspace_bytes);
  context.run("mul_mat", {w.all(), x.first(1), alone.all()}, launchOptions(workspace));
  context.run("mul_mat", {w.all(), x.all(), among.all()}, launchOptions(workspace));
  CHECK(decodeTensor(alone.fetch()) == decodeTensor(among.fetch(1)));
  // An op without tokens is left as it is.
  CHECK_FALSE(context.refusal("pack", {w.all(), unplaced("q4_0_packed", {16, 1024})}));
}

}  // namespace
}  // namespace tenon
