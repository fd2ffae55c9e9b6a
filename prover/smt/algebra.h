// Terms in a normal form, given an interval for each symbol: sums of atoms, with whatever the intervals decide folded
// away. Integers are mathematical, as they are for the solver.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallVector.h>

#include "contracts/range.h"

namespace tenon::prover {

// constant + the sum of factor * atom, by rising atom. An atom is a symbol, or an operation that is not linear.
struct Sum {
  llvm::SmallVector<std::pair<Term, int64_t>, 4> parts = {};
  Wide constant = 0;

  bool isConstant() const { return parts.empty(); }
  friend bool operator==(const Sum&, const Sum&) = default;
};

// Thrown where a factor or a constant grows past what a term can hold.
struct TooLarge {};

// a + factor * b
Sum addScaled(const Sum& a, const Sum& b, Wide factor);

class Algebra {
 public:
  explicit Algebra(std::vector<Range> domains) : domains(std::move(domains)) {}

  Sum symbol(int64_t number);
  // Operands that `op` does not have are not read.
  Sum apply(TermOp op, const Sum& a, const Sum& b, const Sum& c);
  // The value as a condition: 0, 1, or a comparison or a connective.
  Term truthOf(const Sum& value);
  Term termOf(const Sum& sum);
  // For an operand of an atom.
  const Sum& sumOf(Term term) const { return sums_.at(term); }
  Range rangeOf(const Sum& sum) const;
  Range rangeOf(Term atom) const;

  // A comparison is `LessEqual(constant, sum)` or `Equal(constant, sum)`.
  Terms terms;
  std::vector<Range> domains;  // by the symbols' numbers; they may only shrink

 private:
  // A sum as radix * high + low.
  struct Digits {
    int64_t radix;
    Sum high;
    Sum low;
  };

  Sum atom(Term term, const Range& range);
  Sum condition(Term term);
  Sum opaque(TermOp op, const Sum& a, const Sum& b);
  Sum negate(const Sum& value);
  Sum connect(TermOp op, const Sum& a, const Sum& b);
  Sum select(const Sum& test, const Sum& a, const Sum& b);
  Sum extreme(TermOp op, const Sum& a, const Sum& b);
  Sum bitwise(TermOp op, const Sum& a, const Sum& b);
  Sum divide(TermOp op, const Sum& value, int64_t divisor);
  Sum isNotNegative(const Sum& value);
  Sum isZero(const Sum& value);
  Sum compare(TermOp op, Sum value);
  std::optional<Wide> quotientOf(const Sum& value, int64_t divisor) const;
  static Digits split(const Sum& value, int64_t radix);
  static llvm::SmallVector<int64_t> radicesOf(const Sum& value, int64_t multiple = 0);

  llvm::DenseMap<Term, Sum> sums_;
  llvm::DenseMap<Term, Range> ranges_;
};

}  // namespace tenon::prover
