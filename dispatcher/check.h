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
  bool holds(Frame& frame, std::span<int64_t> results = {}) const;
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

    bool admits(int64_t value) const { return value >= lo && value <= hi && (value & mask) == 0; }
  };

  static bool isAlignment(const TermNode& node);
  void compile();
  // Gives the word of each term that the roots need.
  std::vector<int> generate(const Terms& terms, std::span<const Term> roots);
  Lookup lookupIn(Frame& frame) const;
  bool holdsDespiteUndefined(int64_t* words, std::span<int64_t> results) const;
  bool holdsSlowly(Frame& frame, std::span<int64_t> results) const;

  Contract contract_;  // with the constants folded in, so that `holds` and `explain` read the same terms
  std::vector<Term> results_;
  std::map<std::string, int> slots_;

  int firstWord_ = 0;
  std::vector<int64_t> literals_;  // they precede the instructions' results in the frame
  std::vector<Instruction> code_;
  std::vector<Bound> direct_;    // on the request's own numbers
  std::vector<Bound> computed_;  // by rising word, so each is tested as soon as its word is known
  std::vector<int> resultWords_;
  bool isTooLarge_ = false;
  bool needsExactAlignment_ = false;
};

}  // namespace tenon
