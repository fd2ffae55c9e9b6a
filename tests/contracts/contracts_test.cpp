// Predicates as values, and the abstract domain against concrete numbers.
#include <catch2/catch.hpp>

#include "contracts/contract.h"
#include "contracts/facts.h"
#include "tests/random.h"

namespace tenon {
namespace {

const Location kOrigin{"rules.tn", 3, 1};

std::string reprint(const std::string& text) { return print(parseExprs(text, kOrigin).at(0)); }

std::optional<int64_t> evaluate(const std::string& text, int64_t k) {
  return evaluateAll(parsePredicate(text).formula, std::array{std::optional(k)}).back();
}

TEST_CASE("expressions print as they are written, with the fewest parentheses") {
  for (const char* text :
       {"a - (b - c)", "a - b - c", "(a + b) * c % 4", "a << 1 < b >> 2", "-(-a)", "!(a && b) || c", "a & b == c",
        "a ? b : c ? d : e", "(a ? b : c) ? d : e", "cast<vec<f32, 4>>(w[n, k])", "sizeof(vec<f16, 4>)",
        "W.expand<M>(bits, 0)[1]", "block.x >= 0x10", "f(a < b, c > d)", "[1u, 2.5e-3]", "-9223372036854775808"})
    CHECK(reprint(text) == text);
  CHECK(reprint("((a*b))+(c)") == "a * b + c");
}

TEST_CASE("predicates have their stated meaning") {
  const std::vector<std::tuple<std::string, std::vector<int64_t>, std::vector<int64_t>>> table{
      {"range(K, 4, 8)", {4, 8}, {3, 9}},
      {"multiple_of(K, 6)", {0, -6, 12}, {3, -4}},
      {"pow2(K)", {1, 2, int64_t{1} << 62}, {0, 3, -2, INT64_MIN}},
      {"K / 3 == -1 && K % 3 == 2", {-1}, {-3, 2}},
      {"ceil_div(K, 64) == 1", {1, 64}, {0, 65}},
      {"K == 0 || 12 % K == 0", {0, 4}, {5}},
      {"fits(K * K)", {3037000499}, {3037000500}},
      {"(K > 0 ? K : abs(K) + 1) == max(2, min(3, 1))", {2, -1}, {1, -2}}};
  for (const auto& [text, good, bad] : table) {
    CAPTURE(text);
    for (const int64_t k : good) CHECK(evaluate(text, k) == 1);
    for (const int64_t k : bad) CHECK(evaluate(text, k) == 0);
  }
}

TEST_CASE("a predicate whose arithmetic has no value is neither true nor false") {
  CHECK_FALSE(evaluate("1 / K >= 0", 0));
  CHECK_FALSE(evaluate("!(K + 1 > 0)", INT64_MAX));
  CHECK_FALSE(evaluate("(K & 1) == 1", -1));
  CHECK_FALSE(evaluate("1 << K > 0", 63));
  CHECK_FALSE(evaluate("exact_div(K, 4) == 1", 5));
}

TEST_CASE("an explanation has each failed predicate, with its values and its own line") {
  const NamedContract row{"row", {}, {"n"}, parseExprs("range(n, 256, 512),\nn % 4 == 0", {"row.tn", 7, 1})};
  const PredicateScope scope{[&](const Expr& name) { return name.text == "row" ? &row : nullptr; }};
  Contract contract;
  for (const Predicate& each : resolveContract(parseExprs("row(K), T <= 8, K > T, N > 0", kOrigin), scope))
    contract.add(each, "reader");
  const Values known{{"K", 90}, {"T", 9}};
  const std::vector<Failure> failures = contract.explain(
      [&](const std::string& name) { return known.contains(name) ? std::optional(known.at(name)) : std::nullopt; });
  CHECK(join(failures, "; ", [](const Failure& each) {
          const Stated& stated = each.predicate;
          return concat(stated.location.file, ":", stated.location.line, " ", stated.text, " ", each.describeValues());
        }) == "row.tn:7 range(K, 256, 512) K = 90; row.tn:8 K % 4 == 0 K = 90; rules.tn:3 T <= 8 T = 9");
}

TEST_CASE("an explanation passes over `fits` of an unknown value, and not of one that overflows") {
  for (const char* text : {"fits(K + 1)", "fits(2 * K) && K > 0", "fits(K + 1) ? K > 0 : false", "!(!fits(K * K))"}) {
    Contract contract;
    contract.add(parsePredicate(text), "reader");
    const auto failures = [&](std::optional<int64_t> k) {
      return contract.explain([&](const std::string&) { return k; }).size();
    };
    INFO(text);
    CHECK(failures(std::nullopt) == 0);
    CHECK(failures(7) == 0);
    CHECK(failures(INT64_MAX) == 1);
  }
}

constexpr std::array kArithmetic{TermOp::Add,    TermOp::Sub,       TermOp::Mul,       TermOp::Div,    TermOp::CeilDiv,
                                 TermOp::Mod,    TermOp::Min,       TermOp::Max,       TermOp::BitAnd, TermOp::BitOr,
                                 TermOp::BitXor, TermOp::ShiftLeft, TermOp::ShiftRight};
constexpr std::array kComparisons{TermOp::Less, TermOp::LessEqual, TermOp::Equal};

// A range that has `member`, often at one of its ends.
Range rangeAround(int64_t member, Random& random) {
  if (random.oneIn(5)) return Range::exactly(member);
  const auto reach = [&] {
    const Wide some = random.integer();
    return random.pick<Wide>({0, some < 0 ? -some : some, some < 0 ? -some : some, 2 * kInfinity});
  };
  const Wide lo = member - reach();
  const Range interval = Range::between(lo, member + reach());
  const auto modulus = random.pick<int64_t>({1, 1, 2, 3, 4, 6, 32, 48, int64_t{1} << 31, 3037000507, int64_t{1} << 62});
  return meet(interval, Range::congruent(modulus, member)).value();
}

std::string show(const Range& range) {
  return concat("[", static_cast<long double>(range.lo), ", ", static_cast<long double>(range.hi),
                "] = ", range.residue, " mod ", range.modulus);
}

TEST_CASE("transfer, join and meet keep every concrete value") {
  Random random(1);
  for (int round = 0; round < 300'000; ++round) {
    const int64_t x = random.integer();
    const int64_t y = random.oneIn(8) ? x : random.integer();
    const Range a = rangeAround(x, random);
    const Range b = rangeAround(y, random);
    const TermOp op = random.oneIn(5) ? random.pick(kComparisons) : random.pick(kArithmetic);
    const Range result = transfer(op, a, b);
    const std::optional<Range> both = meet(a, b);
    int64_t value = 0;
    bool isKept = !apply(op, x, y, 0, value) || result.contains(value);
    // These three keep their meaning past 64 bits, which is how an overflow is seen.
    if (op == TermOp::Add) isKept = result.contains(Wide{x} + y);
    if (op == TermOp::Sub) isKept = result.contains(Wide{x} - y);
    if (op == TermOp::Mul) isKept = result.contains(Wide{x} * y);
    const bool isJoined = a.contains(x) && join(a, b).contains(x) && join(a, b).contains(y);
    const bool isMet = !b.contains(x) || (both && both->contains(x));
    const bool isDivided = a.divisor() == 0 ? x == 0 : x % a.divisor() == 0;
    if (isKept && isJoined && isMet && isDivided) continue;
    CAPTURE(round, op, x, y, show(a), show(b), show(result));
    REQUIRE(std::array{isKept, isJoined, isMet, isDivided} == std::array{true, true, true, true});
  }
}

TEST_CASE("the domain is exact where the compiler relies on it") {
  const Range packets = transfer(TermOp::Mul, Range::between(0, 31), Range::exactly(4));
  CHECK(packets == Range{0, 124, 4, 0});
  CHECK(transfer(TermOp::Mod, packets, Range::exactly(2)).constant() == 0);
  CHECK(meet(packets, Range::between(5, 11)) == Range::exactly(8));
  CHECK_FALSE(meet(packets, Range::congruent(2, 1)));
  CHECK(join(Range::exactly(3), Range::exactly(11)) == Range{3, 11, 8, 3});
  CHECK(Range::ofBits(32).fits(32));
  CHECK_FALSE(transfer(TermOp::Add, Range::ofBits(32), Range::exactly(1)).fits(32));
  CHECK_FALSE(transfer(TermOp::Sub, Range::exactly(0), Range::ofBits(64)).fits(64));
}

// Random terms over four symbols, each of which has a value at one point.
class Sample {
 public:
  explicit Sample(Random& random) : random_(random) {
    for (int i = 0; i < 4; ++i) {
      point.emplace_back(random.integer());
      integers.push_back(terms.symbol(i));
    }
    for (int i = 0; i < 30; ++i) random.oneIn(2) && i > 0 ? addInteger() : addCondition();
  }

