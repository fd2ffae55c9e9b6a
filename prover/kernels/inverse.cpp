// An index is most often a sum of a block's, a round's and a thread's parts, each with a constant factor.
#include "prover/kernels/inverse.h"

#include <deque>
#include <numeric>
#include <set>

namespace tenon::prover {
namespace {

constexpr int64_t kMaxFactor = int64_t{1} << 31;
constexpr int kMaxSteps = 1024;

class Inverter {
 public:
  Inverter(Logic& logic, const std::vector<Term>& unknowns, const std::vector<Term>& facts, bool mayCarry,
           bool takesFirstArms)
      : logic_(logic),
        terms_(logic.terms),
        unknowns_(unknowns),
        facts_(facts),
        mayCarry_(mayCarry),
        takesFirstArms_(takesFirstArms) {}

  bool hasChosen() const { return hasChosen_; }

  std::map<Term, Term> solve(const std::vector<std::pair<Term, Term>>& equations) {
    pending_.assign(equations.begin(), equations.end());
    while (steps_ < kMaxSteps && (!pending_.empty() || undoXor() || joinDigits())) {
      if (pending_.empty()) continue;
      const auto [left, right] = pending_.front();
      pending_.pop_front();
      solveSum(left, right);
    }
    std::erase_if(values_, [&](const auto& entry) {
      const TermNode& node = terms_[entry.first];
      const auto isOwn = [](const SymbolInfo& info) { return info.kind != SymbolInfo::Kind::Shape; };
      const bool isDigit = (node.op == TermOp::Div || node.op == TermOp::Mod) && !logic_.reads(node.b, isOwn);
      return node.op != TermOp::Symbol && !isDigit;
    });
    return std::move(values_);
  }

 private:
  // The term without unknowns that it equals by now, if there is one.
  std::optional<Term> valueOf(Term term) {
    if (const auto known = values_.find(term); known != values_.end()) return known->second;
    if (llvm::none_of(logic_.symbolsOf(term), [&](Term symbol) { return llvm::is_contained(unknowns_, symbol); }))
      return term;
    const TermNode node = terms_[term];
    if (arityOf(node.op) != 2 || ++steps_ > kMaxSteps) return std::nullopt;
    const std::optional<Term> a = valueOf(node.a);
    const std::optional<Term> b = a ? valueOf(node.b) : a;
    return b ? std::optional(terms_.make(node.op, *a, *b)) : std::nullopt;
  }

  // `term / divisor`, where the term's factors show that nothing is left over.
  std::optional<Term> divideExactly(Term term, int64_t divisor) {
    const TermNode node = terms_[term];
    if (divisor == 1) return term;
    if (node.op == TermOp::Constant && node.value % divisor == 0) return logic_.number(node.value / divisor);
    if (++steps_ > kMaxSteps) return std::nullopt;
    if (node.op == TermOp::Add || node.op == TermOp::Sub) {
      const std::optional<Term> a = divideExactly(node.a, divisor);
      const std::optional<Term> b = a ? divideExactly(node.b, divisor) : a;
      return b ? std::optional(terms_.make(node.op, *a, *b)) : std::nullopt;
    }
    if (node.op != TermOp::Mul) return std::nullopt;
    const auto [constant, other] = terms_.constantOf(node.a) ? std::pair(node.a, node.b) : std::pair(node.b, node.a);
    const int64_t factor = terms_.constantOf(constant).value_or(0);
    if (factor <= 0) return std::nullopt;
    const int64_t common = std::gcd(factor, divisor);
    const std::optional<Term> rest = divideExactly(other, divisor / common);
    return rest ? std::optional(logic_.times(logic_.number(factor / common), *rest)) : std::nullopt;
  }

  bool takesFirstArm(Term condition) {
    if (llvm::is_contained(facts_, condition)) return true;
    if (llvm::is_contained(facts_, logic_.negate(condition))) return false;
    hasChosen_ = true;
    return takesFirstArms_;
  }

