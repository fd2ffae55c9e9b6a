// The solver, with the reduction in front of it, against trying every value of the symbols.
#include "prover/smt/solver.h"

#include <catch2/catch.hpp>

#include "prover/smt/reduction.h"
#include "tests/random.h"

namespace tenon {
namespace {

using enum TermOp;

// Conditions on a few symbols of small intervals. Each operation is defined for all their values.
class Puzzle {
 public:
  explicit Puzzle(uint64_t seed) : random_(seed) {
    for (int64_t number = 0; number < kSymbols; ++number) {
      const int64_t least = random_.oneIn(3) ? random_.between(-9, 9) : 0;
      const int64_t most = least + (number == 0 ? random_.between(0, 35) : random_.between(0, 7));
      intervals_.emplace_back(least, most);
      conditions.push_back(terms.make(LessEqual, terms.constant(least), terms.symbol(number)));
      conditions.push_back(terms.make(Less, terms.symbol(number), terms.constant(most + 1)));
      numbers_.push_back(terms.symbol(number));
    }
    for (int64_t i = random_.between(2, 9); i > 0; --i) numbers_.push_back(makeNumber());
    for (int64_t i = random_.between(1, 3); i > 0; --i) conditions.push_back(makeCondition(2));
  }

  bool hasSolution() const {
    std::vector<std::optional<int64_t>> point;
    point.reserve(intervals_.size());
    for (const auto& [least, most] : intervals_) point.emplace_back(least);
    for (size_t carried = 0; carried < point.size();) {
      const auto values = evaluateAll(terms.nodes(), point);
      if (std::ranges::all_of(conditions, [&](Term each) { return values[each].value() == 1; })) return true;
      for (carried = 0; carried < point.size() && ++*point[carried] > intervals_[carried].second; ++carried)
        point[carried] = intervals_[carried].first;
    }
    return false;
  }

  Term makeClaim() { return makeCondition(1); }

  Terms terms;
  std::vector<Term> conditions;

 private:
  static constexpr int kSymbols = 3;

  Term any() { return random_.oneIn(2) ? numbers_.back() : random_.pick(numbers_); }
  Term radix() { return terms.constant(random_.pick({2, 2, 3, 4, 4, 6, 8, 16})); }
  Term digit() { return terms.make(Mod, any(), radix()); }

  Term makeNumber() {
    const Term a = any();
    switch (random_.between(0, 10)) {
      case 0:
      case 1: {
        const Term high = terms.make(Mul, radix(), a);
        return terms.make(random_.pick({Add, Add, Sub}), high, any());
      }
      case 2:
        return terms.make(Add, a, terms.constant(random_.between(-9, 9)));
      case 3:
      case 4: {
        const Term divisor = random_.oneIn(5) ? terms.make(Add, digit(), terms.constant(1)) : radix();
        return terms.make(random_.pick({Div, Mod, CeilDiv}), a, divisor);
      }
      case 5:
        return terms.make(random_.pick({Min, Max}), a, any());
      case 6: {
        const Term first = digit();
        const Term second = digit();
        return terms.make(random_.pick({BitXor, BitAnd, BitOr, Mul}), first, second);
      }
      case 7: {
        const Term test = makeCondition(0);
        return terms.make(Select, test, a, any());
      }
      case 8:
        return terms.make(Mul, a, terms.constant(random_.between(-6, 6)));
      case 9: {
        const Term value = digit();
        return terms.make(random_.pick({ShiftLeft, ShiftRight}), value, terms.make(Mod, a, terms.constant(3)));
      }
      default:
        return terms.make(Sub, a, any());
    }
  }

  Term makeCondition(int depth) {
    if (!truths_.empty() && random_.oneIn(6)) return random_.pick(truths_);
    const bool connects = depth > 0 && random_.oneIn(2);
    const Term a = connects ? makeCondition(depth - 1) : any();
    const Term other = random_.oneIn(2) ? random_.pick(numbers_) : terms.constant(random_.between(-3, 20));
    const Term b = connects ? makeCondition(depth - 1) : other;
    const Term result =
        terms.make(connects ? random_.pick({And, Or, Equal}) : random_.pick({Less, LessEqual, Equal}), a, b);
    return truths_.emplace_back(random_.oneIn(3) ? terms.make(Not, result) : result);
  }

