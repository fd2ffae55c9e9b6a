// Follows the rules of `apply`, and the short circuits of `evaluateAll`.
#include "contracts/defined.h"

namespace tenon {

Term hasValue(Terms& terms, Term root) {
  using enum TermOp;
  const std::vector<bool> needed = terms.neededBy({&root, 1});
  const Term yes = terms.constant(1);
  const Term zero = terms.constant(0);
  const auto both = [&](Term a, Term b) { return terms.make(And, a, b); };
  std::vector<Term> defined(root + 1, yes);
  for (Term term = 0; term <= root; ++term) {
    const TermNode node = terms[term];
    if (!needed[term] || arityOf(node.op) == 0 || node.op == Fits) continue;
    Term rest = arityOf(node.op) > 1 ? defined[node.b] : yes;
    if (node.op == And) rest = terms.make(Or, terms.make(Not, node.a), rest);
    if (node.op == Or) rest = terms.make(Or, node.a, rest);
    if (node.op == Select) rest = terms.make(Select, node.a, rest, defined[node.c]);
    if (node.op == Div || node.op == CeilDiv || node.op == Mod) rest = both(rest, terms.make(Less, zero, node.b));
    if (node.op >= BitAnd && node.op <= ShiftRight) {
      rest = both(rest, both(terms.make(LessEqual, zero, node.a), terms.make(LessEqual, zero, node.b)));
    }
    if (node.op == ShiftLeft || node.op == ShiftRight) rest = both(rest, terms.make(Less, node.b, terms.constant(64)));
    if (node.op == Add || node.op == Sub || node.op == Mul || node.op == ShiftLeft)
      rest = both(rest, terms.make(Fits, term));
    defined[term] = both(defined[node.a], rest);
  }
  return defined[root];
}

Term definedAndTrue(Terms& terms, Term condition) {
  return terms.make(TermOp::And, hasValue(terms, condition), condition);
}

Formula definedAndTrue(std::span<const TermNode> formula) {
  Terms terms;
  std::vector<Term> symbols;
  for (const TermNode& node : formula) {
    while (node.op == TermOp::Symbol && std::ssize(symbols) <= node.value)
      symbols.push_back(terms.symbol(std::ssize(symbols)));
  }
  return terms.extract(definedAndTrue(terms, terms.import(formula, symbols)));
}

}  // namespace tenon
