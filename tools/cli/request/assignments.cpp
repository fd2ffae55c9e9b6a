// Splits assignments, and reads their numbers.
#include "tools/cli/request/assignments.h"

#include <algorithm>

#include <llvm/ADT/StringRef.h>

#include "contracts/diagnostic.h"

namespace tenon::cli {

Assignments parseAssignments(const char* option, const std::vector<std::string>& items) {
  Assignments assignments;
  for (const llvm::StringRef item : items) {
    const auto [name, value] = item.split('=');
    if (name.trim().empty() || value.trim().empty()) failUsage(option, " takes NAME=VALUE, not '", item.str(), "'");
    assignments[name.trim().str()] = value.trim().str();
  }
  return assignments;
}

void expectNames(const char* option, const Assignments& assignments, const std::vector<std::string>& known,
                 const std::string& what) {
  for (const auto& [name, value] : assignments) {
    if (std::ranges::count(known, name) > 0) continue;
    failUsage(option, ": '", name, "' is none of the ", what, known.empty() ? "; there are none" : ", which are ",
              join(known));
  }
}

std::optional<int64_t> toInteger(const std::string& text) {
  llvm::StringRef digits = text;
  digits.consume_front("+");
  const bool isHex = digits.consume_front_insensitive("0x");
  int64_t value = 0;
  return digits.getAsInteger(isHex ? 16 : 10, value) ? std::nullopt : std::optional(value);
}

int64_t parseInteger(const std::string& name, const std::string& text) {
  const std::optional<int64_t> value = toInteger(text);
  if (!value) failUsage(name, " must be an integer of at most 64 bits, not '", text, "'");
  return *value;
}

int64_t parseScalar(const std::string& name, const std::string& text, const std::string& type) {
  if (type == "bool") {
    if (text != "true" && text != "false" && text != "1" && text != "0")
      failUsage(name, " must be true or false, not '", text, "'");
    return text == "true" || text == "1" ? 1 : 0;
  }
  const std::optional<Element> element = findElement(type);
  if (!element || element == Element::I64) return parseInteger(name, text);
  double value = 0;
  if (!isFloat(*element)) {
    value = static_cast<double>(parseInteger(name, text));
  } else if (llvm::StringRef(text).getAsDouble(value)) {
    failUsage(name, " must be a number, not '", text, "'");
  }
  const uint64_t bits = encodeElement(*element, value);
  if (!holds(*element, value)) failUsage(name, " = ", text, " does not fit ", type);
  return isFloat(*element) ? static_cast<int64_t>(bits) : wrapTo(*element, bits);
}

std::string spellValues(const Values& values) {
  return join(values, ", ", [](const auto& entry) { return concat(entry.first, "=", entry.second); });
}

}  // namespace tenon::cli
