// Gives each product a symbol. A remainder is then its dividend less the product of divisor and quotient.
#include "prover/kernels/linear.h"

#include <map>

#include "prover/smt/term_walk.h"

namespace tenon::prover {
namespace {

// There is a law for each pair.
constexpr size_t kMostApplications = 48;

class Linearizer {
 public:
  explicit Linearizer(Logic& logic) : logic_(logic) {}

  Term operator()(Term root) {
    walkTerms(
        logic_.terms, root, [&](Term each) { return results_.contains(each); },
        [&](Term each, const TermNode& node) { results_[each] = arityOf(node.op) == 0 ? each : rebuild(node); });
    return results_.at(root);
  }

  std::vector<Term> laws;

 private:
  using Applications = std::map<std::pair<Term, Term>, Term>;

  Term apply(Applications& known, Term a, Term b, bool commutes) {
    if (const auto found = known.find({a, b}); found != known.end()) return found->second;
    const Term result = logic_.fresh(SymbolInfo::Kind::Helper);
    for (const auto& [operands, value] : known) {
      if (known.size() > kMostApplications) break;
      const auto [x, y] = operands;
      const auto relate = [&](Term own, Term other) {
        laws.push_back(logic_.implies(logic_.equal(own, other), logic_.equal(result, value)));
      };
      if (a == x) relate(b, y);
      if (b == y) relate(a, x);
      if (commutes && a == y) relate(b, x);
      if (commutes && b == x) relate(a, y);
    }
    return known[{a, b}] = result;
  }

  Term rebuild(const TermNode& node) {
    const int arity = arityOf(node.op);
    const Term a = results_.at(node.a);
    const Term b = arity > 1 ? results_.at(node.b) : a;
    const Term zero = logic_.no();
    if (logic_.terms.constantOf(b) || (node.op == TermOp::Mul && logic_.terms.constantOf(a)) ||
        !llvm::is_contained({TermOp::Mul, TermOp::Div, TermOp::Mod}, node.op)) {
      return logic_.terms.make(node.op, a, b, arity > 2 ? results_.at(node.c) : a);
    }
    if (node.op == TermOp::Mul) {
      const Term product = apply(products_, a, b, /*commutes=*/true);
      laws.push_back(
          logic_.implies(logic_.all({logic_.atMost(zero, a), logic_.atMost(zero, b)}), logic_.atMost(zero, product)));
      return product;
    }
    const Term quotient = apply(quotients_, a, b, /*commutes=*/false);
    const Term remainder = logic_.minus(a, apply(products_, quotient, b, /*commutes=*/true));
    const Term hasSign = logic_.implies(logic_.atMost(zero, a), logic_.atMost(zero, quotient));
    laws.push_back(logic_.implies(logic_.less(zero, b),
                                  logic_.all({logic_.atMost(zero, remainder), logic_.less(remainder, b), hasSign})));
    return node.op == TermOp::Div ? quotient : remainder;
  }

  Logic& logic_;
  std::unordered_map<Term, Term> results_;
  Applications products_;
  Applications quotients_;
};

}  // namespace

bool isLinearlyImpossible(Logic& logic, std::span<const Term> conditions) {
  Linearizer linearize(logic);
  std::vector<Term> linear;
  for (const Term condition : conditions) linear.push_back(linearize(condition));
  if (linearize.laws.empty()) return false;
  llvm::append_range(linear, linearize.laws);
  return check(logic.terms, linear) == Answer::Impossible;
}

}  // namespace tenon::prover
