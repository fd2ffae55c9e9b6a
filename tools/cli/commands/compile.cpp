// `tenon compile`
#include <iostream>

#include <llvm/ADT/STLExtras.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/jit.h"
#include "runtime/log.h"
#include "tools/bench/resources.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/target.h"
#include "tools/data/file.h"

namespace tenon::cli {
namespace {

std::string emit(const SpecializedKernel& kernel, const std::string& form, int arch, bool isBatched) {
  if (form == "mlir") return kernel.printMlir();
  const CudaSource source = kernel.emitCuda(isBatched);
  if (form == "cuda") return source.text;
  CudaBinary binary = form == "ptx" ? compileCuda(source.text, arch, CudaOutput::Ptx)
                                    : compileCuda(source.located, arch, CudaOutput::Cubin);
  if (!binary.log.empty()) logWarning("NVRTC says: " + binary.log);
  return std::move(binary.bytes);
}

SpecializedKernel specialize(Job& job, const Candidate& candidate, size_t step) {
  const Instance& instance = candidate.steps[step];
  const std::vector<std::string> missing = job.missing();
  Values constants = candidate.schedule->deviceOf(step);
  if (candidate.schedule->isLong(step, job.values())) constants[kLongGrid] = 1;
  const Signature& kernel = *candidate.chain->links[step].kernel;
  for (const std::string& name : kernel.specialized) {
    const std::optional<int64_t> value = candidate.schedule->valueOf(step, name, job.values());
    if (!value) {
      failUsage(instance.kernel, " is specialized on ", name, "; add --set ",
                llvm::is_contained(missing, name) ? name : join(missing, "=...,"), "=...");
    }
    if (kernel.hasDimension(name) && (*value < 0 || *value > kMaxExtent))
      failUsage(name, " is a dimension, so it runs from 0 to ", kMaxExtent);
    constants[name] = *value;
  }
  return job.loaded().compiler().specialize(instance, constants);
}

llvm::json::Object reportLaunch(const Instance& instance, const SpecializedKernel& kernel, int arch, bool isBatched,
                                Report& report) {
  const ThreadResources used =
      parsePtxasLog(compileCuda(kernel.emitCuda(isBatched).text, arch, CudaOutput::Report).log);
  const Occupancy occupancy = occupancyOf(arch, kernel.threads(), used.registers, kernel.sharedBytes());
  report.line(instance.spelling(), " for sm_", arch);
  report.line("  registers      ", used.registers, " for each of ", kernel.threads(), " threads");
  report.line("  spills         ", used.spillStoreBytes, " bytes stored, ", used.spillLoadBytes, " loaded; ",
              used.stackBytes, " of stack");
  report.line("  shared memory  ", kernel.sharedBytes(), " bytes");
  report.line("  occupancy      ", occupancy.warps, " of ", occupancy.mostWarps, " warps, in ", occupancy.blocks,
              occupancy.blocks == 1 ? " block" : " blocks", "; limited by ", occupancy.limitedBy);
  return llvm::json::Object{{"kernel", instance.kernel},
                            {"tuning", objectOf(instance.tuning)},
                            {"threads", kernel.threads()},
                            {"registers", used.registers},
                            {"spill_store_bytes", used.spillStoreBytes},
                            {"spill_load_bytes", used.spillLoadBytes},
                            {"stack_bytes", used.stackBytes},
                            {"shared_bytes", kernel.sharedBytes()},
                            {"resident_blocks", occupancy.blocks},
                            {"occupancy", static_cast<double>(occupancy.warps) / occupancy.mostWarps},
                            {"limited_by", occupancy.limitedBy}};
}

}  // namespace

Exit compile(const Options& options, Report& report) {
  const Target target(options, /*mayUseGpu=*/false);
  Job job(options, report.sources(), target);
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

  const auto named =
      llvm::find_if(candidate->steps, [&](const Instance& each) { return each.kernel == options.entry; });
  const size_t step = named != candidate->steps.end() ? named - candidate->steps.begin() : candidate->chain->main;
  const bool isBatched = needsAll && batchOf(job.sketch(), candidate->schedule->rules()) != kNoBatch;
  describeChoice(*candidate, report);
  report.json["arch"] = target.arch;
  if (options.report) {
    llvm::json::Array launches;
    for (size_t each = 0; each < candidate->steps.size(); ++each) {
      launches.push_back(
          reportLaunch(candidate->steps[each], specialize(job, *candidate, each), target.arch, isBatched, report));
    }
    report.json["report"] = std::move(launches);
    if (options.outputFile.empty()) return report.finish("ok");
  }
  const std::string code = emit(specialize(job, *candidate, step), options.emit, target.arch, isBatched);
  report.json["bytes"] = code.size();
  if (!options.outputFile.empty()) {
    writeText(options.outputFile, code);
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