  // Takes the known parts of `factor * term` off `rest`, and lists the others.
  void split(Term term, int64_t factor, Term& rest, std::map<Term, int64_t>& parts) {
    const TermNode node = terms_[term];
    const auto small = [&](Term each) {
      const int64_t value = terms_.constantOf(each).value_or(0);
      return value > -kMaxFactor && value < kMaxFactor && std::abs(factor) < kMaxFactor ? value : 0;
    };
    if (!mayCarry_ && factor > 0 && small(term) > 0 && offset_ < kMaxFactor) {
      offset_ += factor * small(term);
    } else if (const std::optional<Term> value = valueOf(term)) {
      rest = logic_.minus(rest, logic_.times(logic_.number(factor), *value));
    } else if (++steps_ > kMaxSteps) {
      return;
    } else if (node.op == TermOp::Add || node.op == TermOp::Sub) {
      split(node.a, factor, rest, parts);
      split(node.b, node.op == TermOp::Add ? factor : -factor, rest, parts);
    } else if (node.op == TermOp::Select) {
      split(takesFirstArm(node.a) ? node.b : node.c, factor, rest, parts);
    } else if (node.op == TermOp::Mul && (small(node.a) != 0 || small(node.b) != 0)) {
      split(small(node.a) != 0 ? node.b : node.a, factor * (small(node.a) != 0 ? small(node.a) : small(node.b)), rest,
            parts);
    } else if (const auto quotient =
                   node.op == TermOp::Div && small(node.b) > 0 ? divideExactly(node.a, small(node.b)) : std::nullopt) {
      split(*quotient, factor, rest, parts);
    } else {
      parts[term] = factor;
    }
  }

