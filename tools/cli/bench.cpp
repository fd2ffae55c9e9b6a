// `tenon bench`. docs/performance.md describes the method.
#include <algorithm>
#include <iomanip>

#include <llvm/Support/MathExtras.h>

#include "runtime/jit.h"
#include "tools/cli/buffers.h"
#include "tools/cli/commands.h"
#include "tools/cli/target.h"

namespace tenon::cli {
namespace {

constexpr int64_t kColdBytes = int64_t{300} << 20;
constexpr int64_t kLeastCalls = 64;
constexpr int64_t kMostCalls = 4096;
constexpr size_t kReplays = 11;

// Copies of the weights, enough that each call finds its own gone from L2.
class Rotation {
 public:
  Rotation(const PlacedTensor& weights, int64_t bytes)
      : pitch_(static_cast<int64_t>(llvm::alignTo(weights.storage().size(), kBufferAlignment))),
        baseOffset_(weights.layout().baseOffset),
        copies_(std::clamp(kColdBytes / bytes + 1, int64_t{2}, kMostCalls)),
        buffer_(copies_ * pitch_) {
    buffer_.upload(weights.storage());
    for (int64_t copy = 1; copy < copies_; ++copy) buffer_.copyWithin(0, copy * pitch_, pitch_);
  }

  int64_t copies() const { return copies_; }
  int64_t calls() const { return std::max(kLeastCalls, copies_); }
  int64_t address(int64_t call) const {
    return static_cast<int64_t>(buffer_.address()) + call % copies_ * pitch_ + baseOffset_;
  }

 private:
  int64_t pitch_;
  int64_t baseOffset_;
  int64_t copies_;
  GpuBuffer buffer_;
};

// Microseconds per call: the median replay of one graph.
double timeCalls(int64_t calls, const std::function<void(int64_t, void*)>& launch) {
  GpuStream stream;
  GpuGraph graph(stream, [&] {
    for (int64_t call = 0; call < calls; ++call) launch(call, stream.handle());
  });
  std::array<double, kReplays> times{};
  for (double& time : times) time = graph.replayMicroseconds();
  std::ranges::sort(times);
  return times[kReplays / 2] / static_cast<double>(calls);
}

double timeFloor(const Rotation& rotation, int64_t bytes, const Target& target, Sources& sources) {
  LoadedOp loaded(sources, routeTo(sources, sources.findBuiltin("read_floor.tn"), {}));
  Dispatcher dispatcher(loaded.op(), loaded.op().completeTypes({}), target.arch);
  const auto words = static_cast<int64_t>(llvm::alignTo(bytes, 16) / 4);
  const int64_t blocks = (words + 8191) / 8192;
  const GpuBuffer sink(blocks * 256 * 4);
  std::array request{
      Argument{.extents = {words}},
      Argument{.value = static_cast<int64_t>(sink.address()), .extents = {blocks, 256}, .strides = {256}}};
  const auto aim = [&](int64_t call) { request[0].value = rotation.address(call) & -16; };
  aim(0);
  const Choice choice = dispatcher.route(request);
  if (!choice)
    failUsage("cannot time the floor of ", bytes, " bytes: ", describe(dispatcher.explain(request).refusal().front()));
  Jit jit(loaded, target.gpu());
  const LoadedKernel& kernel = jit.kernelFor(dispatcher, choice, request);
  return timeCalls(rotation.calls(), [&](int64_t call, void* stream) {
    aim(call);
    kernel.launch(choice, request, stream);
  });
}

// The operand `w`, or else the largest input.
size_t findWeights(const std::vector<Operand>& operands) {
  const auto rank = [](const Operand& each) {
    if (each.format == nullptr || each.isWritten()) return int64_t{-1};
    return each.name() == "w" ? INT64_MAX : byteSize(*each.format, each.shape);
  };
  const auto found = std::ranges::max_element(operands, {}, rank);
  if (found == operands.end() || rank(*found) < 0 || valueCount(found->shape) == 0)
    failUsage("there is no input to read, so nothing to time");
  return found - operands.begin();
}

}  // namespace

Exit bench(const Options& options, Report& report) {
  if (options.device == "sim") failUsage("bench times a GPU; the simulator's speed says nothing about a kernel");
  Options onGpu = options;
  onGpu.device = "cuda";
  const Target target(onGpu, /*mayUseGpu=*/true);
  Job job(options, report.sources(), target.arch);
  const std::vector<Argument> sketch = job.sketch();
  const Reference reference = options.check ? referenceFor(job) : nullptr;
  report.line(job.describe(report), " on ", target.describe());
  report.json["device"] = target.kind();
  report.json["device_name"] = target.describe();
  if (!job.dispatcher().route(sketch)) return reportRefusal(job, job.dispatcher().explain(sketch), report);

  const size_t weights = findWeights(job.operands());
  const int64_t bytes = byteSize(*job.operands()[weights].format, job.operands()[weights].shape);
  Buffers buffers(job.operands(), options.seed, /*onGpu=*/true);
  const Choice chosen = job.dispatcher().route(buffers.request());
  if (!chosen) return reportRefusal(job, job.dispatcher().explain(buffers.request()), report);
  if (chosen.launchesNothing()) failUsage("this request launches nothing, so there is nothing to time");
  const Rotation rotation(buffers.onHost(weights), bytes);
  const double floor = timeFloor(rotation, bytes, target, report.sources());
  report.line(std::fixed, std::setprecision(2), std::setw(9), floor, " us  the floor: reading ", bytes, " bytes");

  Jit jit(job.loaded(), target.gpu());
  const auto time = [&](const Choice& choice) {
    std::vector<Argument> request(buffers.request().begin(), buffers.request().end());
    const LoadedKernel& kernel = jit.kernelFor(job.dispatcher(), choice, request);
    const double us = timeCalls(rotation.calls(), [&](int64_t call, void* stream) {
      request[weights].value = rotation.address(call);
      kernel.launch(choice, request, stream);
    });
    report.line(std::fixed, std::setprecision(2), std::setw(9), us, " us  ", us / floor, " x floor  ",
                choice.candidate->instance.spelling());
    return llvm::json::Object{{"kernel", choice.candidate->instance.kernel},
                              {"tuning", objectOf(choice.candidate->instance.tuning)},
                              {"us", us},
                              {"registers", kernel.onGpu()->registers()},
                              {"local_bytes", kernel.onGpu()->localBytes()},
                              {"shared_bytes", kernel.sharedBytes()}};
  };
  for (auto& [key, value] : time(chosen)) report.json[key] = std::move(value);
  report.json["floor_us"] = floor;
  report.json["weight_bytes"] = bytes;
  report.json["calls"] = rotation.calls();
  report.json["rotated_bytes"] = rotation.copies() * bytes;
  if (rotation.copies() * bytes < kColdBytes) report.line("the weights are so small that their copies may stay in L2");

  if (reference != nullptr) {
    NamedTensors tensors = buffers.inputs();
    buffers.restore();
    jit.kernelFor(job.dispatcher(), chosen, buffers.request()).launch(chosen, buffers.request());
    if (const std::optional<Diagnostic> fault = buffers.collect(tensors)) return report.fault(*fault);
    if (!reportCheck(reference, tensors, report)) return report.finish("failed", Exit::Finding);
  }
  if (options.everyTuning) {
    llvm::json::Array others;
    for (const Choice& choice : job.dispatcher().listAccepting(buffers.request())) others.push_back(time(choice));
    report.json["tunings"] = std::move(others);
  }
  return report.finish("ok");
}

}  // namespace tenon::cli
