// `tenon lint --suggest`, `--fix` and `--unsafe-fixes`
#include "prover/suggest/suggest.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>

#include <llvm/Support/Threading.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/lint/paths.h"
#include "tools/cli/lint/suggest_review.h"
#include "tools/data/file.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;
using Kind = Suggestion::Kind;

struct Subjects {
  std::vector<std::string> paths;  // of `.tn` files
  std::vector<RouteTable> tables;
};

Subjects listSubjects(const Options& options) {
  Subjects subjects;
  Sources sources(builtinLibrary());
  for (const std::string& path : listFiles(options.paths)) {
    if (!isRouteFile(path)) {
      subjects.paths.push_back(path);
      continue;
    }
    try {
      const RouteTable& table = subjects.tables.emplace_back(readRoutes(sources, path));
      for (const Located& source : table.sources)
        subjects.paths.push_back(sources.resolve(source.text, source.location));
    } catch (const Error& error) {
      if (error.diagnostic().rule == Rule::Usage) throw;  // the lint reports any other
    }
  }
  return subjects;
}

void addCallees(const Expr& expr, std::set<std::string>& names) {
  if (!expr.callee().empty()) names.emplace(expr.callee());
  for (const Expr& operand : expr.operands) addCallees(operand, names);
}

Suggestions search(const Subjects& subjects, bool allowsUnsafe) {
  using Clock = std::chrono::steady_clock;
  SuggestOptions options{.threads = llvm::hardware_concurrency().compute_thread_count(), .allowsUnsafe = allowsUnsafe};
  for (const RouteTable& table : subjects.tables) {
    for (const Route& route : table.routes) {
      for (const Expr& predicate : route.when.predicates) addCallees(predicate, options.fixedContracts);
    }
  }
  options.review = [&](const Draft& before, const Draft& after, const std::set<std::string>& kernels) {
    Review all;
    for (const RouteTable& table : subjects.tables) {
      Review review = reviewLoosening(table, before, after, kernels);
      if (!review.objection.empty()) return review;
      all.shapesChecked += review.shapesChecked;
      all.kernelsChecked.merge(review.kernelsChecked);
    }
    return all;
  };
  options.progress = [shown = Clock::now()](const std::string& entry, int proofs) mutable {
    if (Clock::now() - shown < std::chrono::seconds(2)) return;
    shown = Clock::now();
    std::cerr << concat("[", proofs, " proofs] trying contracts for ", entry, "\n");
  };
  return suggestContracts(builtinLibrary(), subjects.paths, options);
}

llvm::json::Object toJson(const Suggestion& suggestion) {
  constexpr std::array kActions{"keep", "loosen", "tighten", "add"};
  llvm::json::Object object{{"action", kActions.at(static_cast<size_t>(suggestion.kind))},
                            {"owner", suggestion.owner},
                            {"file", jsonText(suggestion.location.file)},
                            {"line", suggestion.location.line},
                            {"column", suggestion.location.column},
                            {"predicate", suggestion.after}};
  if (suggestion.kind == Kind::Loosen || suggestion.kind == Kind::Tighten) object["replaces"] = suggestion.before;
  if (suggestion.kind == Kind::Loosen) {
    object["shapes_checked"] = suggestion.shapesChecked;
    object["unsafe"] = suggestion.isUnsafe;
  }
  if (suggestion.neededBy) object["needed_by"] = cli::toJson(*suggestion.neededBy);
  if (!suggestion.reason.empty()) object["reason"] = suggestion.reason;
  return object;
}

std::string headlineOf(const Suggestion& suggestion) {
  if (suggestion.kind == Kind::Keep) return concat("keep ", suggestion.after);
  if (suggestion.kind == Kind::Add) return concat("add ", suggestion.after);
  return concat(suggestion.kind == Kind::Loosen ? "loosen " : "tighten ", suggestion.before, " to ", suggestion.after);
}

void show(const Suggestion& suggestion, Report& report) {
  report.line(tenon::describe(suggestion.location), ": ", suggestion.owner, ": ", headlineOf(suggestion));
  if (const std::optional<Diagnostic>& need = suggestion.neededBy) {
    report.line("  needed by ", tenon::describe(need->location), ": ", need->message, " [", nameOf(need->rule), "]");
  } else if (!suggestion.reason.empty()) {
    report.line("  ", suggestion.reason);
  }
  if (suggestion.kind != Kind::Loosen) return;
  if (suggestion.shapesChecked > 0)
    report.line("  values match the reference on ", suggestion.shapesChecked, " newly admitted shapes");
  if (suggestion.isUnsafe) report.line("  values were not checked for all that it admits, so it takes --unsafe-fixes");
}

// Writes no file if one of them is read-only or has changed since it was read.
std::vector<std::string> writeChanges(const Draft& draft) {
  std::vector<const Draft::File*> changed;
  Draft onDisk({});
  for (const auto& [canonical, file] : draft.files()) {
    if (file.text == file.original) continue;
    const std::string& path = *file.spellings.begin();
    if (onDisk.files().at(onDisk.open(path)).text != file.original)
      failUsage(path, " changed during the search; nothing was written");
    std::error_code error;
    if ((fs::status(path, error).permissions() & fs::perms::owner_write) == fs::perms::none)
      failUsage(path, " is read-only; nothing was written");
    changed.push_back(&file);
  }
  std::vector<std::string> written;
  for (const Draft::File* file : changed) {
    const std::string& path = written.emplace_back(*file->spellings.begin());
    std::error_code error;
    const fs::perms mode = fs::status(path, error).permissions();
    writeText(path, file->text);
    if (!error) fs::permissions(path, mode, error);
  }
  return written;
}

}  // namespace

Exit suggest(const Options& options, Report& report) {
  if (options.format == "sarif") failUsage("suggestions are printed as text or JSON, not as SARIF");
  const Suggestions found = search(listSubjects(options), options.unsafeFixes || !options.fix);
  llvm::json::Array suggestions;
  int changes = 0;
  for (const Suggestion& suggestion : found.predicates) {
    suggestions.push_back(toJson(suggestion));
    show(suggestion, report);
    changes += suggestion.kind == Kind::Keep ? 0 : 1;
  }
  const std::string count = concat(changes, changes == 1 ? " predicate" : " predicates");
  llvm::json::Array fixed;
  if (changes == 0) {
    report.line("no predicate to change");
  } else if (options.fix || options.unsafeFixes) {
    const std::vector<std::string> written = writeChanges(found.draft);
    for (const std::string& path : written) fixed.push_back(jsonText(path));
    report.line("wrote ", count, " to ", join(written));
  } else {
    const bool isUnsafe = std::ranges::any_of(found.predicates, &Suggestion::isUnsafe);
    report.line(count, " to change; ", isUnsafe ? "--unsafe-fixes" : "--fix", " writes ", changes == 1 ? "it" : "them");
  }
  report.json["suggestions"] = std::move(suggestions);
  report.json["fixed"] = std::move(fixed);
  // The report's sources have read nothing yet, so the lint sees the files as they are now.
  return lint(options, report);
}

}  // namespace tenon::cli
