// `tenon diff`
#include "prover/routes/diff.h"

#include <deque>
#include <filesystem>

#include <llvm/Support/Threading.h>

#include "prover/kernels/proof_job.h"
#include "prover/kernels/sliced_catalog.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/lint/diff_side.h"

namespace tenon::cli {
namespace {

using Kind = Change::Kind;

constexpr size_t kMostCausesShown = 4;

// The old version of an op and the new one. Either may be absent.
using Pair = std::array<std::optional<RouteTable>, 2>;
using Versions = std::array<DiffSide*, 2>;

// By name, and by file too where a name is used twice.
std::map<std::string, Pair> pairSubjects(const Versions& versions) {
  std::set<std::string> repeated;
  for (const DiffSide* version : versions) {
    for (const DiffSide::Subject& subject : version->subjects()) {
      if (std::ranges::count(version->subjects(), subject.name, &DiffSide::Subject::name) > 1)
        repeated.insert(subject.name);
    }
  }
  std::map<std::string, Pair> pairs;
  for (size_t side = 0; side < versions.size(); ++side) {
    for (const auto& [name, place, table] : versions[side]->subjects())
      pairs[repeated.contains(name) ? concat(name, " (", place, ")") : name][side] = table;
  }
  return pairs;
}

// The built-in ops that load an edited copy of a library file.
void addBuiltinOps(const Versions& versions, std::map<std::string, Pair>& pairs) {
  if (!versions[0]->editsLibrary() && !versions[1]->editsLibrary()) return;
  for (const EmbeddedFile& file : builtinLibrary()) {
    const std::string name = std::filesystem::path(file.path).stem();
    if (!file.path.ends_with(".yaml") || pairs.contains(name)) continue;
    Pair pair;
    std::array<std::set<std::string_view>, 2> texts;
    for (size_t side = 0; side < versions.size(); ++side) {
      Sources& sources = versions[side]->sources();
      pair[side] = readRoutes(sources, concat(kBuiltinPrefix, file.path));
      try {
        texts[side] = versions[side]->textsOf(LoadedOp(sources, *pair[side]));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): if both fail, the files only share a name
      }
    }
    if (texts[0] != texts[1]) pairs[name] = pair;
  }
}

// `W in {q4_0, q8_0}, X = f16`
std::string describeTypes(const std::vector<TypeNames>& choices) {
  std::map<std::string, std::set<std::string>> seen;
  for (const TypeNames& types : choices) {
    for (const auto& [name, type] : types) seen[name].insert(type);
  }
  return join(seen, ", ", [](const auto& entry) {
    return entry.second.size() == 1 ? concat(entry.first, " = ", *entry.second.begin())
                                    : concat(entry.first, " in {", join(entry.second), "}");
  });
}

llvm::json::Object reportChange(Change change, const Versions& versions, Report& report) {
  const char* kind = change.kind == Kind::Admitted ? "admitted" : change.kind == Kind::Refused ? "refused" : "rerouted";
  report.line("  ", change.kind == Kind::Rerouted ? "" : "newly ", kind, ": ", change.request);
  if (!change.from.empty()) report.line("    took      ", change.from);
  if (!change.to.empty()) report.line("    takes     ", change.to);
  for (size_t i = 0; i < change.causes.size(); ++i) {
    Stated& predicate = change.causes[i].predicate;
    const bool isOld = i < change.oldCauses;
    const DiffSide& version = *versions[isOld ? 0 : 1];
    predicate.location.file = version.shownPath(predicate.location.file);
    for (Location& call : predicate.calls) call.file = version.shownPath(call.file);
    if (i < kMostCausesShown)
      report.line(isOld ? "    broke     " : "    breaks    ", describe(predicate.location), ": ",
                  describe(change.causes[i]));
  }
  if (change.kind == Kind::Rerouted && change.causes.empty()) report.line("    because   the list of routes changed");
  if (change.types.size() > 1)
    report.line("    types     ", change.types.size(), " choices among ", describeTypes(change.types));

  llvm::json::Array types;
  for (const TypeNames& each : change.types) types.push_back(objectOf(each));
  const auto orNull = [](const std::string& text) { return text.empty() ? nullptr : jsonText(text); };
  return llvm::json::Object{{"kind", kind},
                            {"from", orNull(change.from)},
                            {"to", orNull(change.to)},
                            {"example", llvm::json::Object{{"types", objectOf(change.example.instance.types)},
                                                           {"values", objectOf(change.example.values)},
                                                           {"strides", objectOf(change.example.strides)},
                                                           {"offsets", objectOf(change.example.offsets)}}},
                            {"predicates", toJson(change.causes)},
                            {"types", std::move(types)}};
}

// Both versions of an op. Only `run` may share the time with other threads.
class Comparison {
 public:
  Comparison(const Pair& pair, const Versions& versions) : pair_(pair) {
    for (size_t side = 0; side < versions.size(); ++side) {
      if (!pair[side]) continue;
      Sources& sources = versions[side]->sources();
      fingerprints_[side].emplace(sources, loaded_[side].emplace(sources, *pair[side]).program());
    }
  }