  int64_t valueOf(Term term) const { return evaluateAll(terms.nodes(), point)[term].value(); }

  Terms terms;
  std::vector<std::optional<int64_t>> point;
  std::vector<Term> integers;
  std::vector<Term> conditions{terms.constant(1)};

 private:
  Term operand() { return random_.oneIn(3) ? terms.constant(random_.integer()) : random_.pick(integers); }

  void add(std::vector<Term>& list, Term term) {
    if (evaluateAll(terms.nodes(), point)[term]) list.push_back(term);
  }

  void addInteger() {
    const Term a = random_.pick(integers);
    const Term b = operand();
    const TermOp op =
        random_.pick({TermOp::Add, TermOp::Mul, TermOp::Select, random_.pick(kArithmetic), random_.pick(kArithmetic)});
    add(integers, op == TermOp::Select ? terms.make(op, random_.pick(conditions), a, b) : terms.make(op, a, b));
  }

  void addCondition() {
    if (random_.oneIn(4)) {
      const Term a = random_.pick(conditions);
      const Term b = random_.pick(conditions);
      add(conditions, terms.make(random_.pick({TermOp::And, TermOp::Or, TermOp::Not}), a, b));
      return;
    }
    // Bounds that are nearly tight show an error of one.
    const Term a = random_.pick(integers);
    const Term b = random_.oneIn(3) ? terms.constant(valueOf(a) ^ random_.between(0, 1)) : operand();
    const TermOp op = random_.pick(kComparisons);
    add(conditions, random_.oneIn(2) ? terms.make(op, a, b) : terms.make(op, b, a));
  }

