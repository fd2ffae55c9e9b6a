// `tenon precompile`
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Parallel.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/request/model_products.h"
#include "tools/cli/timing/timing_run.h"

namespace tenon::cli {
namespace {

// Some stores name a model by its hash alone.
bool isModel(const std::string& path) {
  if (llvm::StringRef(path).ends_with_insensitive(".gguf")) return true;
  std::string magic(4, '\0');
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic)) && magic == "GGUF";
}

// A cubin is for one compute capability, so this takes those too that contracts see as an older one, such as sm_87.
int chooseCapability(const Options& options) {
  if (options.arch.empty()) {
    const Target target(options, /*mayUseGpu=*/true);
    return target.device ? target.device->arch() : target.arch;
  }
  llvm::StringRef number = options.arch;
  number.consume_front_insensitive("sm_");
  int capability = 0;
  if (number.getAsInteger(10, capability) || capability < kArchitectures.front())
    failUsage("--arch takes a GPU's compute capability, from sm_", kArchitectures.front(), " on, not '", options.arch,
              "'");
  return capability;
}

// That of this machine's GPU, if it is of that capability and the options give none.
Device deviceFor(const Options& options, int capability) {
  if (options.multiprocessors != 0) return {contractArch(capability), options.multiprocessors};
  return Gpu::whyUnavailable().empty() && Gpu().arch() == capability ? deviceOf(Gpu()) : contractArch(capability);
}

// The distinct kernels of some requests.
class Batch {
 public:
  Batch(Sources& sources, int capability) : sources_(sources), capability_(capability) {}

  // Adds what a run of the job's request loads, if that is not refused. The job must outlive `compile`.
  bool add(Job& job) {
    const std::vector<Argument> request = job.sketch();
    const Choice choice = job.dispatcher().route(request);
    if (!choice) return false;
    for (const Operand& operand : job.operands()) {
      if (operand.isPacked()) addPacking(operand, job.loaded().program().filesThatAdd());
    }
    if (choice.launchesNothing()) return true;
    for (const Variant& variant : variantsOf(choice, request)) {
      if (seen_.emplace(job.loaded().sourceHash(), variant.spelling()).second)
        tasks_.push_back({&job.loaded().program(), {job.loaded().sourceHash(), variant, capability_}});
    }
    return true;
  }

  // On all cores. Throws unless every kernel is in the cache afterwards.
  void compile(const KernelCache& cache, Report& report) {
    llvm::parallelForEach(tasks_, [&](Task& task) {
      try {
        task.run(cache);
      } catch (const Error& error) {
        task.error = error.diagnostic();
      }
    });
    for (const Task& task : tasks_) {
      if (task.error) throw Error(*task.error);
      if (!cache.find(task.key))
        failUsage("the kernels do not all fit in ", cache.folder().path().string(), "; raise TENON_CACHE_MB");
    }
    llvm::json::Array kernels;
    for (const Task& task : tasks_) {
      const std::string kernel = task.key.variant.spelling();
      report.line(task.isNew ? "compiled  " : "cached    ", kernel);
      kernels.push_back(llvm::json::Object{{"kernel", kernel}, {"compiled", task.isNew}});
    }
    const int64_t compilations = llvm::count_if(tasks_, [](const Task& task) { return task.isNew; });
    report.line(tasks_.size(), tasks_.size() == 1 ? " kernel" : " kernels", " for sm_", capability_, " in ",
                cache.folder().path().string(), "; ", compilations, " compiled now");
    report.json["arch"] = capability_;
    report.json["folder"] = jsonText(cache.folder().path());
    report.json["kernels"] = std::move(kernels);
    report.json["compilations"] = compilations;
  }

 private:
  struct Task {
    const Program* program;
    KernelKey key;
    bool isNew = false;
    std::optional<Diagnostic> error = {};

