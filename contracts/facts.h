// What is known of terms at one point of a program: a range for each, and linear inequalities between them.
//
// Ranges alone cannot show that `64 * block.x + thread < N` under `grid(ceil_div(N, 64))` and `multiple_of(N, 64)`.
// So a comparison is also put in linear form, and its newest variable is replaced by that variable's known bounds until
// a number is left. The search has a fixed budget; whatever it does not decide stays undecided.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "contracts/range.h"

namespace tenon {

class Facts {
 public:
  explicit Facts(const Terms& terms) : terms_(terms) {}

  // `rewind(mark())` forgets all that was learnt in between.
  std::pair<size_t, size_t> mark() const { return {rangeTrail_.size(), boundTrail_.size()}; }
  void rewind(std::pair<size_t, size_t> mark);

  // What contradicts the known facts is dropped, which is sound: such code never runs.
  void assume(Term condition, bool truth = true);
  void narrow(Term term, const Range& range);

  Range range(Term term) { return refresh(term, kRefreshDepth); }
  // Slower, and uses the inequalities too.
  Range tightRange(Term term);
  std::optional<bool> decide(Term condition);

 private:
  // How far below a term its operands' ranges are recomputed when there are new facts.
  static constexpr int kRefreshDepth = 4;

  struct Known {
    Range range;
    uint64_t epoch = 0;  // of the facts that it reflects; 0 if it was never computed
  };
  // constant + the sum of coefficient * term, by rising term
  struct Linear {
    std::vector<std::pair<Term, int64_t>> parts;
    Wide constant = 0;
  };

  void grow();
  void record(Term term, const Range& range);
  Range refresh(Term term, int depth);
  Range compute(const TermNode& node, int depth);
  void assumeLess(Term a, Term b, int64_t gap);
  void assumeEqual(Term a, Term b);

  static std::optional<Linear> combine(const Linear& a, int64_t timesA, const Linear& b, int64_t timesB);
  Linear linearize(Term term) const;
  std::optional<Linear> difference(Term a, Term b) const { return combine(linears_[a], 1, linears_[b], -1); }
  Range rangeOf(const Linear& linear);
  void tighten(Linear& notNegative);
  std::vector<Linear> boundsOf(Term atom);
  Wide upperBound(const Linear& linear, int& budget);
  Range tightRangeOf(const Linear& linear);

  const Terms& terms_;
  uint64_t epoch_ = 1;
  bool isSearching_ = false;
  std::vector<Known> known_;
  std::vector<Linear> linears_;
  std::vector<std::vector<Linear>> bounds_;  // each is at least 0, and is listed under its newest term
  std::vector<std::pair<Term, Known>> rangeTrail_;
  std::vector<Term> boundTrail_;
};

}  // namespace tenon
