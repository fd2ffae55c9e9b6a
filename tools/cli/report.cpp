// The text and the JSON of diagnostics and refusals.
#include "tools/cli/report.h"

#include <array>
#include <bit>
#include <cmath>
#include <iostream>

#include <llvm/Support/FormatVariadic.h>

namespace tenon::cli {

namespace json = llvm::json;

namespace {

json::Object placeOf(const Location& location) {
  return json::Object{{"file", jsonText(location.file)}, {"line", location.line}, {"column", location.column}};
}

}  // namespace

json::Value jsonText(const std::string& text) { return json::isUTF8(text) ? text : json::fixUTF8(text); }

json::Object toJson(const Diagnostic& diagnostic) {
  json::Array notes;
  for (const Note& note : diagnostic.notes) {
    json::Object object = placeOf(note.location);
    object["message"] = jsonText(note.message);
    notes.push_back(std::move(object));
  }
  json::Object object = placeOf(diagnostic.location);
  object["rule"] = std::string(nameOf(diagnostic.rule));
  object["severity"] = diagnostic.severity == Severity::Error ? "error" : "warning";
  object["message"] = jsonText(diagnostic.message);
  object["notes"] = std::move(notes);
  return object;
}

json::Array toJson(const std::vector<Failure>& failures) {
  json::Array array;
  for (const Failure& failure : failures) {
    json::Object values;
    for (const auto& [name, value] : failure.values) {
      values[name] = std::visit([](const auto& each) { return json::Value(each); }, value);
    }
    json::Object object = placeOf(failure.predicate.location);
    object["predicate"] = failure.predicate.text;
    object["values"] = std::move(values);
    if (!failure.predicate.owner.empty()) object["owner"] = jsonText(failure.predicate.owner);
    json::Array calls;
    for (const Location& call : failure.predicate.calls) calls.push_back(placeOf(call));
    if (!calls.empty()) object["calls"] = std::move(calls);
    array.push_back(std::move(object));
  }
  return array;
}

std::string spellBytes(int64_t bytes) {
  if (bytes < 1024) return concat(bytes, " B");
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int power = (static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes))) - 1) / 10;
  return llvm::formatv("{0:F1} {1}", std::ldexp(bytes, -10 * power), kUnits.at(power - 1));
}

std::string describe(const Failure& failure) {
  const Stated& predicate = failure.predicate;
  const bool isOwned = !predicate.owner.empty() && predicate.rule != Rule::LaunchLimit;
  return concat(isOwned ? predicate.owner : "a launch", " requires ", predicate.text,
                failure.values.empty() ? "" : ", but ", failure.describeValues());
}

Diagnostic diagnose(const Failure& failure) {
  Diagnostic diagnostic{failure.predicate.rule, failure.predicate.location, describe(failure)};
  for (const Location& call : failure.predicate.calls) diagnostic.notes.push_back({call, "called from here"});
  return diagnostic;
}

Exit Report::finish(const char* status, Exit exit) {
  json["status"] = status;
  if (isJson_) {
    std::cout << llvm::formatv("{0:2}\n", json::Value(std::move(json))).str();
  } else {
    std::cout << text_ << std::flush;
    std::cerr << errors_;
  }
  return exit;
}

Exit Report::refused(const std::string& op, const std::vector<Failure>& failures) {
  json["failed"] = toJson(failures);
  for (const Failure& failure : failures) errors_ += sources_.render(diagnose(failure));
  errors_ += concat("refused: ", op, " does not accept this request; nothing was compiled\n");
  return finish("refused", Exit::Refused);
}

Exit Report::fault(const Diagnostic& diagnostic) {
  json["diagnostics"] = json::Array{toJson(diagnostic)};
  errors_ += sources_.render(diagnostic);
  return finish("fault", Exit::Finding);
}

Exit Report::error(const Diagnostic& diagnostic) {
  json = json::Object{{"diagnostics", json::Array{toJson(diagnostic)}}};
  text_.clear();
  std::cerr << sources_.render(diagnostic);
  return finish("error", diagnostic.rule == Rule::Usage ? Exit::Usage : Exit::Finding);
}

}  // namespace tenon::cli
