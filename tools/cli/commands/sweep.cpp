// `tenon sweep`
#include <filesystem>
#include <set>
#include <utility>

#include "prover/routes/sampler.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/lint/reproduce.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/trial.h"
#include "tools/cli/request/witnesses.h"
#include "tools/data/file.h"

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
// Room for a recorded case whose route now has more blocks, or a larger workspace.
constexpr double kMostReplayedWork = 4 * kMostAimedWork;
constexpr int kDrawsPerCase = 20;
constexpr int kDrawsPerOrdinary = 3;
constexpr int kCasesPerBatch = 8;
constexpr size_t kMostFailures = 5;

class Sweep {
 public:
  Sweep(const Options& options, const Target& target, Report& report, Witnesses& record)
      : options_(options),
        target_(target),
        report_(report),
        record_(record),
        job_(options, report.sources(), target),
        sampler_(job_.op(), givenTypes(), target, options.seed),
        hasReference_(job_.reference() != nullptr),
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
      const bool isOrdinary = draws % kDrawsPerOrdinary == 0;
      if (const std::optional<Sample> sample =
              isOrdinary ? sampler_.drawOrdinary(sizes.drawn) : sampler_.draw(sizes.drawn))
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

  bool namesMultiprocessors() {
    std::set<std::string> files;
    for (const ast::Declaration& each : job_.loaded().program().declarations())
      files.insert(ast::locationOf(each).file);
    return llvm::any_of(files, [&](const std::string& file) {
      return report_.sources().read(file).find("multiprocessors") != std::string_view::npos;
    });
  }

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
    request.uses = options_.uses;
    request.multiprocessors = options_.multiprocessors;
    request.batchInvariant = options_.batchInvariant;
    request.device = target_.kind();
    request.check = hasReference_;
    if (target_.gpu() != nullptr) request.arch.clear();
    if (!seen_.insert(commandFor(request)).second) return;
    request.seed = options_.seed + ran_;
    // On a small device, a small request takes a kernel that strides by the multiprocessors through several rounds.
    if (mayBatch && variesDevice_ && ran_ % 3 == 1) request.multiprocessors = 1 + (ran_ % 2);
    if (mayBatch && ran_ % kCasesPerBatch == kCasesPerBatch - 1) addBatch(request);

    const Trial trial = runTrial(request, report_.sources(), target_, mostWork);
    if (trial.outcome == Outcome::TooLarge) {
      ++skipped_;
    } else if (trial.outcome == Outcome::Refused &&
               (!sample.isAdmitted || request.multiprocessors != options_.multiprocessors)) {
      ++outside_;
    } else {
      ++ran_;
      record_.cases.push_back(caseOf(job_.op().name(), request, trial));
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
      if (options_.batchInvariant) remark = ", or left to the batch-invariant routes";
    } else if (taken_[index] == 0) {
      const std::vector<int> architectures = sampler_.architecturesOf(route);
      if (std::ranges::count(architectures, target_.arch) > 0) {
        status = "never taken";
        remark = ": no request for it was found that is small enough, and that the command line can state";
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
  Witnesses& record_;
  Job job_;
  Sampler sampler_;
  bool hasReference_;
  // A witness does not record the number.
  bool variesDevice_ = options_.multiprocessors == 0 && options_.witnessFile.empty() && namesMultiprocessors();
  std::vector<int> taken_;
  std::set<std::string> seen_;
  llvm::json::Array failures_;
  int ran_ = 0;
  int outside_ = 0;
  int skipped_ = 0;
};

// The cases of an earlier sweep are run as they stand, since a change of a contract would change what is drawn.
// Each case of the op in `record` gets its present witness.
bool replay(const Options& options, const Target& target, Report& report, Witnesses& record,
            llvm::json::Array& results) {
  const Job job(options, report.sources(), target);
  const std::string& op = job.op().name();
  int64_t ran = 0;
  llvm::json::Array moved;
  for (WitnessedCase& now : record.cases) {
    if (now.op != op) continue;
    Options request = requestOf(now, options);
    request.device = target.kind();
    const Trial trial = withContext(concat(options.againstFile, ": case ", ++ran, " of ", op),
                                    [&] { return runTrial(request, report.sources(), target, kMostReplayedWork); });
    const WitnessedCase before = std::exchange(now, caseOf(op, request, trial));
    if (now.witness == before.witness && !now.witness.empty()) continue;
    const std::string command = commandFor(request);
    report.line("moved: ", command);
    report.line("  from ", describe(before), "\n  to   ", describe(now));
    if (trial.outcome == Outcome::TooLarge) report.line("it is too large to run");
    if (trial.outcome == Outcome::Failed || trial.outcome == Outcome::Refused) report.show(trial.diagnostic);
    const auto side = [](const WitnessedCase& each) {
      return llvm::json::Object{{"witness", jsonText(each.witness)}, {"kernels", jsonText(each.kernels)}};
    };
    moved.push_back(llvm::json::Object{{"reproduce", jsonText(command)}, {"from", side(before)}, {"to", side(now)}});
  }
  if (ran == 0) failUsage(options.againstFile, " has no case of ", op);
  report.line(op, " on ", target.describe(), ": ", moved.size(), " of ", ran, " cases moved");
  const bool isSame = moved.empty();
  results.push_back(llvm::json::Object{{"op", jsonText(op)}, {"cases", ran}, {"moved", std::move(moved)}});
  return isSame;
}

// Those of an earlier sweep, or else all that are built in.
std::vector<std::string> listOps(const Witnesses& earlier, const Sources& sources) {
  std::vector<std::string> ops;
  for (const WitnessedCase& each : earlier.cases) {
    if (std::ranges::count(ops, each.op) == 0) ops.push_back(each.op);
  }
  return ops.empty() ? listBuiltinOps(sources) : ops;
}

}  // namespace

Exit sweep(const Options& options, Report& report) {
  const Target target(options, /*mayUseGpu=*/true);
  Witnesses record{.device = target.kind(), .arch = target.arch};
  const bool isReplay = !options.againstFile.empty();
  if (isReplay) record = readWitnesses(options.againstFile, record);
  if (!options.witnessFile.empty()) expectWitnessFile(options.witnessFile);
  std::vector<Options> ops{options};
  if (options.file.empty() && options.op.empty()) {
    ops.clear();
    for (const std::string& op : listOps(record, report.sources())) ops.emplace_back(options).op = op;
  }
  llvm::json::Array results;
  bool passed = true;
  for (const Options& each : ops) {
    passed &=
        isReplay ? replay(each, target, report, record, results) : Sweep(each, target, report, record).run(results);
  }
  if (!options.witnessFile.empty() && !passed && !isReplay) {
    report.line("the sweep failed, so ", options.witnessFile, " was not written");
  } else if (!options.witnessFile.empty()) {
    writeWitnesses(options.witnessFile, record);
    report.line("wrote ", record.cases.size(), " cases to ", options.witnessFile);
  }
  report.json["device"] = target.kind();
  if (!isReplay) report.json["seed"] = options.seed;
  report.json["ops"] = std::move(results);
  return passed ? report.finish("ok") : report.finish("failed", Exit::Finding);
}

}  // namespace tenon::cli
