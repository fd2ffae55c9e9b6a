// Works in rounds. Each rewrites the conditions in normal form, and then looks in them for the next round's gains: a
// narrower interval for a symbol, or something to replace it by.
#include "prover/smt/reduction.h"

#include <numeric>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/IntEqClasses.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

#include "prover/smt/algebra.h"

namespace tenon::prover {
namespace {

using enum TermOp;

constexpr int kMostRounds = 24;
constexpr int kMostCases = 64;
// Wider intervals seldom decide anything, and their bounds would tell apart queries that are otherwise equal.
constexpr Wide kWidestUseful = 1 << 16;

Wide widthOf(const Range& range) { return range.hi - range.lo; }

class Round {
 public:
  explicit Round(std::vector<Range> domains) : algebra_(std::move(domains)) {}

  // Takes over conditions in other terms. What one says of a term holds inside the others.
  void rewrite(std::span<const TermNode> nodes, std::span<const Term> conditions,
               const llvm::DenseMap<Term, Term>& replacements) {
    Known known;
    for (const Term each : conditions) {
      const bool isDenial = nodes[each].op == Not;
      const Term inner = isDenial ? nodes[each].a : each;
      if (nodes[inner].op >= Less && nodes[inner].op != Select && nodes[inner].op != Not)
        known.try_emplace(inner, Fact{inner, {.constant = isDenial ? 0 : 1}});
      const TermNode& node = nodes[each];
      if (node.op == Equal && nodes[node.a].op == Constant && nodes[node.b].op != Constant)
        known.try_emplace(node.b, Fact{each, {.constant = nodes[node.a].value}});
    }
    std::vector<std::optional<Sum>> values(nodes.size());
    for (const Term each : conditions) {
      const bool isDenial = nodes[each].op == Not;
      const Term inner = isDenial ? nodes[each].a : each;
      evaluate(nodes, inner, replacements, known, values);
      add(algebra_.truthOf(*values[inner]), !isDenial);
    }
  }

  bool isImpossible() const { return isImpossible_; }

  // None if there is nothing to gain.
  std::optional<Round> next() {
    bool gains = narrowSymbols();
    if (isImpossible_) return std::nullopt;
    gains |= fixOneSidedSymbols();
    gains |= solveEquations(/*isEager=*/false);
    gains |= splitSymbols();
    gains = gains || solveEquations(/*isEager=*/true) || isFirst_;
    if (!gains || isImpossible_) return std::nullopt;
    Round next(algebra_.domains);
    next.rewrite(terms().nodes(), conditions_.getArrayRef(), replacements_);
    next.isFirst_ = false;
    return next;
  }

  Reduced finish() && {
    if (isImpossible_) {
      const Term no = terms().constant(0);
      return {std::move(terms()), {Part{{no}}}};
    }
    for (const Term symbol : symbolsUnder(conditions_.getArrayRef()))
      keepDomain(symbol, algebra_.termOf({{{symbol, 1}}}));
    const std::vector<bool> needed = terms().neededBy(conditions_.getArrayRef());
    llvm::IntEqClasses classes(needed.size());
    for (Term term = 0; term < std::ssize(needed); ++term) {
      const TermNode& node = terms()[term];
      const std::array operands{node.a, node.b, node.c};
      for (int i = 0; needed[term] && i < arityOf(node.op); ++i) {
        if (terms()[operands[i]].op != Constant) classes.join(term, operands[i]);
      }
    }
    llvm::MapVector<unsigned, std::vector<Term>> parts;
    for (const Term each : conditions_) parts[classes.findLeader(each)].push_back(each);
    std::vector<Part> listed;
    for (auto& [leader, part] : parts) listed.push_back({part, casesOf(part)});
    return {std::move(terms()), std::move(listed)};
  }

 private:
  struct Fact {
    Term source;  // the one term in which it must not be used
    Sum value;
  };
  using Known = llvm::DenseMap<Term, Fact>;

  Terms& terms() { return algebra_.terms; }
  Range& domainOf(Term symbol) { return algebra_.domains[terms()[symbol].value]; }
  bool isFree(Term atom) { return terms()[atom].op == Symbol && !replacements_.contains(atom); }

  void evaluate(std::span<const TermNode> nodes, Term root, const llvm::DenseMap<Term, Term>& replacements,
                const Known& known, std::vector<std::optional<Sum>>& values) {
    const Sum none;
    for (llvm::SmallVector<Term, 64> stack{root}; !stack.empty();) {
      const Term term = stack.back();
      const TermNode& node = nodes[term];
      const auto replacement = node.op == Symbol ? replacements.find(term) : replacements.end();
      const bool isReplaced = replacement != replacements.end();
      const std::array operands{isReplaced ? replacement->second : node.a, node.b, node.c};
      std::array inputs{&none, &none, &none};
      const size_t depth = stack.size();
      for (int i = isReplaced ? 1 : arityOf(node.op); i-- > 0 && !values[term];) {
        if (const auto fact = known.find(operands[i]); fact != known.end() && fact->second.source != term) {
          inputs[i] = &fact->second.value;
        } else if (values[operands[i]]) {
          inputs[i] = &*values[operands[i]];
        } else {
          stack.push_back(operands[i]);
        }
      }
      if (stack.size() > depth) continue;
      stack.pop_back();
      if (values[term]) continue;
      if (node.op == Constant) {
        values[term] = Sum{.constant = node.value};
      } else if (node.op == Symbol) {
        values[term] = isReplaced ? *inputs[0] : algebra_.symbol(node.value);
      } else {
        values[term] = algebra_.apply(node.op, *inputs[0], *inputs[1], *inputs[2]);
      }
    }
  }

