// Many threads on one context. This program is built with ThreadSanitizer, whose reports fail it.
#include <latch>
#include <thread>

#include "tests/api/mock.h"
#include "tests/api/support.h"

namespace tenon {
namespace {

constexpr int kThreads = 16;

// Starts them together. Gives the messages of those that threw, since Catch2's assertions are for one thread.
std::string onEachThread(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::array<std::string, kThreads> failures;
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      try {
        work(i);
      } catch (const std::exception& failure) {
        failures[i] = failure.what();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return join(failures, "");
}

TEST_CASE("sixteen threads that ask for one kernel compile it once") {
  const TemporaryFolder folder;
  std::vector<std::string> lines;
  auto options = sized<tenon_context_options>();
  options.cache_dir = folder.path().c_str();
  options.log = [](void* data, int32_t, const char* line) { static_cast<decltype(lines)*>(data)->emplace_back(line); };
  options.log_data = &lines;
  const Context context(options);
  const View w{pretended(0), "f32", {64, 90}};
  const View x{pretended(1), "f32", {2, 90}};
  const View y{pretended(2), "f32", {2, 64}};
  const int64_t launches = mock().launches;
  const std::string failures = onEachThread([&](int i) {
    if (i % 3 == 0) return context.run("mul_mat", {w, x, y});
    context.plan("mul_mat", {w, x, y}, nullptr, i % 3 == 1 ? 0 : TENON_PLAN_BACKGROUND).launch({w, x, y});
  });
  REQUIRE_THAT(failures, Catch::Equals(""));
  CHECK(context.counters().compilations == 1);
  CHECK(lines.size() == 1);
  CHECK(mock().launches - launches == kThreads);
}

TEST_CASE("threads share a plan while it grows, and while others load, ask and count") {
  auto options = sized<tenon_context_options>();
  options.flags = TENON_SIMULATE;
  options.compile_threads = 4;
  Context context(options);
  context.load(kRowSumsRoutes);
  const Plan plan =
      context.plan("row_sums", {unplaced("f32", {4, 8}), unplaced("f32", {4})}, "T", TENON_PLAN_BACKGROUND);
  constexpr int kRounds = 40;
  const std::string failures = onEachThread([&](int i) {
    alignas(256) std::array<std::byte, 4096> workspace;
    const std::vector<float> ones(4 * 64, 1);
    for (int round = 0; round < kRounds; ++round) {
      const int64_t tokens = 1 + (i + round) % 4;
      const int64_t k = 8 * (1 + (i * round) % 5);
      std::array<float, 4> sums{};
      const View x{ones.data(), "f32", {tokens, k}};
      plan.launch({x, View{sums.data(), "f32", {tokens}}}, launchOptions(workspace.data(), workspace.size()));
      if (sums[tokens - 1] != static_cast<float>(k)) throw std::runtime_error("a wrong sum");
      if (!context.refusal("row_sums", {x, unplaced("f32", {tokens + 1})})) throw std::runtime_error("no refusal");
      context.route("row_sums", {unplaced(i % 2 == 0 ? "f16" : "f32", {tokens, k}), unplaced("f32", {tokens})});
      if (round == 2 * i) context.load(kRowSumsRoutes);
      if (round == i) plan.wait();
      context.counters();
    }
  });
  REQUIRE_THAT(failures, Catch::Equals(""));
  const tenon_counters counters = context.counters();
  // Three kernels for any K, and one that is specialized on it.
  CHECK(counters.compilations == 3 + 5);
  CHECK(counters.launch_hits + counters.launch_misses == kThreads * kRounds);
  CHECK(counters.refusals == kThreads * kRounds);
}

TEST_CASE("a plan in the background is not ready until its kernels are") {
  std::latch gate(1);
  auto options = sized<tenon_context_options>();
  options.flags = TENON_SIMULATE;
  // The log holds the compiling thread back.
  options.log = [](void* data, int32_t, const char*) { static_cast<std::latch*>(data)->wait(); };
  options.log_data = &gate;
  Context context(options);
  context.load(kRowSumsRoutes);
  const Plan plan =
      context.plan("row_sums", {unplaced("f32", {1, 8}), unplaced("f32", {1})}, nullptr, TENON_PLAN_BACKGROUND);
  CHECK_FALSE(plan.wait(std::chrono::milliseconds(0)));
  CHECK_FALSE(plan.wait(std::chrono::milliseconds(5)));
  gate.count_down();
  CHECK(plan.wait());
  CHECK(context.counters().compilations == 1);
}

TEST_CASE("threads make and destroy contexts on two GPUs, with one cache") {
  const TemporaryFolder folder;
  const int64_t modules = mock().modules;
  const View x{pretended(0), "f32", {1, 8}};
  const View y{pretended(1), "f32", {1}};
  const std::string failures = onEachThread([&](int i) {
    auto options = sized<tenon_context_options>();
    options.gpu = i % 2;
    options.cache_dir = folder.path().c_str();
    Context context(options);
    context.load(kRowSumsRoutes);
    const Plan plan = context.plan("row_sums", {x, y}, nullptr, TENON_PLAN_BACKGROUND);
    if (i % 4 < 2) plan.launch({x, y});
  });
  REQUIRE_THAT(failures, Catch::Equals(""));
  CHECK(mock().modules == modules);
}

}  // namespace
}  // namespace tenon
