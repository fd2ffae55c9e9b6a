// tenon-bench-api: what libtenon.so costs an engine on GPU 0: a context, a kernel from the disk cache, and a launch.
//
// It opens the library after CUDA has started, so that loading it is measured too.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <tenon/tenon.h>
#include <unistd.h>
#include <vector>

#include "contracts/diagnostic.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/library.h"

namespace tenon {
namespace {

constexpr int kSamples = 301;
constexpr int kCallsPerSample = 100;  // few enough that the stream's queue never fills
constexpr int64_t kRows = 512;
constexpr int64_t kColumns = 1024;

// A function of the API that throws its error.
template <class Function>
class Checked {
 public:
  Checked(const SharedLibrary& library, const char* name) : function_(library.find<Function>(name)) {}

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    tenon_error* error = nullptr;
    if (function_(arguments..., &error) != TENON_OK) failUsage(error->message);
  }

 private:
  Function* function_;
};

struct Api {
  SharedLibrary library{"libtenon.so.0", "libtenon.so was not found"};
  Checked<decltype(tenon_context_create)> createContext{library, "tenon_context_create"};
  Checked<decltype(tenon_supports)> supports{library, "tenon_supports"};
  Checked<decltype(tenon_plan_create)> createPlan{library, "tenon_plan_create"};
  Checked<decltype(tenon_launch)> launch{library, "tenon_launch"};
  Checked<decltype(tenon_run)> run{library, "tenon_run"};
  Checked<decltype(tenon_read_counters)> readCounters{library, "tenon_read_counters"};
  decltype(tenon_plan_destroy)* destroyPlan = library.find<decltype(tenon_plan_destroy)>("tenon_plan_destroy");
  decltype(tenon_context_destroy)* destroyContext =
      library.find<decltype(tenon_context_destroy)>("tenon_context_destroy");
};

template <class Work>
double microsecondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double medianOf(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

double residentMegabytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return 1e-6 * static_cast<double>(pages * sysconf(_SC_PAGESIZE));
}

struct Case {
  const char* op;
  const char* weights;
  int64_t tokens;
};
constexpr Case kCases[] = {{"mul_mat", "q4_0", 1},
                           {"mul_mat", "bf16", 8},
                           {"mul_mat", "q4_K_packed", 1},
                           {"mul_mat", "q4_K_packed", 512},
                           {"mul_mat_add", "q6_K_packed", 8},
                           {"mul_mat_swiglu", "q4_K_packed", 8}};

// Every operand has a part of `memory` to itself, and the workspace the last. Their contents do not matter.
struct Request {
  static constexpr size_t kPartBytes = size_t{1} << 24;
  static constexpr int kParts = 5;

  Request(const Case& asked, const GpuBuffer& memory, const GpuStream& stream)
      : x{asked.tokens, kColumns}, y{asked.tokens, kRows} {
    const auto part = [&](size_t index) { return reinterpret_cast<void*>(memory.address() + index * kPartBytes); };
    const auto add = [&](const char* format, const int64_t* shape) {
      tensors.push_back({sizeof(tenon_tensor), part(tensors.size()), {}, 2, {}, shape, nullptr, 0, format});
    };
    add(asked.weights, w);
    if (std::string_view(asked.op) == "mul_mat_swiglu") add(asked.weights, w);
    add("f32", x);
    add("f32", y);
    options = {sizeof options, 0, stream.handle(), part(kParts - 1), kPartBytes};
  }
  Request(const Request&) = delete;

  int64_t w[2] = {kRows, kColumns};
  int64_t x[2];
  int64_t y[2];
  std::vector<tenon_tensor> tensors;
  tenon_launch_options options{};
};

// The launches that some work makes, read back from a capture, to be made again with nothing around them.
class BareLaunches {
 public:
  BareLaunches(const GpuStream& stream, const std::function<void()>& work) {
    call("cuStreamBeginCapture_v2", stream.handle(), 0);
    work();
    call("cuStreamEndCapture", stream.handle(), &graph_);
    size_t count = 0;
    call("cuGraphGetNodes", graph_, static_cast<void**>(nullptr), &count);
    std::vector<void*> nodes(count);
    call("cuGraphGetNodes", graph_, nodes.data(), &count);
    for (void* node : nodes) {
      Launch& launch = launches_.emplace_back();
      call("cuGraphKernelNodeGetParams_v2", node, &launch.node);
      // As in Tenon's own launches on sm_90, all but the first may start early.
      launch.config = {launch.node.shape, stream.handle(), &kEarlyStart, launches_.size() > 1 ? 1U : 0U};
    }
  }
  BareLaunches(const BareLaunches&) = delete;
  ~BareLaunches() { driver_.find<int(void*)>("cuGraphDestroy")(graph_); }

  size_t size() const { return launches_.size(); }
  void operator()() const {
    for (const auto& [node, config] : launches_) {
      if (launchKernel_(&config, node.function, node.arguments, nullptr) != 0) failUsage("a bare launch failed");
    }
  }

 private:
  // The grid, the block and the shared memory.
  using Shape = std::array<unsigned, 7>;
  // CUDA_KERNEL_NODE_PARAMS, CUlaunchAttribute and CUlaunchConfig.
  struct Node {
    void* function;
    Shape shape;
    void** arguments;
    std::array<void*, 3> rest;
  };
  struct Attribute {
    int id;
    alignas(8) std::array<int, 16> value;
  };
  struct Config {
    Shape shape;
    void* stream;
    const Attribute* attributes;
    unsigned attributeCount;
  };
  struct Launch {
    Node node;
    Config config;
  };
  using LaunchKernel = int(const Config*, void*, void**, void**);
  static constexpr Attribute kEarlyStart{6, {1}};

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int result = driver_.find<int(Arguments...)>(name)(arguments...)) failUsage(name, " gave ", result);
  }

  SharedLibrary driver_{"libcuda.so.1", "no NVIDIA driver was found"};
  LaunchKernel* launchKernel_ = driver_.find<LaunchKernel>("cuLaunchKernelEx");
  void* graph_ = nullptr;  // it owns the arguments
  std::vector<Launch> launches_;
};

