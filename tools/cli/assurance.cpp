// Sorts the rules by what stands behind each.
#include "tools/cli/assurance.h"

#include <llvm/Support/FormatVariadic.h>

namespace tenon::cli {
namespace {

using Kind = Assurance::Kind;
using Names = std::vector<std::string>;

struct Standing {
  Names failed = {};
  Names proved = {};
  Names inCallers = {};
  Names tested = {};
  Names trusted = {};
};

std::vector<Rule> rulesOf(Kind kind) {
  if (kind == Kind::Op) return {Rule::RouteGap, Rule::DeadRoute};
  return {Rule::ContractMismatch, Rule::EmptyContract, Rule::OutOfBounds,    Rule::Misaligned,  Rule::InexactDivision,
          Rule::BadDivisor,       Rule::Overflow,      Rule::Assertion,      Rule::LaunchLimit, Rule::DivergentBarrier,
          Rule::DataRace,         Rule::Uninitialized, Rule::UnwrittenOutput};
}

// What a motif cannot settle alone.
bool needsCaller(Rule rule) {
  return rule == Rule::LaunchLimit || rule == Rule::DivergentBarrier || rule == Rule::DataRace ||
         rule == Rule::Uninitialized || rule == Rule::UnwrittenOutput;
}

Standing standingOf(const Assurance& assurance) {
  const Proof& proof = assurance.proof;
  std::set<Rule> failed;
  for (const Finding& finding : proof.findings) {
    const Diagnostic& diagnostic = finding.diagnostic;
    if (diagnostic.severity == Severity::Error || assurance.kind == Kind::Op) failed.insert(diagnostic.rule);
  }
  Standing standing;
  for (const Rule rule : failed) standing.failed.emplace_back(nameOf(rule));
  // Each obligation is proved for runs that broke no rule before it, so after an error nothing is claimed.
  if (proof.hasErrors()) return standing;
  for (const Rule rule : rulesOf(assurance.kind)) {
    if (failed.contains(rule) || failed.contains(Rule::Unproved)) continue;
    const bool isDeferred = proof.isLeftToCallers || (assurance.kind == Kind::Motif && needsCaller(rule));
    Names& names = isDeferred                        ? standing.inCallers
                   : proof.onlyTested.contains(rule) ? standing.tested
                                                     : standing.proved;
    names.emplace_back(nameOf(rule));
  }
  if (assurance.kind == Kind::Op) {
    standing.trusted = {"the dispatcher"};
  } else {
    standing.tested.emplace_back("values");
    standing.trusted = {"the passes", "the emitter", "NVRTC", "the models of hardware ops", "the caller's pointers"};
  }
  return standing;
}

const char* nameOf(Kind kind) { return kind == Kind::Kernel ? "kernel" : kind == Kind::Motif ? "motif" : "op"; }

}  // namespace

void reportAssurances(const std::vector<Assurance>& assurances, Report& report) {
  llvm::json::Array entries;
  for (const Assurance& assurance : assurances) {
    const Proof& proof = assurance.proof;
    llvm::json::Object entry{{"kind", nameOf(assurance.kind)},
                             {"name", jsonText(assurance.name)},
                             {"file", jsonText(assurance.location.file)},
                             {"line", assurance.location.line}};
    std::string counts;
    if (assurance.kind != Kind::Op && !proof.isLeftToCallers) {
      entry["instances"] = proof.instances;
      entry["obligations"] = proof.obligations;
      entry["solved"] = proof.solved;
      counts = concat(": instances ", proof.instances, ", obligations ", proof.obligations, ", by Z3 ", proof.solved);
    }
    report.line(nameOf(assurance.kind), " ", assurance.name, " (", assurance.location.file, ":",
                assurance.location.line, ")", counts);
    const auto add = [&](const char* key, const char* label, const Names& names) {
      entry[key] = llvm::json::Array(names);
      if (!names.empty()) report.line(llvm::formatv("  {0,-12} ", label).str(), join(names));
    };
    const Standing standing = standingOf(assurance);
    add("failed", "failed", standing.failed);
    add("proved", "proved", standing.proved);
    add("in_callers", "in callers", standing.inCallers);
    add("tested", "only tested", standing.tested);
    add("trusted", "trusted", standing.trusted);
    entries.push_back(std::move(entry));
  }
  report.json["report"] = std::move(entries);
}

}  // namespace tenon::cli
