// `tenon compile`
#include <iostream>

#include <llvm/ADT/STLExtras.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/jit.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/target.h"
#include "tools/data/file.h"

namespace tenon::cli {
namespace {

std::string emit(const SpecializedKernel& kernel, const std::string& form, int arch) {
  if (form == "mlir") return kernel.printMlir();
  const CudaSource source = kernel.emitCuda();
  if (form == "cuda") return source.text;
  return compileCuda(source.text, arch, form == "ptx" ? CudaOutput::Ptx : CudaOutput::Cubin).bytes;
}

}  // namespace

Exit compile(const Options& options, Report& report) {
  const Target target(options, /*mayUseGpu=*/false);
  Job job(options, report.sources(), target.arch);
  // Routes need the whole request. One kernel needs only the dimensions that it is specialized on.
  const std::vector<std::string> missing = job.missing();
  const auto isBuiltin = [](const auto& entry) {
    return entry.second == "int" || entry.second == "bool" || findFormat(entry.second) != nullptr;
  };
  const bool needsAll = job.op().table().routes.size() > 1 || (missing.empty() && llvm::all_of(job.types(), isBuiltin));
  const Explanation explanation =
      needsAll ? job.dispatcher().explain(job.sketch()) : job.dispatcher().explain(job.values());
  job.describe(report);
  const Candidate* candidate = explanation.taken();
  if (candidate == nullptr) return reportRefusal(job, explanation, report);

  const Values constants = specializedValues(job.dispatcher(), *candidate, [&](const std::string& name) {
    if (llvm::is_contained(missing, name))
      failUsage(candidate->instance.kernel, " is specialized on ", name, "; add --set ", name, "=...");
    const int64_t value = job.values().at(name);
    if (value < 0 || value > kMaxExtent) failUsage(name, " is a dimension, so it runs from 0 to ", kMaxExtent);
    return value;
  });
  const std::string code =
      emit(job.loaded().compiler().specialize(candidate->instance, constants), options.emit, target.arch);
  describeChoice(*candidate, report);
  report.json["arch"] = target.arch;
  report.json["bytes"] = code.size();
  if (!options.outputFile.empty()) {
    writeFile(options.outputFile, {std::as_bytes(std::span(code))});
  } else if (options.format == "text") {
    std::cout << code;
  } else if (options.emit == "cubin") {
    failUsage("a cubin is not text; with --format json, add -o FILE");
  } else {
    report.json["code"] = jsonText(code);
  }
  return report.finish("ok");
}

}  // namespace tenon::cli
