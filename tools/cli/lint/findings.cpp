// Confirms, merges and words the prover's findings.
#include "tools/cli/lint/findings.h"

#include <set>

namespace tenon::cli {
namespace {

// The simulator tests these two wherever they cannot be decided, so doubt about them is no error.
bool mayBeOnlyTested(Rule rule) { return rule == Rule::Uninitialized || rule == Rule::UnwrittenOutput; }

Diagnostic asUnproved(Diagnostic diagnostic) {
  if (mayBeOnlyTested(diagnostic.rule)) diagnostic.severity = Severity::Warning;
  const char* advice = "test an index in an `if`, or compute it from the loop's variable";
  if (diagnostic.rule == Rule::DivergentBarrier)
    advice = "branch on a vote, or on a value that all threads read from one shared element";
  if (diagnostic.rule == Rule::DataRace)
    advice = "put a barrier between the two, or compute each index from the thread and the loop's variable";
  if (mayBeOnlyTested(diagnostic.rule)) advice = "the simulator checks it in each run, and `tenon sweep` tries many";
  diagnostic.message = concat("cannot rule out ", nameOf(diagnostic.rule), " here: ", diagnostic.message);
  diagnostic.rule = Rule::Unproved;
  diagnostic.notes.push_back(
      {diagnostic.location, concat("this rests on a value that is known only roughly (a float, a shuffled value, or "
                                   "one that a loop carries), and no run showed it; ",
                                   advice)});
  return diagnostic;
}

template <class Map>
std::string equations(const Map& map, const std::string& before = {}) {
  return join(map, ", ", [&](const auto& entry) { return concat(before, entry.first, " = ", entry.second); });
}

std::string describe(const Counterexample& example) {
  std::vector<std::string> parts{
      equations(example.instance.types), equations(shownValues(example)), equations(example.strides, "the stride of "),
      equations(example.offsets, "the offset of "), equations(example.fills, "each value of ")};
  std::erase(parts, "");
  return concat(parts.empty() ? "any request" : join(parts), example.where.empty() ? "" : "; at ",
                equations(example.where));
}

}  // namespace

Reported Findings::add(const Finding& finding, std::optional<Options> request) {
  if (request && !finding.isExact) request = trials_.confirm(*request, finding.diagnostic);
  const bool isCertain = finding.isExact || request;
  Reported reported{isCertain ? finding.diagnostic : asUnproved(finding.diagnostic)};
  if (request) {
    reported.counterexample = finding.counterexample;
    reported.reproduce = commandFor(*request);
  }
  const Location& place = finding.diagnostic.location;
  const Kept now{reported, isCertain};
  Kept& kept = kept_.try_emplace({place.file, place.line, place.column, finding.diagnostic.rule}, now).first->second;
  if (std::pair(isCertain, reported.diagnostic.severity == Severity::Error) >
      std::pair(kept.isCertain, kept.reported.diagnostic.severity == Severity::Error)) {
    kept = now;
  }
  return reported;
}

std::vector<Reported> Findings::list() const {
  std::vector<Reported> all;
  // Doubts about different rules have all become `unproved`.
  std::set<std::tuple<std::string, Rule, Severity>> seen;
  for (const auto& [key, kept] : kept_) {
    const Diagnostic& diagnostic = kept.reported.diagnostic;
    if (seen.emplace(tenon::describe(diagnostic.location), diagnostic.rule, diagnostic.severity).second)
      all.push_back(kept.reported);
  }
  return all;
}

llvm::json::Object toJson(const Reported& reported) {
  llvm::json::Object object = toJson(reported.diagnostic);
  if (!reported.counterexample) return object;
  const Counterexample& example = *reported.counterexample;
  object["counterexample"] = objectOf(shownValues(example));
  object["reproduce"] = jsonText(reported.reproduce);
  const auto addAny = [&](const char* key, const auto& map) {
    if (!map.empty()) object[key] = objectOf(map);
  };
  addAny("types", example.instance.types);
  addAny("strides", example.strides);
  addAny("offsets", example.offsets);
  addAny("fills", example.fills);
  addAny("at", example.where);
  return object;
}

Diagnostic withNotes(const Reported& reported) {
  Diagnostic diagnostic = reported.diagnostic;
  if (!reported.counterexample) return diagnostic;
  diagnostic.notes.push_back({diagnostic.location, "counterexample: " + describe(*reported.counterexample)});
  diagnostic.notes.push_back({diagnostic.location, "reproduce: " + reported.reproduce});
  return diagnostic;
}

}  // namespace tenon::cli