  Random random_;
  std::vector<std::pair<int64_t, int64_t>> intervals_;
  std::vector<Term> numbers_;
  std::vector<Term> truths_;
};

TEST_CASE("the solver's answer is that of trying every value") {
  constexpr int kPuzzles = 4000;
  int solvable = 0;
  for (int seed = 0; seed < kPuzzles; ++seed) {
    CAPTURE(seed);
    const Puzzle puzzle(seed);
    const bool hasSolution = puzzle.hasSolution();
    solvable += hasSolution ? 1 : 0;
    REQUIRE(check(puzzle.terms, puzzle.conditions) == (hasSolution ? Answer::Possible : Answer::Impossible));
  }
  CHECK(solvable > kPuzzles / 4);
  CHECK(solvable < kPuzzles * 3 / 4);
}

TEST_CASE("the claims that are implied are those that no value breaks") {
  constexpr int kPuzzles = 150;
  constexpr int kClaims = 6;
  int64_t implied = 0;
  for (int seed = 0; seed < kPuzzles; ++seed) {
    CAPTURE(seed);
    Puzzle puzzle(seed);
    std::vector<Term> claims;
    std::vector<bool> expected;
    for (int i = 0; i < kClaims; ++i) {
      puzzle.conditions.push_back(puzzle.terms.make(Not, claims.emplace_back(puzzle.makeClaim())));
      expected.push_back(!puzzle.hasSolution());
      puzzle.conditions.pop_back();
    }
    implied += std::ranges::count(expected, true);
    REQUIRE(selectImplied(puzzle.terms, puzzle.conditions, claims) == expected);
  }
  CHECK(implied > kPuzzles * kClaims / 4);
  CHECK(implied < kPuzzles * kClaims * 7 / 8);
}

TEST_CASE("answers are exact at the edges of 64 bits") {
  Terms terms;
  const Term x = terms.symbol(0);
  const auto ask = [&](std::initializer_list<Term> conditions) { return check(terms, conditions); };
  const auto overflows = [&](Term term) { return terms.make(Not, terms.make(Fits, term)); };
  const Term fits = terms.make(Fits, x);
  const Term next = terms.make(Add, x, terms.constant(1));
  const Term isSmall = terms.make(LessEqual, terms.constant(0), x);
  CHECK(ask({fits, overflows(next)}) == Answer::Possible);
  CHECK(ask({fits, overflows(next), terms.make(Less, x, terms.constant(INT64_MAX))}) == Answer::Impossible);
  CHECK(ask({fits, terms.make(Less, x, terms.constant(INT64_MIN))}) == Answer::Impossible);
  const Term huge = terms.make(Mul, terms.make(Mul, x, terms.constant(int64_t{1} << 31)), terms.constant(1 << 30));
  CHECK(ask({isSmall, overflows(huge), terms.make(Less, x, terms.constant(5))}) == Answer::Possible);
  CHECK(ask({isSmall, overflows(huge), terms.make(Less, x, terms.constant(4))}) == Answer::Impossible);
}

TEST_CASE("two threads that write by their digits are told apart without the solver") {
  Terms terms;
  const auto make = [&](TermOp op, Term a, int64_t b) { return terms.make(op, a, terms.constant(b)); };
  const auto transposed = [&](Term thread) {
    return terms.make(Add, make(Mul, make(Mod, thread, 32), 8), make(Div, thread, 32));
  };
  const std::array threads{terms.symbol(0), terms.symbol(1)};
  std::vector conditions{terms.make(Equal, transposed(threads[0]), transposed(threads[1])),
                         terms.make(Not, terms.make(Equal, threads[0], threads[1]))};
  for (const Term thread : threads)
    conditions.insert(conditions.end(), {terms.make(Not, make(Less, thread, 0)), make(Less, thread, 256)});
  const prover::Reduced reduced = prover::reduce(terms.nodes(), conditions).value();
  REQUIRE(reduced.parts.size() == 1);
  CHECK(reduced.terms.constantOf(reduced.parts.front().conditions.front()) == 0);
}

}  // namespace
}  // namespace tenon
