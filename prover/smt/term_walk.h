// Walks terms without recursion.
#pragma once

#include <array>

#include <llvm/ADT/SmallVector.h>

#include "contracts/term.h"

namespace tenon {

// Calls `visit` for each term below `root` that is not `isDone`, operands first. A visit must make its term done.
template <class IsDone, class Visit>
void walkTerms(const Terms& terms, Term root, IsDone isDone, Visit visit) {
  if (isDone(root)) return;
  for (llvm::SmallVector<Term, 64> stack{root}; !stack.empty();) {
    const Term term = stack.back();
    const TermNode node = terms[term];
    const size_t depth = stack.size();
    const std::array operands{node.a, node.b, node.c};
    for (int i = arityOf(node.op); i-- > 0 && !isDone(term);) {
      if (!isDone(operands[i])) stack.push_back(operands[i]);
    }
    if (stack.size() > depth) continue;
    stack.pop_back();
    if (!isDone(term)) visit(term, node);
  }
}

}  // namespace tenon