  void solveSum(Term left, Term rest) {
    std::map<Term, int64_t> parts;
    offset_ = 0;
    split(left, 1, rest, parts);
    // A product with a factor that is known but no constant, such as a row's length, is the largest digit.
    for (auto part = parts.begin(); part != parts.end();) {
      const TermNode node = terms_[part->first];
      const std::optional<Term> first = node.op == TermOp::Mul ? valueOf(node.a) : std::nullopt;
      const std::optional<Term> known = first || node.op != TermOp::Mul ? first : valueOf(node.b);
      if (!known || part->second <= 0) {
        ++part;
        continue;
      }
      const Term factor = logic_.times(logic_.number(part->second), *known);
      pending_.emplace_back(first ? node.b : node.a, terms_.make(TermOp::Div, rest, factor));
      rest = terms_.make(TermOp::Mod, rest, factor);
      part = parts.erase(part);
    }
    std::vector<std::pair<Term, int64_t>> digits(parts.begin(), parts.end());
    // Of two with one factor, the thread's part is the one that may be always 0.
    const auto rank = [&](const std::pair<Term, int64_t>& digit) {
      const bool isOfThread =
          logic_.reads(digit.first, [](const SymbolInfo& info) { return info.kind == SymbolInfo::Kind::Thread; });
      return std::tuple(std::abs(digit.second), !isOfThread, digit.first);
    };
    llvm::sort(digits, [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
    int64_t sign = 1;
    for (const auto& [number, digit] : llvm::enumerate(digits)) {
      const auto [part, factor] = digit;
      // A digit may run backwards by itself, as blocks in reverse order do.
      const bool isAlone = factor * sign < 0 && number + 1 < digits.size() && digits[number + 1].second * sign > 0;
      if (factor * sign < 0 && !isAlone) {
        rest = logic_.minus(logic_.number(std::exchange(offset_, 0)), rest);
        sign = -sign;
      }
      const Term value = logic_.minus(terms_.make(TermOp::Div, rest, logic_.number(std::abs(factor))),
                                      logic_.number(offset_ / std::abs(factor)));
      assign(part, isAlone ? logic_.minus(logic_.no(), value) : value);
      offset_ %= std::abs(factor);
      rest = terms_.make(TermOp::Mod, rest, logic_.number(std::abs(factor)));
    }
  }

  void assign(Term part, Term value) {
    values_[part] = value;
    const TermNode node = terms_[part];
    if (node.op == TermOp::Div || node.op == TermOp::Mod) {
      divided_.emplace(node.a, node.b);
    } else if (node.op == TermOp::BitXor) {
      xors_.push_back(part);
    } else if (node.op == TermOp::Min || node.op == TermOp::Max) {
      pending_.emplace_back(valueOf(node.a) ? node.b : node.a, value);
    }
  }

  // An exclusive or waits until one of its operands is known.
  bool undoXor() {
    for (const Term part : xors_) {
      const TermNode node = terms_[part];
      const std::optional<Term> b = valueOf(node.b);
      const std::optional<Term> known = b ? b : valueOf(node.a);
      if (!known) continue;
      pending_.emplace_back(b ? node.a : node.b, terms_.make(TermOp::BitXor, values_.at(part), *known));
      std::erase(xors_, part);
      return true;
    }
    return false;
  }

  // A number from its quotient and its remainder; the one that no index gives is 0. The newest comes first, since it
  // may itself be a quotient or a remainder. But an exclusive or that waits may yet give a digit.
  bool joinDigits() {
    if (divided_.empty()) return false;
    const auto isWhole = [&](const std::pair<Term, Term>& each) {
      return values_.contains(terms_.make(TermOp::Div, each.first, each.second)) &&
             values_.contains(terms_.make(TermOp::Mod, each.first, each.second));
    };
    const Term newest = divided_.rbegin()->first;
    const auto ready = llvm::find_if(
        divided_, [&](const auto& each) { return (!xors_.empty() || each.first == newest) && isWhole(each); });
    const auto [whole, divisor] = divided_.extract(ready != divided_.end() ? ready : std::prev(ready)).value();
    if (valueOf(whole)) return true;
    const auto digit = [&](TermOp op) {
      const Term part = terms_.make(op, whole, divisor);
      // `n % 128 % 32` is `n % 32`, and `n / 32 / 4` is `n / 128`.
      const TermNode outer = terms_[whole];
      const auto same =
          outer.op == op
              ? values_.find(terms_.make(op, outer.a, op == TermOp::Mod ? divisor : logic_.times(outer.b, divisor)))
              : values_.end();
      const Term otherwise = same != values_.end() ? same->second : logic_.no();
      return terms_[part].op == op ? values_.try_emplace(part, otherwise).first->second : logic_.no();
    };
    pending_.emplace_back(whole, logic_.plus(logic_.times(valueOf(divisor).value_or(logic_.yes()), digit(TermOp::Div)),
                                             digit(TermOp::Mod)));
    return true;
  }

  Logic& logic_;
  Terms& terms_;
  const std::vector<Term>& unknowns_;
  const std::vector<Term>& facts_;
  std::deque<std::pair<Term, Term>> pending_;
  std::map<Term, Term> values_;
  std::set<std::pair<Term, Term>> divided_;
  std::vector<Term> xors_;
  bool mayCarry_;
  bool takesFirstArms_;
  bool hasChosen_ = false;
  int64_t offset_ = 0;  // of the sum that is being solved
  int steps_ = 0;
};

}  // namespace

std::vector<std::map<Term, Term>> invert(Logic& logic, const std::vector<Term>& unknowns,
                                         const std::vector<std::pair<Term, Term>>& equations,
                                         const std::vector<Term>& facts, bool mayCarry) {
  Inverter first(logic, unknowns, facts, mayCarry, /*takesFirstArms=*/true);
  std::vector guesses{first.solve(equations)};
  if (first.hasChosen())
    guesses.push_back(Inverter(logic, unknowns, facts, mayCarry, /*takesFirstArms=*/false).solve(equations));
  return guesses;
}

}  // namespace tenon::prover
