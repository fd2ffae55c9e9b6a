// Builds and slices queries, and substitutes in terms.
#include "prover/kernels/logic.h"

#include <bit>

#include <llvm/ADT/SetVector.h>

#include "prover/kernels/linear.h"
#include "prover/smt/term_walk.h"

namespace tenon::prover {

Term Logic::all(std::initializer_list<Term> list) {
  Term result = yes();
  for (const Term each : list) result = terms.make(TermOp::And, result, each);
  return result;
}

Term Logic::any(std::initializer_list<Term> list) {
  Term result = no();
  for (const Term each : list) result = terms.make(TermOp::Or, result, each);
  return result;
}

Term Logic::within(Term a, const Range& range) {
  const Term above = range.lo >= INT64_MIN ? atMost(number(static_cast<int64_t>(range.lo)), a) : yes();
  const Term below = range.hi <= INT64_MAX ? atMost(a, number(static_cast<int64_t>(range.hi))) : yes();
  return all({above, below, range.modulus > 1 ? divides(range.modulus, minus(a, number(range.residue))) : yes()});
}

Term Logic::fresh(SymbolInfo::Kind kind, const Range& domain, mlir::Value origin) {
  const Term symbol = symbols_.fresh(domain);
  SymbolInfo& info = infoOf(symbol);
  info.kind = kind;
  info.origin = origin;
  return symbol;
}

SymbolInfo& Logic::infoOf(Term symbol) {
  const auto [entry, isNew] = infos_.try_emplace(symbol);
  SymbolInfo& info = entry->second;
  if (isNew) {
    info.kind = symbols_.isShape(symbol) ? SymbolInfo::Kind::Shape : SymbolInfo::Kind::Opaque;
    info.axioms = {within(symbol, symbols_.domains()[terms[symbol].value].second)};
  }
  return info;
}

const std::vector<Term>& Logic::symbolsOf(Term term) {
  walkTerms(
      terms, term, [&](Term each) { return symbolLists_.contains(each); },
      [&](Term each, const TermNode& node) {
        llvm::SmallVector<Term, 32> list;
        if (node.op == TermOp::Symbol) list = {each};
        const std::array operands{node.a, node.b, node.c};
        for (int i = 0; i < arityOf(node.op); ++i) {
          const std::vector<Term>& more = symbolLists_.at(operands[i]);
          llvm::SmallVector<Term, 32> merged;
          std::ranges::set_union(list, more, std::back_inserter(merged));
          list = std::move(merged);
        }
        symbolLists_[each].assign(list.begin(), list.end());
      });
  return symbolLists_.at(term);
}

bool Logic::reads(Term term, const std::function<bool(const SymbolInfo&)>& wanted) {
  return std::ranges::any_of(symbolsOf(term), [&](Term symbol) { return wanted(infoOf(symbol)); });
}

std::vector<Term> Logic::inputsOf(Term term) {
  // There is a condition for each pair.
  constexpr size_t kMostInputs = 64;
  llvm::SetVector<Term, std::vector<Term>> inputs;
  const auto collect = [&](Term from) {
    for (const Term symbol : symbolsOf(from)) {
      if (infoOf(symbol).operand != nullptr && inputs.size() < kMostInputs) inputs.insert(symbol);
    }
  };
  collect(term);
  for (size_t done = 0; done < inputs.size();) llvm::for_each(infoOf(inputs[done++]).cell, collect);
  return inputs.takeVector();
}

Term Logic::inputsAgree(Term term) {
  const std::vector<Term> inputs = inputsOf(term);
  Term result = yes();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const SymbolInfo& info = infoOf(inputs[i]);
    for (const Term earlier : std::span(inputs).first(i)) {
      if (infoOf(earlier).operand != info.operand) continue;
      Term isSameCell = yes();
      for (const auto& [a, b] : llvm::zip_equal(infoOf(earlier).cell, info.cell))
        isSameCell = all({isSameCell, equal(a, b)});
      result = all({result, implies(isSameCell, equal(earlier, inputs[i]))});
    }
  }
  return result;
}

Term Logic::lighten(Term condition) {
  constexpr int64_t kMostNodes = 24;
  std::vector<Term> parts;
  flatten(condition, parts);
  Term result = yes();
  for (const Term part : parts) {
    const bool isAboutQuery = reads(part, [](const SymbolInfo& info) { return info.kind == SymbolInfo::Kind::Helper; });
    llvm::DenseSet<Term> seen;
    walkTerms(
        terms, part, [&](Term each) { return seen.contains(each) || seen.size() > kMostNodes; },
        [&](Term each, const TermNode&) { seen.insert(each); });
    if (isAboutQuery || seen.size() <= kMostNodes) result = all({result, part});
  }
  return result;
}

void Logic::assume(Term condition) { flatten(condition, assumed_); }

void Logic::flatten(Term condition, std::vector<Term>& into) const {
  llvm::DenseSet<Term> seen(into.begin(), into.end());
  for (std::vector<Term> stack{condition}; !stack.empty();) {
    const Term term = stack.back();
    stack.pop_back();
    if (!seen.insert(term).second || terms.constantOf(term) == 1) continue;
    if (terms[term].op == TermOp::And) {
      stack.insert(stack.end(), {terms[term].b, terms[term].a});
    } else {
      into.push_back(term);
    }
  }
}

