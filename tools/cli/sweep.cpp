// `tenon sweep`
#include <filesystem>
#include <set>

#include "prover/sampler.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/reproduce.h"
#include "tools/cli/trial.h"
#include "tools/reference/reference.h"

namespace tenon::cli {
namespace {

using Outcome = Trial::Outcome;

// As products of the dimensions. The simulator does about 2^25 in a second; with a GPU, the reference sets the pace.
struct Sizes {
  int64_t drawn;
  double most;
};
constexpr Sizes kSimulatorSizes{1 << 19, 1 << 24};
constexpr Sizes kGpuSizes{1 << 26, 1 << 29};
// The case that is aimed at a route may be its only one.
constexpr double kMostAimedWork = 0x1p31;
constexpr int kDrawsPerCase = 20;
constexpr int kCasesPerBatch = 8;
constexpr size_t kMostFailures = 5;

class Sweep {
 public:
  Sweep(const Options& options, const Target& target, Report& report)
      : options_(options),
        target_(target),
        report_(report),
        job_(options, report.sources(), target.arch),
        sampler_(job_.op(), givenTypes(), target.arch, options.seed),
        hasReference_(!job_.isDirect() && findReference(job_.op().name()) != nullptr),
        taken_(routes().size()) {}

  // Whether it passed.
  bool run(llvm::json::Array& results) {
    for (const Route& route : routes()) {
      if (const std::optional<Sample> sample = sampler_.aimAt(route))
        attempt(*sample, kMostAimedWork, /*mayBatch=*/false);
    }
    const Sizes sizes = target_.gpu() != nullptr ? kGpuSizes : kSimulatorSizes;
    for (int64_t draws = int64_t{kDrawsPerCase} * options_.cases; draws > 0 && ran_ < options_.cases; --draws) {
      if (failures_.size() >= kMostFailures) break;
      if (const std::optional<Sample> sample = sampler_.draw(sizes.drawn))
        attempt(*sample, sizes.most, /*mayBatch=*/true);
    }
    report_.line(job_.op().name(), " on ", target_.describe(), ", seed ", options_.seed, ": ", ran_, " cases ran, ",
                 failures_.size(), " failed; ", outside_, " were rightly refused, and ", skipped_,
                 " were too large to run");
    if (!hasReference_) report_.line("  it has no reference, so values were not checked");
    llvm::json::Array counts;
    bool passed = failures_.empty();
    for (size_t i = 0; i < routes().size(); ++i) passed &= reportRoute(i, counts);
    results.push_back(llvm::json::Object{{"op", jsonText(job_.op().name())},
                                         {"cases", ran_},
                                         {"refused", outside_},
                                         {"skipped", skipped_},
                                         {"values_checked", hasReference_},
                                         {"routes", std::move(counts)},
                                         {"failures", std::move(failures_)}});
    return passed;
  }

 private:
  const std::vector<Route>& routes() const { return job_.op().table().routes; }

  // As the job spells them.
  TypeNames givenTypes() const {
    TypeNames types = parseAssignments("--type", options_.types);
    for (auto& [name, type] : types) type = job_.types().at(name);
    return types;
  }

  // The kinds take turns: one axis or two, with broadcast operands that have one slice, some, or all.
  void addBatch(Options& request) const {
    const RouteTable& table = job_.op().table();
    if (table.batch.empty()) return;
    constexpr std::array<std::pair<BatchAxes, BatchAxes>, 4> kKinds{
        {{{2, 2}, {2, 1}}, {{1, 2}, {1, 1}}, {{1, 3}, {1, 3}}, {{1, 4}, {1, 2}}}};
    const auto& [full, shared] = kKinds.at(ran_ / kCasesPerBatch % kKinds.size());
    for (int axis = 0; axis < kBatchAxes; ++axis) {
      if (full[axis] > 1) request.set.push_back(concat(kBatchNames[axis], "=", full[axis]));
      for (const Located& operand : table.broadcast) {
        if (shared[axis] > 1) request.set.push_back(concat(operand.text, ".", kBatchNames[axis], "=", shared[axis]));
      }
    }
  }

