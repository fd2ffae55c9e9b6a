// `tenon bench` for one request of any op or kernel.
#include <algorithm>
#include <iomanip>

#include <llvm/ADT/STLExtras.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/request/execution.h"
#include "tools/cli/timing/timed_op.h"
#include "tools/cli/timing/timing.h"
#include "tools/cli/timing/weights.h"

namespace tenon::cli {

Exit bench(const Options& options, Report& report) {
  const Target target = Target::forTiming(options);
  Job job(options, report.sources(), target);
  const std::vector<Argument> sketch = job.sketch();
  const Reference* reference = options.check ? &referenceFor(job) : nullptr;
  report.line(job.describe(report), " on ", target.describe());
  report.json["device"] = target.kind();
  report.json["device_name"] = target.describe();
  if (!job.dispatcher().route(sketch)) return reportRefusal(job, job.dispatcher().explain(sketch), report);

  const std::vector<size_t> weights = findRotated(job);
  Execution execution(job, options, target);
  Buffers& buffers = execution.buffers();
  const Choice& chosen = execution.choice();
  if (!chosen) return reportRefusal(job, execution.explain(), report);
  if (chosen.launchesNothing()) failUsage("this request launches nothing, so there is nothing to time");
  std::vector<const PlacedTensor*> parts;
  parts.reserve(weights.size());
  for (const size_t index : weights) parts.push_back(&buffers.onHost(index));
  const int64_t bytes = bytesRead(job, buffers, weights);
  if (bytes == 0) failUsage("the ids name no expert, so there is nothing to time");
  const Rotation rotation(parts, bytes);
  const double floor = Floor(report.sources(), target).microseconds(rotation);
  report.line(std::fixed, std::setprecision(2), std::setw(9), floor, " us  the floor: reading ", bytes, " bytes");

  Jit& jit = execution.jit();
  const std::vector<Choice> contenders = listContenders(job.dispatcher(), buffers.request(), options.everyTuning, {});
  std::vector<Variant> variants;
  for (const Choice& choice : contenders) llvm::append_range(variants, variantsOf(choice, buffers.request()));
  jit.prepare(variants);
  const auto time = [&](const Choice& choice) {
    std::vector<Argument> request(buffers.request().begin(), buffers.request().end());
    const LoadedRoute route = jit.routeFor(choice, request);
    const LoadedKernel& kernel = route.main();
    const uint64_t workspace = buffers.workspace(choice);
    const auto [us, calls, care] = timeCalls(rotation.calls(), [&](int64_t call, void* stream) {
      for (const auto& [part, index] : llvm::enumerate(weights)) request[index].value = rotation.address(call, part);
      route.launch(request, {.workspace = workspace, .stream = stream, .isDependent = !options.noOverlap});
    });
    report.line(std::fixed, std::setprecision(2), std::setw(9), us, " us  ", us / floor, " x floor  ",
                nameOf(*choice.candidate).spelling());
    return llvm::json::Object{{"kernel", choice.candidate->instance.kernel},
                              {"tuning", objectOf(choice.candidate->instance.tuning)},
                              {"us", us},
                              {"calls", calls},
                              {"registers", kernel.onGpu()->registers()},
                              {"local_bytes", kernel.onGpu()->localBytes()},
                              {"shared_bytes", kernel.sharedBytes()}};
  };
  for (auto& [key, value] : time(chosen)) report.json[key] = std::move(value);
  report.json["floor_us"] = floor;
  report.json["weight_bytes"] = bytes;
  report.json["rotated_bytes"] = rotation.copies() * bytes;
  if (rotation.copies() * bytes < kColdBytes) report.line("the weights are so small that their copies may stay in L2");

  if (reference != nullptr) {
    buffers.restore();
    if (const std::optional<Diagnostic> fault = execution.run()) return report.fault(*fault);
    if (!reportCheck(*reference, execution.tensors(), report)) return report.finish("failed", Exit::Finding);
  }
  if (options.everyTuning) {
    llvm::json::Array others;
    for (const Choice& choice : contenders) others.push_back(time(choice));
    report.json["tunings"] = std::move(others);
  }
  return report.finish("ok");
}

}  // namespace tenon::cli