    void run(const KernelCache& cache) {
      if (cache.find(key)) return;
      isNew = true;
      Compiler compiler(*program);
      CompileTimes times;
      const auto build = [&] { return compileKernel(compiler, key.variant, key.arch, times); };
      if (const std::error_code failure = cache.store(key, cache.compileMissing(key, build)))
        failUsage("cannot write to ", cache.folder().path().string(), ": ", failure.message());
    }
  };

  void addPacking(const Operand& operand, const std::vector<std::string>& uses) {
    const Values shape{{"N", operand.shape[operand.shape.size() - 2]}, {"K", operand.shape.back()}};
    if (!packed_.emplace(operand.format, shape).second) return;
    Options options;
    options.op = "pack";
    options.uses = uses;
    options.types = {concat("P=", operand.format->name)};
    Job& job = packings_.try_emplace(operand.format, options, sources_, contractArch(capability_)).first->second;
    job.resize(shape);
    if (!add(job)) {
      failUsage("cannot pack ", operand.name(), ": ",
                describe(job.dispatcher().explain(job.sketch()).refusal().front()));
    }
  }

  Sources& sources_;
  int capability_;
  std::map<const Format*, Job> packings_;
  std::set<std::pair<const Format*, Values>> packed_;
  std::set<std::pair<std::string, std::string>> seen_;
  std::vector<Task> tasks_;
};

Exit precompileRequest(const Options& options, int capability, Report& report) {
  if (!options.routesFile.empty()) failUsage("--routes goes with a model; name a request's route file without it");
  Job job(options, report.sources(), deviceFor(options, capability));
  Batch batch(report.sources(), capability);
  const auto refuse = [&] { return reportRefusal(job, job.dispatcher().explain(job.sketch()), report); };
  if (options.tokens.empty()) {
    if (!batch.add(job)) return refuse();
  } else if (!job.op().knowsDimension(job.op().table().tokens())) {
    failUsage("--tokens varies the dimension ", job.op().table().tokens(), ", and ", job.op().name(), " has none");
  } else {
    for (const int64_t tokens : parseValues(options, job.op().table().tokens(), {})) {
      job.resize({{job.op().table().tokens(), tokens}});
      if (!batch.add(job)) return refuse();
    }
  }
  batch.compile(kernelCache(), report);
  return report.finish("ok");
}

Exit precompileModel(Options options, int capability, Report& report) {
  options.modelFile = std::exchange(options.file, {});
  const std::vector<int64_t> sizes = parseValues(options, "T", {"1-4096", "8192..65536"});
  const Products products(options, report.sources(), deviceFor(options, capability));
  Batch batch(report.sources(), capability);
  llvm::json::Array refused;
  for (const Product& product : products.all()) {
    std::optional<int64_t> firstRefused;
    for (const int64_t tokens : sizes) {
      if (product.job != nullptr) product.request(tokens);
      if (product.job == nullptr || !batch.add(*product.job)) firstRefused = firstRefused.value_or(tokens);
    }
    if (!firstRefused) continue;
    const std::string request = concat(product.describeWeights(), " T=", *firstRefused);
    const std::string reason = product.describeRefusal(*firstRefused);
    report.line("refused   ", request, ": ", reason);
    refused.push_back(llvm::json::Object{{"request", request}, {"refusal", jsonText(reason)}});
  }
  batch.compile(kernelCache(), report);
  const bool fails = options.strict && !refused.empty();
  report.json["refused"] = std::move(refused);
  return fails ? report.finish("refused", Exit::Refused) : report.finish("ok");
}

}  // namespace

Exit precompile(const Options& options, Report& report) {
  if (!kernelCache().isOn())
    failUsage("there is no cache to fill: unset TENON_CACHE, or name a folder in TENON_CACHE_DIR");
  const int capability = chooseCapability(options);
  return isModel(options.file) ? precompileModel(options, capability, report)
                               : precompileRequest(options, capability, report);
}

}  // namespace tenon::cli