  void add(Term condition, bool truth = true) {
    llvm::SmallDenseSet<std::pair<Term, int>, 8> seen;
    for (llvm::SmallVector<std::pair<Term, bool>> pending{{condition, truth}}; !pending.empty();) {
      const auto [term, holds] = pending.pop_back_val();
      const TermNode node = terms()[term];
      if (!seen.insert({term, holds ? 1 : 0}).second) continue;
      if (node.op == Constant) {
        isImpossible_ = isImpossible_ || (node.value != 0) != holds;
      } else if (node.op == Not) {
        pending.emplace_back(node.a, !holds);
      } else if (node.op == (holds ? And : Or)) {
        pending.append({{node.b, holds}, {node.a, holds}});
      } else {
        const Term denial = terms().make(Not, term);
        isImpossible_ = isImpossible_ || conditions_.contains(holds ? denial : term);
        conditions_.insert(holds ? term : denial);
      }
    }
  }

  // The sum that the condition says is at least 0, or with `Equal`, is 0.
  std::optional<Sum> sumOf(Term condition, TermOp op) {
    const bool isDenial = op == LessEqual && terms()[condition].op == Not;
    const TermNode node = terms()[isDenial ? terms()[condition].a : condition];
    if (node.op != op) return std::nullopt;
    const Sum sum = addScaled(algebra_.sumOf(node.b), algebra_.sumOf(node.a), -1);
    return isDenial ? addScaled({.constant = -1}, sum, -1) : sum;
  }

  std::vector<Term> symbolsUnder(llvm::ArrayRef<Term> roots) {
    const std::vector<bool> needed = terms().neededBy(roots);
    std::vector<Term> symbols;
    for (Term term = 0; term < std::ssize(needed); ++term) {
      if (needed[term] && terms()[term].op == Symbol) symbols.push_back(term);
    }
    return symbols;
  }

  // One for each value of the narrowest factor or divisor that is no constant.
  std::vector<Term> casesOf(std::span<const Term> conditions) {
    const std::vector<bool> needed = terms().neededBy(conditions);
    std::optional<Term> best;
    const auto width = [&](Term atom) { return widthOf(algebra_.rangeOf(atom)); };
    const auto consider = [&](Term operand) {
      const Sum& sum = algebra_.sumOf(operand);
      if (sum.parts.size() == 1 && width(sum.parts[0].first) < (best ? width(*best) : kMostCases))
        best = sum.parts[0].first;
    };
    for (Term term = 0; term < std::ssize(needed); ++term) {
      const TermNode& node = terms()[term];
      if (!needed[term] || node.op < Mul || node.op > Mod) continue;
      if (terms()[node.b].op == Constant || (node.op == Mul && terms()[node.a].op == Constant)) continue;
      consider(node.b);
      if (node.op == Mul) consider(node.a);
    }
    std::vector<Term> cases;
    for (Wide i = 0; best && i <= width(*best); ++i)
      cases.push_back(terms().make(Equal, algebra_.termOf({.constant = algebra_.rangeOf(*best).lo + i}), *best));
    return cases;
  }

  // States the symbol's interval of `value`.
  void keepDomain(Term symbol, Term value) {
    const Range domain = domainOf(symbol);
    if (domain.lo > -kInfinity) add(terms().make(LessEqual, algebra_.termOf({.constant = domain.lo}), value));
    if (domain.hi < kInfinity) add(terms().make(LessEqual, value, algebra_.termOf({.constant = domain.hi})));
  }

  void replace(Term symbol, const Sum& value) {
    const Term term = replacements_[symbol] = algebra_.termOf(value);
    keepDomain(symbol, term);
  }

  bool narrowSymbols() {
    bool gains = false;
    for (const Term condition : conditions_) {
      const std::optional<Sum> sum = sumOf(condition, LessEqual);
      for (size_t i = 0; sum && i < sum->parts.size(); ++i) {
        const auto [symbol, factor] = sum->parts[i];
        if (!isFree(symbol)) continue;
        const Wide most = algebra_.rangeOf(addScaled(*sum, {{{symbol, 1}}}, -factor)).hi;
        const Wide bound = floorDiv(most, std::abs(factor));
        const Wide limit = factor > 0 ? -bound : bound;
        if (most == kInfinity || limit < INT64_MIN || limit > INT64_MAX) continue;
        Range& domain = domainOf(symbol);
        const Wide lo = factor > 0 ? std::max(domain.lo, limit) : domain.lo;
        const Wide hi = factor < 0 ? std::min(domain.hi, limit) : domain.hi;
        isImpossible_ = isImpossible_ || lo > hi;
        const bool isUseful = sum->parts.size() == 1 || (hi - lo < kWidestUseful && 2 * (hi - lo) <= widthOf(domain));
        if (lo > hi || hi - lo == widthOf(domain) || !isUseful) continue;
        domain = Range::between(lo, hi);
        gains = true;
      }
    }
    return gains;
  }

