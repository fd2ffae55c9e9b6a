// Bulk copies, warp_max, wgmma and dependent launches on the tested device, against the host's arithmetic.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

// `b` has a tile for each step. In a swizzled one, column n has its k at k ^ 8 (n % 8).
void checkProduct(const Outcome& outcome, int64_t steps, int64_t columns, bool isSwizzled) {
  REQUIRE_THAT(outcome.problem(), isEmpty());
  const std::vector<double> a = decodeTensor(outcome.inputs.at("a"));
  const std::vector<double> b = decodeTensor(outcome.inputs.at("b"));
  const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
  REQUIRE(std::ssize(y) == 128 * columns);
  int64_t wrong = 0;
  for (int64_t i = 0; i < 128 * columns; ++i) {
    const int64_t n = i % columns;
    double sum = 0;
    double size = 0;
    for (int64_t step = 0; step < steps; ++step) {
      for (int64_t k = 0; k < 64; ++k) {
        const double term =
            a[64 * (128 * step + i / columns) + k] * b[64 * (columns * step + n) + (isSwizzled ? k ^ 8 * (n % 8) : k)];
        sum += term;
        size += std::abs(term);
      }
    }
    wrong += std::abs(y[i] - sum) <= static_cast<double>(64 * steps) * 0x1p-23 * size ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("bulk copies fill a ring, and warp_max finds the largest word", "[hardware]") {
  const int64_t stages = GENERATE(3, 12);
  Rig rig(fromFile("tests/cases/hardware/stream.tn", "row_maxima"), testedGpu(), {{"STAGES", stages}});
  for (const int64_t rows : {1, 7, 40}) {
    CAPTURE(stages, rows);
    Call call{{{"R", rows}, {"WARPS", 4}}};
    std::vector<double> words(4 * rows * 160);
    for (size_t i = 0; i < words.size(); ++i) words[i] = static_cast<uint32_t>(i * i * 2654435761U);
    call.inputs["x"] = encodeTensor(formatOf(Element::U32), {4, rows, 160}, words);
    call.inputs["floor"] = encodeTensor(formatOf(Element::U32), {1}, std::vector<double>{5});
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    std::vector<double> expected;
    for (auto row = words.begin(); row != words.end(); row += 160)
      expected.push_back(*std::max_element(row, row + 160));
    CHECK(decodeTensor(outcome.outputs.at("y")) == expected);
  }
}

TEST_CASE("a group may hold bulk and small copies, and may be left in flight", "[hardware]") {
  if (testedArch() < 90) return;
  const Outcome outcome = Rig(fromText(R"(
    kernel reverse(x: view<f32>[512], out y: view<f32>[512]) where arch >= 90, aligned(x, 16) launch grid(1) block(48) {
      shared tile: f32[512];
      if thread < 32 { tile[thread] = 0.0; }
      barrier();
      if warp == 1 { copy_bulk<320>(tile, 0, x, 0); }
      copy_async<4>(tile, 320 + 4 * thread, x, 320 + 4 * thread);
      commit_copies();
      wait_copies(0);
      barrier();
      for i in thread .. 512 step 48 { y[i] = tile[511 - i]; }
      barrier();
      copy_bulk<256>(tile, 256 * warp, x, 0);
    })"))
                              .run({});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  std::vector<double> expected = decodeTensor(outcome.inputs.at("x"));
  std::ranges::reverse(expected);
  CHECK(decodeTensor(outcome.outputs.at("y")) == expected);
}

TEST_CASE("a kernel can ask for a view's alignment as it runs", "[hardware]") {
  Rig rig(fromText(R"(
    kernel alignments(x: view<f32>[3, 6], out y: view<u32>[4]) launch grid(1) block(4) {
      let row = x[min(thread, 2)];
      y[thread] = cast<u32>(thread < 3 ? aligned(row, 16) : aligned(x, 8) && !aligned(x, 16));
    })"));
  const Outcome outcome = rig.run({});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK(decodeTensor(outcome.outputs.at("y")) == std::vector<double>{1, 0, 1, 1});
}

TEST_CASE("lane 0 may commit and wait by itself", "[hardware]") {
  if (testedArch() < 90) return;
  const Outcome outcome = Rig(fromFile("tests/cases/hardware/lane_zero.tn")).run({{{"R", 20}}});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK_THAT(firstDifference(outcome.outputs.at("y"), outcome.inputs.at("x")), isEmpty());
}

TEST_CASE("wgmma multiplies in the documented layout, within f32's rounding", "[hardware]") {
  if (!isHopper()) return;
  const auto [type, columns] = GENERATE(table<std::string, int64_t>({{"f16", 8}, {"bf16", 40}, {"f16", 256}}));
  CAPTURE(type, columns);
  Rig rig(fromFile("tests/cases/hardware/product.tn", "stored"), testedGpu(), {{"N", columns}});
  checkProduct(rig.run({{{"S", 3}, {"N", columns}}, {{"M", type}}}), 3, columns, false);
}

TEST_CASE("products that overlap each other and copies give the same sums", "[hardware]") {
  if (!isHopper()) return;
  const auto [type, columns] = GENERATE(table<std::string, int64_t>({{"bf16", 16}, {"f16", 128}}));
  CAPTURE(type, columns);
  Rig rig(fromFile("tests/cases/hardware/product.tn", "copied"), testedGpu(), {{"N", columns}});
  checkProduct(rig.run({{{"S", 12}, {"N", columns}}, {{"M", type}}}), 12, columns, true);
}

// Each output of a kernel of bytes.tn, with its exact value and the sum of its terms' magnitudes.
void checkBytes(const std::string& kernel, const std::string& a, const std::string& b,
                const std::function<void(double, double, double)>& check) {
  CAPTURE(kernel, a, b);
  const bool isGroup = kernel.starts_with("group");
  Call call{{}, {{"a", a}, {"b", b}}};
  const auto draw = [&](const std::string& name, int64_t rows) {
    std::vector<double> values = decodeTensor(randomTensor(formatOf(Element::F32), {rows, 128}, rows, 60));
    return decodeTensor(call.inputs[name] = encodeTensor(*findFormat(call.types.at(name)), {rows, 128}, values));
  };
  const std::vector<double> left = draw("a", isGroup ? 64 : 16);
  const std::vector<double> right = draw("b", isGroup ? 48 : 8);
  const Outcome outcome = Rig(fromFile("tests/cases/hardware/bytes.tn", kernel)).run(call);
  REQUIRE_THAT(outcome.problem(), isEmpty());
  const std::vector<double> before = decodeTensor(outcome.inputs.at("y"));
  const std::vector<double> after = decodeTensor(outcome.outputs.at("y"));
  const size_t columns = right.size() / 128;
  for (size_t i = 0; i < after.size(); ++i) {
    double sum = before[i];
    double size = std::abs(sum);
    for (size_t k = 0; k < 128; ++k) {
      sum += left[i / columns * 128 + k] * right[i % columns * 128 + k];
      size += std::abs(left[i / columns * 128 + k] * right[i % columns * 128 + k]);
    }
    check(after[i], sum, size);
  }
}

TEST_CASE("products of 8-bit integers are exact, with either sign on either side", "[hardware]") {
  const std::string kernel = GENERATE("warp_integers", "group_integers");
  if (kernel == "group_integers" && !isHopper()) return;
  checkBytes(kernel, GENERATE("i8", "u8"), GENERATE("i8", "u8"), [](double actual, double sum, double) {
    REQUIRE(actual == static_cast<double>(wrapTo(Element::I32, static_cast<int64_t>(sum))));
  });
}

TEST_CASE("products of 8-bit floats keep the bits of an f32 in a warp, and 14 in a warp group", "[hardware]") {
  const auto [kernel, unit] =
      GENERATE(table<std::string, double>({{"warp_floats", 0x1p-21}, {"group_floats", 0x1p-12}}));
  if (kernel == "group_floats" ? !isHopper() : testedArch() < 89) return;
  checkBytes(kernel, GENERATE("f8_e4m3", "f8_e5m2"), GENERATE("f8_e4m3", "f8_e5m2"),
             [unit](double actual, double sum, double size) { REQUIRE(std::abs(actual - sum) <= 2 * unit * size); });
}

// Each launch reads what other blocks of the one before it wrote, and overwrites what they read.
TEST_CASE("a dependent launch sees all that the launch before it wrote", "[hardware]") {
  const Gpu* gpu = testedGpu();
  const int64_t count = gpu != nullptr ? 1 << 16 : 256;
  constexpr int kLaunches = 100;
  Sources sources(builtinLibrary());
  LoadedOp loaded(sources, fromText(R"(
    kernel mirror(stable w: view<i32>[N], x: view<i32>[N], out y: view<i32>[N]) where multiple_of(N, 128)
      launch grid(N / 128) block(128)
    {
      let i = 128 * block.x + thread;
      release_next();
      let addend = w[i];
      await_previous();
      y[i] = x[N - 1 - i] + addend;
    })")(sources));
  Dispatcher dispatcher(loaded.op(), loaded.op().completeTypes({}), testedArch());
  Jit jit(loaded, gpu);

  // w[i] = i, and then x and y, which swap roles.
  std::vector<int32_t> host(3 * count);
  std::iota(host.begin(), host.begin() + count, 0);
  std::optional<GpuBuffer> device;
  std::optional<GpuStream> stream;
  if (gpu != nullptr) device.emplace(4 * host.size()).upload(std::as_bytes(std::span(host)));
  const LaunchOptions options{.stream = gpu != nullptr ? stream.emplace().handle() : nullptr, .isDependent = true};
  const auto start = static_cast<int64_t>(device ? device->address() : reinterpret_cast<uint64_t>(host.data()));
  std::vector<Argument> request;
  for (const int64_t part : {0, 1, 2}) request.push_back({.value = start + 4 * count * part, .extents = {count}});

  const Choice choice = dispatcher.route(request);
  REQUIRE(static_cast<bool>(choice));
  const LoadedRoute route = jit.routeFor(choice, request);
  for (int i = 0; i < kLaunches; ++i) {
    if (const std::optional<Diagnostic> fault = route.launch(request, options)) FAIL(fault->message);
    std::swap(request[1], request[2]);
  }
  if (device) device->download(std::as_writable_bytes(std::span(host)));
  // Two launches add i and N - 1 - i.
  CHECK(std::count(host.begin() + count, host.begin() + 2 * count, kLaunches / 2 * (count - 1)) == count);
}

}  // namespace
}  // namespace tenon
