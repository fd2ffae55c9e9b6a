// The terms that go to the solver: their symbols, what is known of each, and queries that leave out the rest.
#pragma once

#include <functional>
#include <unordered_map>

#include <llvm/ADT/DenseSet.h>

#include "compiler/passes/symbols.h"
#include "prover/smt/solver.h"

namespace tenon::prover {

struct SymbolInfo {
  enum class Kind : uint8_t {
    Shape,   // the request gives it
    Block,   // an index of the block
    Thread,  // its index in the block
    Round,   // how many rounds of a loop came before this one
    Input,   // an element of an operand, which can be anything
    Opaque,  // the result of something that terms do not express; a model may give it a value that it never has
    Helper,  // of a query, such as the element that two accesses share
  };

  Kind kind = Kind::Helper;
  mlir::Value origin = {};  // of a round, its loop's variable
  // They hold of every value that the symbol really takes. They join every query that reads it, also one about a thread
  // that never computes it, so some value must meet them whatever the other symbols are: see `whereReached`.
  std::vector<Term> axioms = {};
  // Of an input: its operand, and its index on each axis.
  mlir::Operation* operand = nullptr;
  std::vector<Term> cell = {};
};

class Logic {
 public:
  Logic(Terms& terms, Symbols& symbols) : terms(terms), symbols_(symbols) {}

  Term number(int64_t value) { return terms.constant(value); }
  Term yes() { return number(1); }
  Term no() { return number(0); }
  Term negate(Term a) { return terms.make(TermOp::Not, a); }
  Term all(std::initializer_list<Term> list);
  Term any(std::initializer_list<Term> list);
  Term implies(Term a, Term b) { return any({negate(a), b}); }
  Term equal(Term a, Term b) { return terms.make(TermOp::Equal, a, b); }
  Term less(Term a, Term b) { return terms.make(TermOp::Less, a, b); }
  Term atMost(Term a, Term b) { return terms.make(TermOp::LessEqual, a, b); }
  Term plus(Term a, Term b) { return terms.make(TermOp::Add, a, b); }
  Term minus(Term a, Term b) { return terms.make(TermOp::Sub, a, b); }
  Term times(Term a, Term b) { return terms.make(TermOp::Mul, a, b); }
  Term divides(int64_t divisor, Term a) { return equal(terms.make(TermOp::Mod, a, number(divisor)), no()); }
  Term within(Term a, const Range& range);
  // Adds the parts of a conjunction that the list lacks.
  void flatten(Term condition, std::vector<Term>& into) const;
  // A weaker condition, without the large parts that read no helper. Those seldom matter, and they slow the solver.
  Term lighten(Term condition);

  Term fresh(SymbolInfo::Kind kind, const Range& domain = {}, mlir::Value origin = {});
  // The reference lasts as long as this object.
  SymbolInfo& infoOf(Term symbol);
  const std::vector<Term>& symbolsOf(Term term);
  bool reads(Term term, const std::function<bool(const SymbolInfo&)>& wanted);
  // The first few dozen that the term reads, itself or in the index of another.
  std::vector<Term> inputsOf(Term term);
  // That the inputs of a term which are one element of an operand are equal. This always holds.
  Term inputsAgree(Term term);

  // Takes a condition on the request as given from now on.
  void assume(Term condition);
  const std::vector<Term>& assumed() const { return assumed_; }

  // Whether `focus` can hold under `context` and all that is assumed. It first asks without what shares no symbol with
  // the focus, so that instances which differ only there share one query.
  Answer ask(Term focus, Term context);
  // Only that first question, so `Possible` may be wrong.
  Answer askNear(Term focus, Term context);
  // Which of the claims surely hold under `context`, as far as that first question shows without the axioms of `far`.
  std::vector<bool> selectTrue(std::span<const Term> claims, Term context, const llvm::DenseSet<Term>& far);
  // All of the conditions, with what is assumed and the axioms of their symbols.
  std::vector<Term> complete(std::initializer_list<Term> conditions);

  Terms& terms;
  int64_t queries = 0;

 private:
  std::vector<Term> gather(std::vector<Term> chosen, std::vector<Term> others, const llvm::DenseSet<Term>& far = {});

  Symbols& symbols_;
  std::unordered_map<Term, SymbolInfo> infos_;
  std::unordered_map<Term, std::vector<Term>> symbolLists_;
  std::vector<Term> assumed_;
};

// Replaces symbols in terms, each the same way every time.
class Substitution {
 public:
  // `rule` gives a symbol's replacement, or none for a new symbol like it: another thread's, or another round's.
  using Rule = std::function<std::optional<Term>(Term symbol)>;
  Substitution(Logic& logic, Rule rule) : logic_(logic), rule_(std::move(rule)) {}

  Term operator()(Term term);
  // Replaces a whole term too. Only before the first use.
  void preset(Term term, Term replacement) { results_[term] = replacement; }
  // Called for each new symbol, with the one that it is like.
  std::function<void(Substitution& self, Term original, Term copy)> onCopy;

 private:
  Term copyOf(Term symbol);
  Term rebuild(const TermNode& node);

  Logic& logic_;
  Rule rule_;
  std::unordered_map<Term, Term> results_;
};

}  // namespace tenon::prover
