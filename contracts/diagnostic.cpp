// The names of the rules.
#include "contracts/diagnostic.h"

#include <algorithm>
#include <array>

namespace tenon {
namespace {

constexpr auto kRuleNames = std::to_array<std::string_view>({"usage",
                                                             "syntax",
                                                             "type",
                                                             "contract-mismatch",
                                                             "empty-contract",
                                                             "out-of-bounds",
                                                             "misaligned",
                                                             "inexact-division",
                                                             "bad-divisor",
                                                             "overflow",
                                                             "assertion",
                                                             "launch-limit",
                                                             "divergent-barrier",
                                                             "deadlock",
                                                             "data-race",
                                                             "uninitialized",
                                                             "unwritten-output",
                                                             "route-gap",
                                                             "dead-route",
                                                             "unproved"});
static_assert(kRuleNames.size() == static_cast<size_t>(Rule::Unproved) + 1);

}  // namespace

std::string_view nameOf(Rule rule) { return kRuleNames[static_cast<size_t>(rule)]; }

std::optional<Rule> findRule(std::string_view name) {
  const auto* found = std::ranges::find(kRuleNames, name);
  if (found == kRuleNames.end()) return std::nullopt;
  return static_cast<Rule>(found - kRuleNames.begin());
}

}  // namespace tenon
