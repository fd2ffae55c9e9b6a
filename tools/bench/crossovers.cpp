// Covers the timed token counts with the longest runs of one candidate, and bisects between runs.
#include "tools/bench/crossovers.h"

#include <algorithm>
#include <map>
#include <set>

#include <llvm/ADT/STLExtras.h>

namespace tenon {
namespace {

// The candidates that tie for the best at one T, by name.
using Leaders = std::map<std::string, const Measurement*>;

std::vector<Leaders> findLeaders(std::span<const Measurement> rows) {
  std::set<std::string> wrong;
  for (const Measurement& row : rows) {
    if (row.status == Measurement::Status::Wrong) wrong.insert(row.candidate());
  }
  std::map<int64_t, Leaders> byTokens;
  for (const Measurement& row : rows) {
    if (row.isGood() && !wrong.contains(row.candidate())) byTokens[row.t][row.candidate()] = &row;
  }
  std::vector<Leaders> steps;
  for (auto& [t, leaders] : byTokens) {
    const double best =
        std::ranges::min_element(leaders, {}, [](const auto& each) { return each.second->us; })->second->us;
    std::erase_if(leaders, [&](const auto& each) { return each.second->us > best * (1 + kTieShare); });
    steps.push_back(std::move(leaders));
  }
  return steps;
}

}  // namespace

std::vector<TokenRange> findRanges(std::span<const Measurement> rows) {
  const std::vector<Leaders> steps = findLeaders(rows);
  std::vector<TokenRange> ranges;
  for (size_t start = 0; start < steps.size();) {
    size_t bestEnd = start;
    const Measurement* winner = nullptr;
    for (const auto& [name, row] : steps[start]) {
      size_t end = start + 1;
      while (end < steps.size() && steps[end].contains(name)) ++end;
      const Measurement* last = steps[end - 1].at(name);
      if (end < bestEnd || (end == bestEnd && last->us >= winner->us)) continue;
      bestEnd = end;
      winner = last;
    }
    ranges.push_back({steps[start].begin()->second->t, winner->t, *winner});
    start = bestEnd;
  }
  return ranges;
}

std::optional<Duel> nextDuel(std::span<const Measurement> rows) {
  const std::vector<TokenRange> ranges = findRanges(rows);
  for (size_t i = 1; i < ranges.size(); ++i) {
    const int64_t t = ranges[i - 1].last + (ranges[i].first - ranges[i - 1].last) / 2;
    if (llvm::none_of(rows, [&](const Measurement& row) { return row.t == t; }))
      return Duel{t, {ranges[i - 1].winner.candidate(), ranges[i].winner.candidate()}};
  }
  return std::nullopt;
}

}  // namespace tenon