  // A symbol that only inequalities have, and all on one side, may as well be as far on that side as it can.
  bool fixOneSidedSymbols() {
    constexpr int kRises = 1;
    constexpr int kFalls = 2;
    std::vector<Term> others;
    llvm::MapVector<Term, int> sides;
    for (const Term condition : conditions_) {
      const std::optional<Sum> sum = sumOf(condition, LessEqual);
      if (!sum) others.push_back(condition);
      for (size_t i = 0; sum && i < sum->parts.size(); ++i) {
        const auto [atom, factor] = sum->parts[i];
        terms()[atom].op == Symbol ? void(sides[atom] |= factor > 0 ? kRises : kFalls) : others.push_back(atom);
      }
    }
    for (const Term symbol : symbolsUnder(others)) sides[symbol] = kRises | kFalls;
    bool gains = false;
    for (const auto& [symbol, side] : sides) {
      Range& domain = domainOf(symbol);
      const Wide best = side == kRises ? domain.hi : domain.lo;
      if (side == (kRises | kFalls) || best == kInfinity || best == -kInfinity) continue;
      domain = Range::between(best, best);
      gains = true;
    }
    return gains;
  }

  // Replacing a symbol loses its interval, so unless `isEager` only one goes that has little to lose.
  bool solveEquations(bool isEager) {
    bool gains = false;
    // A replacement adds conditions.
    for (const Term condition : llvm::to_vector(conditions_)) {
      const std::optional<Sum> sum = sumOf(condition, Equal);
      if (!sum) continue;
      const auto width = [&](const auto& part) { return std::pair(widthOf(algebra_.rangeOf(part.first)), part.first); };
      const auto [symbol, factor] = *std::ranges::max_element(sum->parts, {}, width);
      const bool isCheap = sum->parts.size() <= 2 || widthOf(algebra_.rangeOf(symbol)) >= kInfinity / 2;
      if (!isFree(symbol) || std::abs(factor) != 1 || (!isEager && !isCheap)) continue;
      const Sum value = addScaled({{{symbol, 1}}}, *sum, -factor);
      const auto closesCircle = [&](Term each) { return each == symbol || replacements_.contains(each); };
      if (llvm::any_of(symbolsUnder(algebra_.termOf(value)), closesCircle)) continue;
      replace(symbol, value);
      gains = true;
    }
    return gains;
  }

  // A symbol that is divided becomes two digits, and the division mostly goes.
  bool splitSymbols() {
    bool gains = false;
    const std::vector<bool> needed = terms().neededBy(conditions_.getArrayRef());
    for (Term term = 0; term < std::ssize(needed); ++term) {
      const TermNode node = terms()[term];
      const int64_t divisor = node.op == Div || node.op == Mod ? terms().constantOf(node.b).value_or(0) : 0;
      if (!needed[term] || divisor < 2 || divisor > INT32_MAX) continue;
      for (const auto& [symbol, factor] : Sum(algebra_.sumOf(node.a)).parts) {
        const int64_t radix = divisor / std::gcd(divisor, factor);
        if (!isFree(symbol) || (divisor % factor != 0 && node.op == Div) || widthOf(domainOf(symbol)) < radix) continue;
        const Range high = transfer(Div, domainOf(symbol), Range::exactly(radix));
        algebra_.domains.insert(algebra_.domains.end(), {Range::between(0, radix - 1), high});
        const auto count = std::ssize(algebra_.domains);
        const Sum low = algebra_.symbol(count - 2);
        replace(symbol, addScaled(low, algebra_.symbol(count - 1), radix));
        gains = true;
      }
    }
    return gains;
  }

  Algebra algebra_;
  llvm::SetVector<Term> conditions_;  // none is a conjunction
  llvm::DenseMap<Term, Term> replacements_;
  bool isImpossible_ = false;
  bool isFirst_ = true;
};

}  // namespace

std::optional<Reduced> reduce(std::span<const TermNode> nodes, std::span<const Term> conditions) {
  Formula numbered(nodes.begin(), nodes.end());
  int64_t symbols = 0;
  for (TermNode& node : numbered) {
    if (node.op == Symbol) node.value = symbols++;
  }
  try {
    Round round{std::vector<Range>(symbols)};
    round.rewrite(numbered, conditions, llvm::DenseMap<Term, Term>());
    for (int i = 0; i < kMostRounds && !round.isImpossible(); ++i) {
      std::optional<Round> next = round.next();
      if (!next) break;
      round = std::move(*next);
    }
    return std::move(round).finish();
  } catch (const TooLarge&) {
    return std::nullopt;
  }
}

}  // namespace tenon::prover