// Adds to `chosen` the axioms of its symbols and those of `others` that share a symbol with it, until none is left.
std::vector<Term> Logic::gather(std::vector<Term> chosen, std::vector<Term> others, const llvm::DenseSet<Term>& far) {
  llvm::SmallDenseSet<Term, 64> reached;
  for (size_t next = 0; next < chosen.size();) {
    for (; next < chosen.size(); ++next) {
      for (const Term symbol : symbolsOf(chosen[next])) {
        if (reached.insert(symbol).second && !far.contains(symbol)) llvm::append_range(chosen, infoOf(symbol).axioms);
      }
    }
    std::erase_if(others, [&](Term other) {
      const bool isLinked =
          std::ranges::any_of(symbolsOf(other), [&](Term symbol) { return reached.contains(symbol); });
      if (isLinked) chosen.push_back(other);
      return isLinked;
    });
  }
  return chosen;
}

std::vector<Term> Logic::complete(std::initializer_list<Term> conditions) {
  std::vector<Term> list = assumed_;
  flatten(all(conditions), list);
  return gather(std::move(list), {});
}

Answer Logic::askNear(Term focus, Term context) {
  if (terms.constantOf(all({focus, context})) == 0) return Answer::Impossible;
  ++queries;
  std::vector<Term> others = assumed_;
  flatten(context, others);
  const std::vector<Term> conditions = gather({focus}, std::move(others));
  // Most products stand in guards that do not matter, and they make the solver several times slower.
  return isLinearlyImpossible(*this, conditions) ? Answer::Impossible : check(terms, conditions);
}

std::vector<bool> Logic::selectTrue(std::span<const Term> claims, Term context, const llvm::DenseSet<Term>& far) {
  ++queries;
  std::vector<Term> others = assumed_;
  flatten(context, others);
  const std::vector<Term> gathered = gather({claims.begin(), claims.end()}, std::move(others), far);
  return selectImplied(terms, std::span(gathered).subspan(claims.size()), claims);
}

Answer Logic::ask(Term focus, Term context) {
  const Answer answer = askNear(focus, context);
  return answer == Answer::Possible ? check(terms, complete({context, focus})) : answer;
}

Term Substitution::copyOf(Term symbol) {
  const SymbolInfo& info = logic_.infoOf(symbol);
  const Term copy = results_[symbol] = logic_.fresh(info.kind, {}, info.origin);
  std::vector<Term> axioms = info.axioms;
  for (Term& axiom : axioms) axiom = (*this)(axiom);
  logic_.infoOf(copy).axioms = std::move(axioms);
  logic_.infoOf(copy).operand = info.operand;
  for (const Term index : info.cell) logic_.infoOf(copy).cell.push_back((*this)(index));
  if (onCopy) onCopy(*this, symbol, copy);
  return copy;
}

// Masks and shifts by constants become the arithmetic that they equal wherever they are defined.
Term Substitution::rebuild(const TermNode& node) {
  Terms& terms = logic_.terms;
  const int arity = arityOf(node.op);
  const Term a = results_.at(node.a);
  const Term b = arity > 1 ? results_.at(node.b) : a;
  const int64_t constant = terms.constantOf(b).value_or(-1);
  if ((node.op == TermOp::ShiftLeft || node.op == TermOp::ShiftRight) && constant >= 0 && constant < 63) {
    return terms.make(node.op == TermOp::ShiftLeft ? TermOp::Mul : TermOp::Div, a,
                      terms.constant(int64_t{1} << constant));
  }
  if (node.op == TermOp::BitAnd && constant >= 0 && constant < INT64_MAX &&
      std::has_single_bit(static_cast<uint64_t>(constant + 1))) {
    return terms.make(TermOp::Mod, a, terms.constant(constant + 1));
  }
  // The copies of an unrolled body then share the quotient and the remainder, which must stay digits of one number.
  const TermNode sum = terms[a];
  if ((node.op == TermOp::Mod || node.op == TermOp::Div) && constant > 1 && sum.op == TermOp::Add) {
    for (const auto& [whole, rest] : {std::pair{sum.a, sum.b}, std::pair{sum.b, sum.a}}) {
      const int64_t addend = terms.constantOf(whole).value_or(1);
      if (addend % constant != 0) continue;
      const Term digit = terms.make(node.op, rest, b);
      return node.op == TermOp::Mod ? digit : terms.make(TermOp::Add, digit, terms.constant(addend / constant));
    }
  }
  return terms.make(node.op, a, b, arity > 2 ? results_.at(node.c) : a);
}

Term Substitution::operator()(Term term) {
  walkTerms(
      logic_.terms, term, [&](Term each) { return results_.contains(each); },
      [&](Term each, const TermNode& node) {
        Term result = each;
        if (node.op == TermOp::Symbol) {
          const std::optional<Term> replacement = rule_(each);
          result = replacement ? *replacement : copyOf(each);
        } else if (node.op != TermOp::Constant) {
          result = rebuild(node);
        }
        results_[each] = result;
      });
  return results_.at(term);
}

}  // namespace tenon::prover
