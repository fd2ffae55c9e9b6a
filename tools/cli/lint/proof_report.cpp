// Sorts the rules by what stands behind each.
#include "tools/cli/lint/proof_report.h"

#include <llvm/Support/FormatVariadic.h>

namespace tenon::cli {
namespace {

using Kind = ProofReport::Kind;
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
  return {Rule::ContractMismatch, Rule::EmptyContract,    Rule::OutOfBounds, Rule::Misaligned,
          Rule::InexactDivision,  Rule::BadDivisor,       Rule::Overflow,    Rule::Assertion,
          Rule::LaunchLimit,      Rule::DivergentBarrier, Rule::Deadlock,    Rule::DataRace,
          Rule::Uninitialized,    Rule::UnwrittenOutput};
}

// What a motif cannot settle alone.
bool needsCaller(Rule rule) {
  return rule == Rule::LaunchLimit || rule == Rule::DivergentBarrier || rule == Rule::Deadlock ||
         rule == Rule::DataRace || rule == Rule::Uninitialized || rule == Rule::UnwrittenOutput;
}

Standing standingOf(const ProofReport& proofReport) {
  const Proof& proof = proofReport.proof;
  std::set<Rule> failed;
  for (const Finding& finding : proof.findings) {
    const Diagnostic& diagnostic = finding.diagnostic;
    if (diagnostic.severity == Severity::Error || proofReport.kind == Kind::Op) failed.insert(diagnostic.rule);
  }
  Standing standing;
  for (const Rule rule : failed) standing.failed.emplace_back(nameOf(rule));
  // Each obligation is proved for runs that broke no rule before it, so after an error nothing is claimed.
  if (proof.hasErrors()) return standing;
  for (const Rule rule : rulesOf(proofReport.kind)) {
    if (failed.contains(rule) || failed.contains(Rule::Unproved)) continue;
    const bool isDeferred = proof.isLeftToCallers || (proofReport.kind == Kind::Motif && needsCaller(rule));
    Names& names = isDeferred                        ? standing.inCallers
                   : proof.onlyTested.contains(rule) ? standing.tested
                                                     : standing.proved;
    names.emplace_back(nameOf(rule));
  }
  if (proofReport.kind == Kind::Op) {
    standing.trusted = {"the dispatcher"};
  } else {
    standing.tested.emplace_back("values");
    standing.trusted = {"the passes", "the emitter", "NVRTC", "the models of hardware ops", "the caller's pointers"};
  }
  return standing;
}

const char* nameOf(Kind kind) { return kind == Kind::Kernel ? "kernel" : kind == Kind::Motif ? "motif" : "op"; }

}  // namespace

std::set<std::string> listPromises(const Signature& signature) {
  std::set<std::string> promises;
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.isDistinct) promises.insert(concat("distinct(", parameter.name, ")"));
    if (parameter.isSorted) promises.insert(concat("sorted(", parameter.name, ")"));
  }
  return promises;
}

void reportProofs(const std::vector<ProofReport>& proofReports, Report& report) {
  llvm::json::Array entries;
  for (const ProofReport& proofReport : proofReports) {
    const Proof& proof = proofReport.proof;
    llvm::json::Object entry{{"kind", nameOf(proofReport.kind)},
                             {"name", jsonText(proofReport.name)},
                             {"file", jsonText(proofReport.location.file)},
                             {"line", proofReport.location.line}};
    std::string counts;
    if (proofReport.kind != Kind::Op && !proof.isLeftToCallers) {
      entry["instances"] = proof.instances;
      entry["obligations"] = proof.obligations;
      entry["solved"] = proof.solved;
      counts = concat(": instances ", proof.instances, ", obligations ", proof.obligations, ", by Z3 ", proof.solved);
    }
    report.line(nameOf(proofReport.kind), " ", proofReport.name, " (", proofReport.location.file, ":",
                proofReport.location.line, ")", counts);
    const auto add = [&](const char* key, const char* label, const Names& names) {
      entry[key] = llvm::json::Array(names);
      if (!names.empty()) report.line(llvm::formatv("  {0,-12} ", label).str(), join(names));
    };
    const Standing standing = standingOf(proofReport);
    add("failed", "failed", standing.failed);
    add("proved", "proved", standing.proved);
    add("in_callers", "in callers", standing.inCallers);
    add("tested", "only tested", standing.tested);
    add("trusted", "trusted", standing.trusted);
    add("promised", "caller's duty", {proofReport.promises.begin(), proofReport.promises.end()});
    entries.push_back(std::move(entry));
  }
  report.json["report"] = std::move(entries);
}

}  // namespace tenon::cli
