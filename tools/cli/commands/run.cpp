// `tenon run`
#include <cmath>
#include <iostream>

#include "tools/cli/commands/commands.h"
#include "tools/cli/request/execution.h"
#include "tools/cli/request/target.h"
#include "tools/data/file.h"
#include "tools/data/npy.h"
#include "tools/data/witness.h"

namespace tenon::cli {
namespace {

constexpr int64_t kMostValuesShown = 16;

std::vector<std::string> outputNames(const std::vector<Operand>& operands) {
  std::vector<std::string> names;
  for (const Operand& operand : operands) {
    if (operand.isWritten()) names.push_back(operand.name());
  }
  return names;
}

llvm::json::Array valuesOf(const HostTensor& tensor) {
  llvm::json::Array values;
  if (tensor.format->element == Element::I64) {
    ByteReader reader(tensor.bytes);
    for (int64_t i = 0; i < valueCount(tensor.shape); ++i) values.push_back(reader.read<int64_t>("a result"));
    return values;
  }
  for (const double value : decodeTensor(tensor))
    values.push_back(std::isfinite(value) ? llvm::json::Value(value) : concat(value));
  return values;
}

std::string describeValue(const llvm::json::Value& value) {
  if (const std::optional<llvm::StringRef> special = value.getAsString()) return special->str();
  return value.getAsInteger() ? concat(*value.getAsInteger()) : concat(*value.getAsNumber());
}

void reportOutputs(const std::vector<std::string>& names, const NamedTensors& outputs, Report& report) {
  std::vector<HostTensor> ordered;
  llvm::json::Object small;
  for (const std::string& name : names) {
    const HostTensor& tensor = ordered.emplace_back(outputs.at(name));
    if (const int64_t count = valueCount(tensor.shape); count == 0 || count > kMostValuesShown) continue;
    llvm::json::Array values = valuesOf(tensor);
    report.line(name, std::string(name.size() < 8 ? 9 - name.size() : 1, ' '), join(values, " ", describeValue));
    small[name] = std::move(values);
  }
  report.json["outputs"] = std::move(small);
  report.json["witness"] = witnessOf(ordered);
  report.line("witness  ", witnessOf(ordered));
}

void reportTimes(Jit::Milliseconds frontEnd, const Jit::Counters& counters, Report& report) {
  const Jit::Milliseconds own = frontEnd + counters.own;
  report.json["compilations"] = counters.compilations;
  report.json["cache_hits"] = counters.diskHits;
  report.json["compile_ms"] =
      llvm::json::Object{{"tenon", own.count()},
                         {"nvrtc", counters.nvrtc.count()},
                         {"cache", counters.disk.count()},
                         {"driver", counters.driver.count()},
                         {"total", (own + counters.nvrtc + counters.disk + counters.driver).count()}};
}

}  // namespace

Exit run(const Options& options, Report& report) {
  const Target target(options, /*mayUseGpu=*/true);
  const auto start = std::chrono::steady_clock::now();
  Job job(options, report.sources(), target);
  const std::vector<std::string> written = outputNames(job.operands());
  const Assignments files = parseAssignments("--out", options.outputs);
  expectNames("--out", files, written, "outputs of " + job.op().name());
  const Reference* reference = options.check ? &referenceFor(job) : nullptr;
  const std::string request = job.describe(report);
  report.json["device"] = target.kind();
  report.json["compilations"] = 0;
  report.json["cache_hits"] = 0;
  if (!job.dispatcher().route(job.sketch())) return reportRefusal(job, job.dispatcher().explain(job.sketch()), report);
  const Jit::Milliseconds frontEnd = std::chrono::steady_clock::now() - start;

  Execution execution(job, options, target);
  const Choice& choice = execution.choice();
  if (!choice) return reportRefusal(job, execution.explain(), report);
  describeChoice(*choice.candidate, report);
  report.json["device_name"] = target.describe();
  report.json["launches"] = choice.launches;
  report.json["workspace_bytes"] = choice.workspaceBytes;
  report.line(request);
  for (const Instance& step : choice.candidate->steps)
    report.line("kernel   ", step.spelling(), choice.launchesNothing() ? ", with an empty grid: no launch" : "");
  if (choice.workspaceBytes > 0) report.line("scratch  ", choice.workspaceBytes, " bytes");
  report.line("device   ", target.kind(), ": ", target.describe());

  const std::optional<Diagnostic> fault = execution.run([](const std::string& line) { std::cerr << line + "\n"; });
  reportTimes(frontEnd, execution.jit().counters(), report);
  const NamedTensors& tensors = execution.tensors();
  if (!fault) reportOutputs(written, tensors, report);
  for (const auto& [name, path] : files) {
    if (fault && target.gpu() != nullptr) break;
    if (tensors.contains(name)) writeNpy(path, tensors.at(name));
  }
  if (fault) return report.fault(*fault);
  if (reference != nullptr && !reportCheck(*reference, tensors, report)) return report.finish("failed", Exit::Finding);
  return report.finish("ok");
}

}  // namespace tenon::cli
