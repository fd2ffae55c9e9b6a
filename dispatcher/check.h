// A contract, made ready to run on a frame in nanoseconds.
#pragma once

#include <vector>

#include "dispatcher/frame.h"
#include "dispatcher/op.h"

namespace tenon {

class Check {
 public:
  // `constants` binds variables such as `arch`, and the op gives the rest their slots. `results` are terms to compute
  // beside the clauses.
  Check(const Contract& contract, const Op& op, const Values& constants, std::span<const Term> results = {});

  // Allocates nothing, unless the contract outgrows the frame.
  // Most routes that are passed over fail a bound on the request itself, and so cost no call.
  [[gnu::always_inline]] bool holds(Frame& frame, std::span<int64_t> results = {}) const {
    if (needsExactAlignment_) frame.completeAlignments();
    for (const Bound& bound : direct_) {
      if (!bound.admits(frame.words()[bound.word])) return false;
    }
    return (computed_.empty() && results.empty()) || holdsComputed(frame, results);
  }
  // The last of the results, where the frame's last use was a `holds` of this check that passed.
  void readLastResults(Frame& frame, std::span<int64_t> results) const;
  std::vector<Failure> explain(Frame& frame) const;
  // For a request that is only partly known.
  std::vector<Failure> explain(const Values& known) const;

 private:
  // The next word is op(words[a], words[b], words[c]).
  struct Instruction {
    TermOp op;
    uint16_t a;
    uint16_t b;
    uint16_t c;
  };
  // words[word] lies in [lo, hi], and has none of the bits of `mask`.
  struct Bound {
    int word = 0;
    int64_t lo = INT64_MIN;
    int64_t hi = INT64_MAX;
    int64_t mask = 0;

    bool admits(int64_t value) const { return (value & mask) == 0 && value >= lo && value <= hi; }
  };

  static bool isAlignment(const TermNode& node);
  void compile();
  // Gives the word of each term that the roots need.
  std::vector<int> generate(const Terms& terms, std::span<const Term> roots);
  Lookup lookupIn(Frame& frame) const;
  bool holdsComputed(Frame& frame, std::span<int64_t> results) const;
  bool holdsDespiteUndefined(int64_t* words, std::span<int64_t> results) const;
  bool holdsSlowly(Frame& frame, std::span<int64_t> results) const;

  Contract contract_;  // with the constants folded in, so that `holds` and `explain` read the same terms
  std::vector<Term> results_;
  std::map<std::string, int> slots_;

  int firstWord_ = 0;
  std::vector<int64_t> literals_;  // they precede the instructions' results in the frame
  std::vector<Instruction> code_;
  std::vector<Bound> direct_;    // on the request's own numbers; the strictest divisor, which fails most often, first
  std::vector<Bound> computed_;  // by rising word, so each is tested as soon as its word is known
  std::vector<int> resultWords_;
  bool isTooLarge_ = false;
  bool needsExactAlignment_ = false;
};

}  // namespace tenon
