// What the library asks of the driver, and what it leaves behind, as the mock driver sees it.
#include <locale>
#include <set>
#include <thread>

#include "tests/api/heap.h"
#include "tests/api/mock.h"
#include "tests/api/support.h"

namespace tenon {
namespace {

using Catch::Contains;

// A request to `row_sums`, whose T can be changed.
struct RowSums {
  explicit RowSums(int64_t tokens) : x{tokens, 64}, y{tokens} {}
  RowSums(const RowSums&) = delete;

  void setTokens(int64_t tokens) { x[0] = y[0] = tokens; }

  std::array<int64_t, 2> x;
  std::array<int64_t, 1> y;
  std::array<tenon_tensor, 2> tensors{tensor(pretended(0), "f32", x), tensor(pretended(1), "f32", y)};
};

tenon_launch_options roomy(uint64_t flags = 0) { return launchOptions(pretended(9), 1 << 30, pretended(8), flags); }

Context withRowSums(const tenon_context_options& options = testedOptions()) {
  Context context(options);
  context.load(kRowSumsRoutes);
  return context;
}

tenon_context_options cachingIn(const TemporaryFolder& folder) {
  auto options = sized<tenon_context_options>();
  options.cache_dir = folder.path().c_str();
  return options;
}

int64_t countEntries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

TEST_CASE("a million launches neither allocate nor wait") {
  const Context context = withRowSums();
  RowSums request(64);
  const Plan plan = context.plan("row_sums", request.tensors, "T");
  const tenon_launch_options options = roomy();
  const int64_t launches = mock().launches;
  const int64_t blocking = mock().blockingCalls;
  // A thread's first use of the mock allocates its variables.
  currentCudaContext();
  const int64_t calls = heapCalls();
  for (int i = 0; i < 1'000'000; ++i) {
    request.setTokens(1 + i % 64);
    plan.launch(request.tensors, options);
  }
  const int64_t after = heapCalls();
  CHECK(after == calls);
  CHECK(mock().blockingCalls == blocking);
  CHECK(mock().launches - launches == 3 * 1'000'000 - 2 * 1'000'000 / 64);
  CHECK(mock().lastStream == options.stream);
  // The count does see the library.
  context.refusal("row_sums", request.tensors);
  const int64_t last = heapCalls();
  CHECK(last > after);
}

TEST_CASE("mul_mat at every T from 1 to 512 compiles each kernel once, and a plan leaves none to compile") {
  const char* format = GENERATE("q4_0", "q4_K_packed");
  const TemporaryFolder folder;
  const View w{pretended(0), format, {4096, 1024}};
  View x{pretended(1), "f16", {1, 1024}};
  View y{pretended(2), "f32", {1, 4096}};
  const Context lazy(cachingIn(folder));
  const Plan first = lazy.plan("mul_mat", {w, x, y});
  std::set<std::string> kernels;
  uint64_t mostWorkspace = 0;
  for (int64_t tokens = 1; tokens <= 512; ++tokens) {
    x.shape[0] = y.shape[0] = tokens;
    const tenon_route route = lazy.route("mul_mat", {w, x, y});
    mostWorkspace = std::max(mostWorkspace, route.workspace_bytes);
    std::istringstream steps(concat(" ", route.kernels, " "));
    for (std::string step; std::getline(steps, step, '+');) kernels.insert(step);
    first.launch({w, x, y}, roomy());
  }
  CAPTURE(kernels);
  CHECK(lazy.counters().compilations == kernels.size());
  CHECK(kernels.size() <= 16);

  Context eager(cachingIn(folder));
  const Plan plan = eager.plan("mul_mat", {w, x, y}, "T");
  CHECK(plan.workspaceBytes() == mostWorkspace);
  CHECK(eager.counters().compilations == 0);
  CHECK(eager.counters().cache_hits == kernels.size());
  eager.freeze();
  const int64_t calls = heapCalls();
  for (int64_t tokens = 0; tokens <= 512; ++tokens) {
    x.shape[0] = y.shape[0] = tokens;
    plan.launch({w, x, y}, roomy());
  }
  const int64_t after = heapCalls();
  CHECK(after == calls);
}

TEST_CASE("a thousand contexts leak no memory, module, thread or file") {
  const TemporaryFolder folder;
  const RowSums request(8);
  const auto cycle = [&](int count) {
    for (int i = 0; i < count; ++i) {
      tenon_context_options options = cachingIn(folder);
      options.flags = i % 2 == 0 ? 0 : TENON_SIMULATE;
      options.compile_threads = 2;
      const Context context = withRowSums(options);
      const Plan plan = context.plan("row_sums", request.tensors, "T", i % 3 == 0 ? 0 : TENON_PLAN_BACKGROUND);
      // Some are destroyed while they compile.
      if (i % 2 == 0) plan.launch(request.tensors, roomy());
      context.refusal("row_sums", {request.tensors[1], request.tensors[1]});
    }
  };
  testedGpu();
  const auto resources = [] {
    return std::array<int64_t, 3>{mock().modules, mock().retains, countEntries("/proc/self/fd")};
  };
  cycle(60);
  const auto before = resources();
  const int64_t threads = countEntries("/proc/self/task");
  const int64_t bytes = heapBytesInUse();
  cycle(1000);
  // A leak of the smallest block in each context would be 32,000 bytes. What remains is the allocator's own caches.
  CHECK(heapBytesInUse() - bytes < 32'000);
  CHECK(resources() == before);
  // The last threads to be joined may still be listed.
  CHECK(countEntries("/proc/self/task") <= threads + 2);
}

TEST_CASE("a route's later launches are dependent, and its first only on request") {
  const Context context = withRowSums();
  const RowSums request(8);
  const auto countDependent = [&](uint64_t flags) {
    const int64_t before = mock().dependentLaunches;
    context.run("row_sums", request.tensors, roomy(flags));
    return mock().dependentLaunches - before;
  };
  CHECK(countDependent(0) == 2);
  CHECK(countDependent(TENON_LAUNCH_DEPENDENT) == 3);
}

TEST_CASE("each context works on its own GPU, and leaves the thread's current one as it was") {
  testedGpu();
  void* const current = currentCudaContext();
  const int64_t modules = mock().modules;
  RowSums request(8);
  {
    tenon_context_options options = testedOptions();
    const Context first = withRowSums(options);
    options.gpu = 1;
    const Context second = withRowSums(options);
    const int64_t dependent = mock().dependentLaunches;
    second.run("row_sums", request.tensors, roomy());
    // That one is an sm_86.
    CHECK(mock().dependentLaunches == dependent);
    first.run("row_sums", request.tensors, roomy());
    CHECK(mock().modules == modules + 6);

    void* afterLaunch = &options;
    std::thread([&] {
      second.run("row_sums", request.tensors, roomy());
      afterLaunch = currentCudaContext();
    }).join();
    CHECK(afterLaunch == nullptr);

    request.tensors[0].device = {TENON_DEVICE_CUDA, 0};
    CHECK_FALSE(first.refusal("row_sums", request.tensors));
    CHECK_THAT(failureOf(TENON_INVALID_ARGUMENT, [&] { second.run("row_sums", request.tensors); }).what(),
               Contains("x must be on GPU 1"));
    options.gpu = 2;
    CHECK_THAT(failureOf(TENON_DEVICE_ERROR, [&] { const Context third(options); }).what(), Contains("no GPU 2"));
  }
  CHECK(mock().modules == modules);
  CHECK(currentCudaContext() == current);
}

TEST_CASE("a first call during a capture loads its kernels outside of it") {
  const Context context = withRowSums();
  const RowSums request(8);
  GpuStream stream;
  GpuGraph graph(stream, [&] { context.run("row_sums", request.tensors, roomy()); });
  // The mock charges 2 us for each launch.
  CHECK(graph.replayMicroseconds() == Approx(3 * 2).margin(1.5));
}

TEST_CASE("a context that precompiles launches nothing, and fills the cache of a GPU's") {
  const TemporaryFolder folder;
  tenon_context_options options = cachingIn(folder);
  options.flags = TENON_PRECOMPILE;
  const int64_t launches = mock().launches;
  withRowSums(options).run("row_sums", RowSums(1).tensors);
  CHECK(mock().launches == launches);
  const Context real = withRowSums(cachingIn(folder));
  real.run("row_sums", RowSums(1).tensors);
  CHECK((real.counters().compilations == 0 && real.counters().cache_hits > 0));

  options.cache_bytes = 1024;
  CHECK_THROWS_WITH(withRowSums(options).run("row_sums", RowSums(1).tensors), Contains("do not fit the cache's limit"));
  options.cache_dir = kRowSumsRoutes;
  CHECK_THROWS_WITH(withRowSums(options).run("row_sums", RowSums(1).tensors), Contains("cannot write to"));
  options.flags |= TENON_NO_CACHE;
  CHECK_THROWS_WITH(Context(options), Contains("needs a disk cache"));
}

TEST_CASE("a cached contract refuses as the source does, and not once the source has changed") {
  const TemporaryFolder folder;
  const auto refusalWith = [&](const char* path, const std::string& least) {
    Context context(cachingIn(folder));
    const std::string text =
        "motif first(x: view<f32>[K]) -> f32 where K >= " + least +
        " { return x[0]; }\n"
        "kernel head(x: view<f32>[K], out y: view<f32>[1]) launch grid(1) block(1) { y[0] = first(x); }";
    context.load(path, text.c_str());
    const auto refusal = context.refusal("head", {unplaced("f32", {5}), unplaced("f32", {1})});
    return std::string(refusal ? refusal->what() : "");
  };
  const std::string fresh = refusalWith("one.tn", "8");
  CHECK_THAT(fresh, Contains("one.tn:1:") && Contains("K >= 8") && Contains("K = 5"));
  const std::string contracts = std::filesystem::path(folder.path()) / "contracts";
  const int64_t entries = countEntries(contracts.c_str());
  CHECK(refusalWith("one.tn", "8") == fresh);
  CHECK(countEntries(contracts.c_str()) == entries);
  CHECK_THAT(refusalWith("other.tn", "8"), Contains("other.tn:1:"));
  CHECK(refusalWith("one.tn", "5").empty());
}

TEST_CASE("a cache that cannot be written costs a warning") {
  std::string warnings;
  auto options = sized<tenon_context_options>();
  options.cache_dir = kRowSumsRoutes;
  options.log = [](void* data, int32_t level, const char* message) {
    if (level == TENON_LOG_WARNING) *static_cast<std::string*>(data) += message;
  };
  options.log_data = &warnings;
  withRowSums(options).run("row_sums", RowSums(1).tensors);
  CHECK_THAT(warnings, Contains("cannot add a kernel to"));
}

TEST_CASE("the engine's global locale changes neither kernels nor their names") {
  struct Grouping : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\1"; }
  };
  const TemporaryFolder folder;
  const auto compile = [&] {
    const Context context(cachingIn(folder));
    context.plan("mul_mat", {unplaced("q4_0", {4096, 4096}), unplaced("f16", {1, 4096}), unplaced("f32", {1, 4096})});
    return context.counters().compilations;
  };
  const std::locale earlier = std::locale::global(std::locale(std::locale::classic(), new Grouping));
  CHECK_NOTHROW(compile());
  std::locale::global(earlier);
  CHECK(compile() == 0);
}

// NVRTC is looked for once in a process, so CTest runs this one alone.
TEST_CASE("without NVRTC a request is still routed, and a miss is an error that names its kernel", "[.no-nvrtc]") {
  const Context context = withRowSums();
  const RowSums request(1);
  CHECK_FALSE(context.refusal("row_sums", request.tensors));
  const Plan plan = context.plan("row_sums", request.tensors, nullptr, TENON_PLAN_BACKGROUND);
  const auto reason = Contains("cannot compile whole<E=f32>");
  CHECK_THAT(failureOf(TENON_COMPILE_FAILED, [&] { plan.wait(); }).what(), reason);
  CHECK_THAT(failureOf(TENON_COMPILE_FAILED, [&] { plan.launch(request.tensors); }).what(),
             Contains("NVRTC was not found"));
}

}  // namespace
}  // namespace tenon