  void attempt(const Sample& sample, double mostWork, bool mayBatch) {
    Options request = requestFor(sample.request, job_.op().interface(), options_.file, options_.entry);
    request.op = options_.op;
    request.batchInvariant = options_.batchInvariant;
    request.device = target_.kind();
    request.check = hasReference_;
    if (target_.gpu() != nullptr) request.arch.clear();
    if (!seen_.insert(commandFor(request)).second) return;
    request.seed = options_.seed + ran_;
    if (mayBatch && ran_ % kCasesPerBatch == kCasesPerBatch - 1) addBatch(request);

    const Trial trial = runTrial(request, report_.sources(), target_, mostWork);
    if (trial.outcome == Outcome::TooLarge) {
      ++skipped_;
    } else if (trial.outcome == Outcome::Refused && !sample.isAdmitted) {
      ++outside_;
    } else {
      ++ran_;
      if (trial.outcome != Outcome::Refused) ++taken_[trial.route];
      if (trial.outcome != Outcome::Passed) reportFailure(trial.diagnostic, commandFor(request));
    }
  }

  void reportFailure(const Diagnostic& diagnostic, const std::string& command) {
    report_.show(diagnostic);
    report_.line("to reproduce: ", command);
    llvm::json::Object failure = toJson(diagnostic);
    if (diagnostic.rule == Rule::Usage) failure["rule"] = "failed";
    failure["reproduce"] = jsonText(command);
    failures_.push_back(std::move(failure));
  }

  // False if the route should have been taken, and was not.
  bool reportRoute(size_t index, llvm::json::Array& counts) {
    const Route& route = routes()[index];
    std::string status = "taken";
    std::string remark;
    if (taken_[index] == 0 && route.isInherited) {
      status = "inherited";
    } else if (taken_[index] == 0) {
      const std::vector<int> architectures = sampler_.architecturesOf(route);
      if (std::ranges::count(architectures, target_.arch) > 0) {
        status = "never taken";
        remark = ": its requests are too large to run, or the command line cannot state them";
      } else if (!architectures.empty()) {
        status = "other architectures";
        remark = ": only sm_" + join(architectures, ", sm_");
      } else if (!options_.types.empty()) {
        status = "other types";
        remark = ": no request with these types takes it";
      } else {
        status = "never taken";
        remark = ": no admitted request was found for it";
      }
    }
    const std::string count = concat(taken_[index]);
    const Location& place = route.when.location;
    report_.line(std::string(count.size() < 6 ? 6 - count.size() : 0, ' '), count, "  ",
                 Instance{route.spelling(), {}, route.tuning}.spelling(), "  (", place.file,
                 place.line > 0 ? concat(":", place.line) : "", ")", status == "taken" ? "" : "  " + status + remark);
    counts.push_back(llvm::json::Object{
        {"kernel", route.kernel.text}, {"line", place.line}, {"taken", taken_[index]}, {"status", status}});
    return status != "never taken";
  }

  const Options& options_;
  const Target& target_;
  Report& report_;
  Job job_;
  Sampler sampler_;
  bool hasReference_;
  std::vector<int> taken_;
  std::set<std::string> seen_;
  llvm::json::Array failures_;
  int ran_ = 0;
  int outside_ = 0;
  int skipped_ = 0;
};

}  // namespace

Exit sweep(const Options& options, Report& report) {
  const Target target(options, /*mayUseGpu=*/true);
  std::vector<Options> ops{options};
  if (options.file.empty() && options.op.empty()) {
    ops.clear();
    for (const EmbeddedFile& file : report.sources().library()) {
      if (file.path.ends_with(".yaml")) ops.emplace_back(options).op = std::filesystem::path(file.path).stem();
    }
  }
  llvm::json::Array results;
  bool passed = true;
  for (const Options& each : ops) passed &= Sweep(each, target, report).run(results);
  report.json["device"] = target.kind();
  report.json["seed"] = options.seed;
  report.json["ops"] = std::move(results);
  return passed ? report.finish("ok") : report.finish("failed", Exit::Finding);
}

}  // namespace tenon::cli
