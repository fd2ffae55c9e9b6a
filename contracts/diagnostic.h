// What is wrong and where, as a value.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/text.h"

namespace tenon {

// Lines and columns count from 1; line 0 stands for the whole file. Columns and lengths are in bytes.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;
  int length = 1;

  friend bool operator==(const Location&, const Location&) = default;
};

enum class Rule : uint8_t {
  Usage,  // a wrong request or an unreadable file: the only rule that is no finding in a source
  Syntax,
  Type,
  ContractMismatch,
  EmptyContract,
  OutOfBounds,
  Misaligned,
  InexactDivision,
  BadDivisor,
  Overflow,
  Assertion,
  LaunchLimit,
  DivergentBarrier,
  Deadlock,
  DataRace,
  Uninitialized,
  UnwrittenOutput,
  RouteGap,
  DeadRoute,
  Unproved,
};

std::string_view nameOf(Rule rule);
std::optional<Rule> findRule(std::string_view name);

enum class Severity : uint8_t { Error, Warning };

struct Note {
  Location location;
  std::string message;
};

struct Diagnostic {
  Rule rule = Rule::Usage;
  Location location;
  std::string message;
  std::vector<Note> notes = {};
  Severity severity = Severity::Error;
};

// Carries a diagnostic out of a job that cannot go on. Refusals and simulator faults are results, and are never thrown.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic diagnostic) : diagnostic_(std::move(diagnostic)) {}

  const char* what() const noexcept override { return diagnostic_.message.c_str(); }
  const Diagnostic& diagnostic() const { return diagnostic_; }
  Diagnostic& diagnostic() { return diagnostic_; }

 private:
  Diagnostic diagnostic_;
};

template <class... Parts>
[[noreturn]] void fail(Rule rule, const Location& location, const Parts&... parts) {
  throw Error({.rule = rule, .location = location, .message = concat(parts...)});
}

template <class... Parts>
[[noreturn]] void failUsage(const Parts&... parts) {
  fail(Rule::Usage, {}, parts...);
}

}  // namespace tenon
