// Decides from measurements which candidate serves which token counts.
#pragma once

#include <span>

#include "tools/bench/measurement.h"

namespace tenon {

// Times that differ by less than this share count as equal, so that noise makes no routes.
inline constexpr double kTieShare = 0.02;

struct TokenRange {
  int64_t first = 0;
  int64_t last = 0;
  Measurement winner = {};  // at `last`
};

// `rows` are of one matrix. Gives as few ranges as keep each timed T within a tie of its best, in order, from the least
// timed T to the greatest. Counts that were not timed belong to a range only between two of its own. A candidate
// that gave a wrong result at any T wins none.
std::vector<TokenRange> findRanges(std::span<const Measurement> rows);

// A token count that would narrow down a crossover, and the two candidates to time there.
struct Duel {
  int64_t t = 0;
  std::vector<std::string> candidates;
};

// None once each crossover lies between neighbouring counts, or the count to try has a row already.
std::optional<Duel> nextDuel(std::span<const Measurement> rows);

}  // namespace tenon