  Random& random_;
};

TEST_CASE("facts that hold at a point never rule that point out") {
  int decided = 0;
  for (int seed = 0; seed < 10'000; ++seed) {
    Random random(seed);
    const Sample sample(random);
    const std::vector<std::optional<int64_t>> values = evaluateAll(sample.terms.nodes(), sample.point);
    Facts facts(sample.terms);
    for (int i = 0; i < 4; ++i) facts.narrow(sample.integers[i], rangeAround(*sample.point[i], random));
    for (int i = 0; i < 6; ++i) {
      // What is false at the point must leave no trace once it is taken back.
      const auto mark = facts.mark();
      const Term lie = random.pick(sample.conditions);
      facts.assume(lie, values[lie] == 0);
      facts.tightRange(random.pick(sample.integers));
      facts.rewind(mark);
      const Term condition = random.pick(sample.conditions);
      facts.assume(condition, values[condition] == 1);
    }
    const auto fail = [&](Term term) {
      const std::array<std::string, 4> names{"a", "b", "c", "d"};
      FAIL("seed " << seed << ": " << print(sample.terms.extract(term), names) << " is " << *values[term] << ", not in "
                   << show(facts.range(term)));
    };
    for (const Term term : sample.integers) {
      if (!facts.tightRange(term).contains(*values[term])) fail(term);
    }
    for (const Term term : sample.conditions) {
      if (facts.decide(term) == (values[term] == 0)) fail(term);
      decided += facts.decide(term) ? 1 : 0;
    }
  }
  CHECK(decided > 80'000);
}

TEST_CASE("a printed formula parses to the same values") {
  const std::array<std::string, 4> names{"a", "b", "c", "d"};
  for (const char* text :
       {"false", "(a > 0 ? true : false) && b > 1", "(a > 1) == true", "!(a > 0 ? false : b == 0)"}) {
    const Formula formula = parsePredicate(text, names).formula;
    CHECK(parsePredicate(print(formula, names), names).formula == formula);
  }
  for (int seed = 0; seed < 500; ++seed) {
    Random random(seed);
    const Sample sample(random);
    const Term term = sample.conditions.back();
    const std::string text = print(sample.terms.extract(term), names);
    CAPTURE(text);
    REQUIRE(evaluateAll(parsePredicate(text, names).formula, sample.point).back() == sample.valueOf(term));
  }
}

TEST_CASE("inequalities decide a tile's mask, and only under multiple_of") {
  const std::array<std::string, 3> names{"N", "tile", "thread"};
  Terms terms;
  // As in a kernel, the grid is an older term than the indices that it bounds.
  terms.make(TermOp::CeilDiv, terms.symbol(0), terms.constant(64));
  const std::array symbols{terms.symbol(0), terms.symbol(1), terms.symbol(2)};
  const auto term = [&](const char* text) { return terms.import(parsePredicate(text, names).formula, symbols); };
  Facts facts(terms);
  facts.assume(term("range(N, 0, 2147483647)"));
  const auto decideMask = [&] {
    const auto mark = facts.mark();
    facts.assume(term("0 <= tile && tile < ceil_div(N, 64) && range(thread, 0, 63)"));
    const std::optional<bool> result = facts.decide(term("64 * tile + thread < N"));
    facts.rewind(mark);
    return result;
  };
  CHECK_FALSE(decideMask().has_value());
  facts.assume(term("multiple_of(N, 64)"));
  CHECK(decideMask() == true);
}

}  // namespace
}  // namespace tenon