class Benchmark {
 public:
  Benchmark() {
    std::string pattern = std::filesystem::temp_directory_path() / "tenon-bench-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) failUsage("cannot make ", pattern);
    cache_ = pattern;
    std::printf("on %s\n\n", gpu_.name().c_str());
  }
  Benchmark(const Benchmark&) = delete;
  ~Benchmark() {
    std::error_code ignored;
    std::filesystem::remove_all(cache_, ignored);
  }

  // The first thing that this process does with Tenon.
  void measureStart() {
    const double megabytes = residentMegabytes();
    const auto step = [&](const char* name, const std::function<void()>& work) {
      const double microseconds = microsecondsOf(work);
      std::printf("%-28s %8.2f %16.1f\n", name, microseconds / 1000, residentMegabytes() - megabytes);
    };
    std::printf("%-28s %8s %16s\n", "start", "ms", "resident MB, sum");
    ContextOwner context{nullptr, nullptr};
    const Request request(kCases[0], memory_, stream_);
    step("loading the library", [&] { api_.emplace(); });
    step("creating a context", [&] { context = createContext(); });
    step("routing a first request", [&] { ask(context, kCases[0], request); });
  }

  void measureLaunches() {
    const ContextOwner context = createContext();
    std::printf("\n%-15s %-12s %4s %8s %8s %9s %9s %9s\n", "launch", "w", "T", "kernels", "bare us", "launch us",
                "more us", "run us");
    for (const Case& asked : kCases) {
      const Request request(asked, memory_, stream_);
      const PlanOwner plan = createPlan(context, asked, request);
      const tenon_tensor* tensors = request.tensors.data();
      const size_t count = request.tensors.size();
      const auto planned = [&] { api_->launch(plan.get(), tensors, count, &request.options); };
      const auto unplanned = [&] { api_->run(context.get(), asked.op, tensors, count, &request.options); };
      const BareLaunches bare(stream_, planned);
      std::array<std::vector<double>, 3> samples;
      for (int i = 0; i < kSamples; ++i) {
        samples[0].push_back(sample(bare));
        samples[1].push_back(sample(planned));
        samples[2].push_back(sample(unplanned));
      }
      std::printf("%-15s %-12s %4ld %8zu %8.2f %9.2f %9.2f %9.2f\n", asked.op, asked.weights, asked.tokens, bare.size(),
                  medianOf(samples[0]), medianOf(samples[1]), medianOf(samples[1]) - medianOf(samples[0]),
                  medianOf(samples[2]));
    }
  }

  // After `measureLaunches`, which fills the cache.
  void measureCachedLoads() {
    std::printf("\n%-15s %-12s %4s %8s %11s %17s\n", "cached", "w", "T", "kernels", "routing ms", "load ms a kernel");
    for (const Case& asked : kCases) {
      const Request request(asked, memory_, stream_);
      std::vector<double> routing;
      std::vector<double> loading;
      tenon_counters counters{};
      counters.size = sizeof counters;
      for (int i = 0; i < 11; ++i) {
        const ContextOwner context = createContext();
        routing.push_back(microsecondsOf([&] { ask(context, asked, request); }));
        loading.push_back(microsecondsOf([&] { createPlan(context, asked, request); }));
        api_->readCounters(context.get(), &counters);
        if (counters.compilations != 0) failUsage("the disk cache missed; is TENON_CACHE off?");
        loading.back() /= static_cast<double>(counters.cache_hits);
      }
      std::printf("%-15s %-12s %4ld %8lu %11.2f %17.3f\n", asked.op, asked.weights, asked.tokens, counters.cache_hits,
                  medianOf(routing) / 1000, medianOf(loading) / 1000);
    }
  }

 private:
  using ContextOwner = std::unique_ptr<tenon_context, void (*)(tenon_context*)>;
  using PlanOwner = std::unique_ptr<tenon_plan, void (*)(tenon_plan*)>;

  ContextOwner createContext() const {
    tenon_context_options options{};
    options.size = sizeof options;
    options.cache_dir = cache_.c_str();
    tenon_context* context = nullptr;
    api_->createContext(&options, &context);
    return {context, api_->destroyContext};
  }

  void ask(const ContextOwner& context, const Case& asked, const Request& request) const {
    api_->supports(context.get(), asked.op, request.tensors.data(), request.tensors.size(), nullptr);
  }

  PlanOwner createPlan(const ContextOwner& context, const Case& asked, const Request& request) const {
    tenon_plan* plan = nullptr;
    api_->createPlan(context.get(), asked.op, request.tensors.data(), request.tensors.size(), nullptr, &plan);
    return {plan, api_->destroyPlan};
  }

  // The host's time for one call. The wait for the GPU is not in it.
  template <class Work>
  double sample(const Work& work) const {
    const double microseconds = microsecondsOf([&] {
      for (int i = 0; i < kCallsPerSample; ++i) work();
    });
    stream_.synchronize();
    return microseconds / kCallsPerSample;
  }

  Gpu gpu_;
  GpuBuffer memory_{Request::kParts * Request::kPartBytes};
  GpuStream stream_;
  std::filesystem::path cache_;
  std::optional<Api> api_;
};

}  // namespace
}  // namespace tenon

int main() {
  try {
    tenon::Benchmark benchmark;
    benchmark.measureStart();
    benchmark.measureLaunches();
    benchmark.measureCachedLoads();
  } catch (const tenon::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
