// Writes findings as a SARIF log.
#include "tools/cli/lint/sarif.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

namespace tenon::cli {
namespace {

namespace json = llvm::json;

struct RuleSummary {
  Rule rule;
  const char* text;
};

constexpr RuleSummary kRules[] = {
    {Rule::Syntax, "The text does not follow the grammar."},
    {Rule::Type, "A name, a type or a constant is used wrongly."},
    {Rule::ContractMismatch, "A call does not establish its motif's contract."},
    {Rule::EmptyContract, "A contract allows no request."},
    {Rule::OutOfBounds, "An index leaves its axis."},
    {Rule::Misaligned, "A vector access is not aligned to its size."},
    {Rule::InexactDivision, "An exact division leaves a remainder."},
    {Rule::BadDivisor, "A divisor or a loop's step is not positive."},
    {Rule::Overflow, "An int leaves 64 bits, or a bit operation has an operand out of range."},
    {Rule::Assertion, "An assertion is false."},
    {Rule::LaunchLimit, "A grid, a block or its shared memory is too large."},
    {Rule::DivergentBarrier, "Not all threads reach a barrier or a shuffle together."},
    {Rule::Deadlock, "Producers and consumers can wait for each other for ever."},
    {Rule::DataRace, "Two threads touch one element with no order between them, and one writes."},
    {Rule::Uninitialized, "Shared or output memory is read before it is written."},
    {Rule::UnwrittenOutput, "An element of an output is never written."},
    {Rule::RouteGap, "An op admits a request that takes no route."},
    {Rule::DeadRoute, "No admitted request takes a route."},
    {Rule::Unproved, "An obligation could be neither proved nor refuted."},
};

json::Object messageOf(const std::string& text) { return json::Object{{"text", jsonText(text)}}; }

json::Object artifactOf(llvm::StringRef path) {
  const bool isBuiltin = path.consume_front(kBuiltinPrefix);
  std::string uri = path.starts_with("/") ? "file://" : "";
  for (const char c : path) {
    const bool isPlain = llvm::isAlnum(c) || llvm::StringRef("/-._~").contains(c);
    uri += isPlain ? std::string(1, c) : "%" + llvm::toHex(llvm::StringRef(&c, 1));
  }
  json::Object artifact{{"uri", uri}};
  if (isBuiltin) artifact["uriBaseId"] = "TENON_LIBRARY";
  return artifact;
}

// The column, in code points, of the byte at `column`.
int64_t characterColumn(llvm::StringRef line, int column) {
  const llvm::StringRef before = line.take_front(column - 1);
  return column - std::ranges::count_if(before, [](char c) { return (c & 0xc0) == 0x80; });
}

json::Object locationOf(const Location& location, Sources& sources) {
  json::Object physical{{"artifactLocation", artifactOf(location.file)}};
  if (location.line > 0) {
    llvm::StringRef line = sources.read(location.file);
    for (int skipped = 1; skipped < location.line; ++skipped) line = line.split('\n').second;
    const int column = std::max(location.column, 1);
    physical["region"] = json::Object{{"startLine", location.line},
                                      {"startColumn", characterColumn(line, column)},
                                      {"endColumn", characterColumn(line, column + std::max(location.length, 1))}};
  }
  return json::Object{{"physicalLocation", std::move(physical)}};
}

json::Object resultOf(const Reported& reported, Sources& sources) {
  const Diagnostic diagnostic = withNotes(reported);
  json::Object result{{"ruleId", std::string(nameOf(diagnostic.rule))},
                      {"ruleIndex", std::ranges::find(kRules, diagnostic.rule, &RuleSummary::rule) - kRules},
                      {"level", diagnostic.severity == Severity::Error ? "error" : "warning"},
                      {"message", messageOf(diagnostic.message)}};
  if (!diagnostic.location.file.empty()) result["locations"] = json::Array{locationOf(diagnostic.location, sources)};
  json::Array related;
  for (const Note& note : diagnostic.notes) {
    json::Object entry = note.location.file.empty() ? json::Object{} : locationOf(note.location, sources);
    entry["id"] = related.size();
    entry["message"] = messageOf(note.message);
    related.push_back(std::move(entry));
  }
  result["relatedLocations"] = std::move(related);
  if (reported.counterexample) {
    json::Object details = toJson(reported);
    result["properties"] =
        json::Object{{"counterexample", details["counterexample"]}, {"reproduce", details["reproduce"]}};
  }
  return result;
}

}  // namespace

json::Object toSarif(const std::vector<Reported>& findings, Sources& sources) {
  json::Array rules;
  for (const auto& [rule, text] : kRules) {
    rules.push_back(
        json::Object{{"id", std::string(nameOf(rule))},
                     {"shortDescription", messageOf(text)},
                     {"defaultConfiguration", json::Object{{"level", rule == Rule::DeadRoute ? "warning" : "error"}}}});
  }
  json::Array results;
  for (const Reported& reported : findings) results.push_back(resultOf(reported, sources));
  json::Object driver{{"name", "tenon"}, {"version", TENON_VERSION}, {"rules", std::move(rules)}};
  json::Object run{{"tool", json::Object{{"driver", std::move(driver)}}},
                   {"columnKind", "unicodeCodePoints"},
                   {"results", std::move(results)}};
  return json::Object{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                      {"version", "2.1.0"},
                      {"runs", json::Array{std::move(run)}}};
}

}  // namespace tenon::cli
