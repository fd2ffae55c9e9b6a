// Makes a test program run its kernels on the GPU, and adds what only a real driver can show.
#include <cstdlib>
#include <iostream>
#include <thread>

#include "runtime/cuda/library.h"
#include "tests/api/support.h"
#include "tests/reference/products.h"

namespace tenon {

const Gpu* testedGpu() {
  static const std::string reason = Gpu::whyUnavailable();
  if (!reason.empty()) {
    std::cout << "Skipped: " << reason << "\n";
    std::exit(TENON_SKIP_STATUS);
  }
  static const Gpu gpu;
  return &gpu;
}

namespace {

void requirePassed(const Comparison& comparison) {
  INFO(comparison.message);
  REQUIRE(comparison.passed);
}

template <class... Arguments>
int callDriver(const char* name, Arguments... arguments) {
  return SharedLibrary("libcuda.so.1", "no driver").find<int(Arguments...)>(name)(arguments...);
}

// `mode` is a CUstreamCaptureMode: 0 global, 1 thread-local, 2 relaxed.
void captureAndRun(const GpuStream& stream, int mode, const std::function<void()>& record) {
  void* graph = nullptr;
  void* executable = nullptr;
  REQUIRE(callDriver("cuStreamBeginCapture_v2", stream.handle(), mode) == 0);
  CHECK_NOTHROW(record());
  REQUIRE(callDriver("cuStreamEndCapture", stream.handle(), &graph) == 0);
  REQUIRE(callDriver("cuGraphInstantiateWithFlags", &executable, graph, 0ULL) == 0);
  CHECK(callDriver("cuGraphLaunch", executable, stream.handle()) == 0);
  stream.synchronize();
  CHECK(callDriver("cuGraphExecDestroy", executable) == 0);
  CHECK(callDriver("cuGraphDestroy", graph) == 0);
}

TEST_CASE("a graph replays rightly with its outputs poisoned and its inputs changed") {
  const std::string format = GENERATE("q4_0", "q4_K_packed", "bf16_packed");
  const uint64_t flags = GENERATE(uint64_t{0}, uint64_t{TENON_LAUNCH_DEPENDENT});
  constexpr int64_t kHidden = 1024;
  constexpr int64_t kInner = 2816;
  const Context context(testedOptions());
  const HostTensor gateValues = randomOf(format, {kInner, kHidden}, 1);
  const HostTensor upValues = randomOf(format, {kInner, kHidden}, 2);
  const HostTensor downValues = randomOf(format, {kHidden, kInner}, 3);
  const Operand gate = placeWeights(context, format, gateValues);
  const Operand up = placeWeights(context, format, upValues);
  const Operand down = placeWeights(context, format, downValues);
  for (const int64_t tokens : {1, 8, 150}) {
    CAPTURE(format, flags, tokens);
    Operand x(context, "f32", {tokens, kHidden});
    Operand inner(context, "f32", {tokens, kInner});
    Operand y(context, "f32", {tokens, kHidden});
    std::optional<Plan> first = context.plan("mul_mat_swiglu", {gate.all(), up.all(), x.all(), inner.all()});
    std::optional<Plan> second = context.plan("mul_mat", {down.all(), inner.all(), y.all()});
    Memory workspace(std::max(first->workspaceBytes(), second->workspaceBytes()));
    GpuStream stream;
    GpuGraph graph(stream, [&] {
      first->launch({gate.all(), up.all(), x.all(), inner.all()}, launchOptions(workspace, stream.handle(), flags));
      second->launch({down.all(), inner.all(), y.all()}, launchOptions(workspace, stream.handle(), flags));
    });
    // A graph needs the context, and not the plans.
    first.reset();
    second.reset();
    for (uint64_t replay = 0; replay < 3; ++replay) {
      const HostTensor input = randomOf("f32", {tokens, kHidden}, 10 + replay);
      x.write(input.bytes);
      for (Memory* memory : std::initializer_list<Memory*>{&inner, &y, &workspace}) memory->poison();
      graph.replayMicroseconds();
      requirePassed(checkMulMatSwiglu(gateValues, upValues, input, inner.fetch()));
      requirePassed(checkMulMat(downValues, inner.fetch(), y.fetch()));
    }
  }
}

TEST_CASE("a first call during a capture works, and each error leaves the capture usable") {
  const int mode = GENERATE(0, 1, 2);
  const bool isInBackground = GENERATE(false, true);
  CAPTURE(mode, isInBackground);
  const Context sizes(testedOptions());
  const HostTensor stored = randomOf("q8_0", {96, 256}, 1);
  const Operand w(sizes, stored);
  const Operand x(sizes, randomOf("f16", {40, 256}, 2));
  const Operand before(sizes, "f32", {3, 96});
  const Operand after(sizes, randomOf("f32", {40, 96}, 3));
  const HostTensor residual = after.fetch();
  const Memory workspace(1 << 22);
  const GpuStream stream;
  const tenon_launch_options options = launchOptions(workspace, stream.handle());
  std::optional<Context> context;
  captureAndRun(stream, mode, [&] {
    context.emplace(testedOptions());
    context->run("mul_mat", {w.all(), x.first(3), before.all()}, options);
    const auto add = [&] { context->run("mul_mat_add", {w.all(), x.all(), after.all()}, options); };
    context->freeze();
    failureOf(TENON_FROZEN, add);
    failureOf(TENON_REFUSED, [&] { context->run("mul_mat", {w.all(), x.all(), before.all()}, options); });
    context->freeze(false);
    if (isInBackground)
      context->plan("mul_mat_add", {w.all(), x.all(), after.all()}, nullptr, TENON_PLAN_BACKGROUND).wait();
    add();
  });
  requirePassed(checkMulMat(stored, x.fetch(3), before.fetch()));
  requirePassed(checkMulMatAdd(stored, x.fetch(), residual, after.fetch()));
}

TEST_CASE("sixteen threads without a current context share a kernel, each on its own stream") {
  const Context context(testedOptions());
  const HostTensor stored = randomOf("q4_0", {512, 1024}, 1);
  const Operand w(context, stored);
  struct Own {
    Operand x;
    Operand y;
    Memory workspace{1 << 20};
    GpuStream stream = {};
    tenon_status status = -1;
    void* current = nullptr;
  };
  std::vector<Own> all;
  all.reserve(16);
  for (int i = 0; i < 16; ++i)
    all.push_back({{context, randomOf("f16", {4, 1024}, 2 + i)}, {context, "f32", {4, 512}}});
  std::vector<std::thread> threads;
  threads.reserve(all.size());
  for (Own& own : all) {
    threads.emplace_back([&] {
      const std::array<View, 3> views{w.all(), own.x.all(), own.y.all()};
      const std::vector<tenon_tensor> request(views.begin(), views.end());
      const tenon_launch_options options = launchOptions(own.workspace, own.stream.handle());
      own.status = tenon_run(context.get(), "mul_mat", request.data(), request.size(), &options, nullptr);
      callDriver("cuCtxGetCurrent", &own.current);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Own& own : all) {
    REQUIRE(own.status == TENON_OK);
    CHECK(own.current == nullptr);
    requirePassed(checkMulMat(stored, own.x.fetch(), own.y.fetch()));
  }
  const std::string kernels = context.route("mul_mat", {w.all(), all[0].x.all(), all[0].y.all()}).kernels;
  CHECK(context.counters().compilations == 1 + static_cast<uint64_t>(std::ranges::count(kernels, '+')));
}

TEST_CASE("a million launches and a thousand contexts leave the GPU's memory as it was", "[alone]") {
  const TemporaryFolder folder;
  const Context sizes(testedOptions());
  Operand count(sizes, "i32", {1});
  count.write(std::array<std::byte, 4>{});
  const View view = count.all();
  const auto cycle = [&](int contexts) {
    for (int i = 0; i < contexts; ++i) {
      auto options = sized<tenon_context_options>();
      options.cache_dir = folder.path().c_str();
      Context context(options);
      context.load("count.tn", "kernel count(inout y: view<i32>[1]) launch grid(1) block(1) { y[0] += cast<i32>(1); }");
      const Plan plan = context.plan("count", {view});
      for (int launch = 0; launch < 1000; ++launch) plan.launch({view});
      testedGpu()->synchronize();
    }
  };
  cycle(10);
  const size_t before = testedGpu()->freeBytes();
  cycle(1000);
  CHECK(testedGpu()->freeBytes() >= before);
  CHECK(decodeTensor(count.fetch()).front() == 1'010'000);
}

}  // namespace
}  // namespace tenon