  void run() {
    if (pair_[0] && pair_[1] && fingerprints_[0]->ofOp(*pair_[0]) == fingerprints_[1]->ofOp(*pair_[1])) return;
    std::array<std::unique_ptr<Catalog>, 2> catalogs;
    std::array<std::unique_ptr<Op>, 2> ops;
    for (size_t side = 0; side < ops.size(); ++side) {
      if (!pair_[side]) continue;
      catalogs[side] = makeSlicedCatalog(loaded_[side]->program(), *fingerprints_[side]);
      ops[side] = std::make_unique<Op>(*pair_[side], *catalogs[side]);
    }
    try {
      difference_ = diffOps(ops[0].get(), ops[1].get());
      const bool isOpen = difference_.changes.empty() && !difference_.isComplete();
      if (isOpen && ops[0] && ops[1] && differOnlyInBodies(*ops[0], *ops[1])) difference_ = {};
    } catch (const Error&) {
      error_ = std::current_exception();
    }
  }

  // Throws what `run` met, so that errors come in the ops' order.
  const Difference& difference() const {
    if (error_) std::rethrow_exception(error_);
    return difference_;
  }

 private:
  bool differOnlyInBodies(const Op& before, const Op& after) const {
    const auto isEdited = [&](const std::string& kernel) {
      return fingerprints_[0]->ofEntry(kernel) != fingerprints_[1]->ofEntry(kernel);
    };
    return fingerprints_[0]->ofRoutes(*pair_[0]) == fingerprints_[1]->ofRoutes(*pair_[1]) &&
           haveSameContracts(before, after, isEdited);
  }

  const Pair& pair_;
  std::array<std::optional<LoadedOp>, 2> loaded_;
  std::array<std::optional<Fingerprints>, 2> fingerprints_;
  Difference difference_;
  std::exception_ptr error_;
};

llvm::json::Object reportOp(const std::string& name, const Pair& pair, const Difference& difference,
                            const Versions& versions, Report& report) {
  const auto& [before, after] = pair;
  std::string status = difference.changes.empty() ? "unchanged" : "changed";
  if (difference.changes.empty() && !difference.isComplete())
    status = difference.isDecided ? "unchanged in a sample" : "undecided";
  if (!difference.isComparable) status = "different operands";
  if (!before || !after) status = after ? "added" : "removed";
  report.line(name, ": ", status);
  llvm::json::Array changes;
  for (const Kind kind : {Kind::Admitted, Kind::Refused, Kind::Rerouted}) {
    for (const Change& change : difference.changes) {
      if (change.kind == kind) changes.push_back(reportChange(change, versions, report));
    }
  }
  if (difference.isSampled) report.line("  it has too many combinations of types to try all, so more may have changed");
  if (!difference.isDecided) report.line("  the solver could not decide every question, so more may have changed");
  return llvm::json::Object{{"op", jsonText(name)},
                            {"status", status},
                            {"complete", difference.isComplete()},
                            {"changes", std::move(changes)}};
}

}  // namespace

Exit diff(const Options& options, Report& report) {
  DiffSide before(options.paths.at(0));
  DiffSide after(options.paths.at(1));
  const Versions versions{&before, &after};
  std::map<std::string, Pair> pairs = pairSubjects(versions);
  addBuiltinOps(versions, pairs);
  std::deque<Comparison> comparisons;
  for (const auto& [name, pair] : pairs) comparisons.emplace_back(pair, versions);
  std::atomic<size_t> next = 0;
  runOnThreads(llvm::hardware_concurrency().compute_thread_count(), [&] {
    for (size_t i = next++; i < comparisons.size(); i = next++) comparisons[i].run();
  });
  llvm::json::Array ops;
  for (const auto& [named, comparison] : llvm::zip_equal(pairs, comparisons))
    ops.push_back(reportOp(named.first, named.second, comparison.difference(), versions, report));
  if (pairs.empty()) report.line("there is no op or kernel to compare");
  report.json["ops"] = std::move(ops);
  return report.finish("ok");
}

}  // namespace tenon::cli
