// All the requests to an op that have one choice of types, as terms.
#pragma once

#include "dispatcher/op.h"
#include "dispatcher/request.h"
#include "prover/kernels/prover.h"
#include "prover/smt/solver.h"

namespace tenon {

// Examples are for this architecture if they can be.
inline constexpr int kDefaultArch = 90;

// Each choice of types that a kernel of the op lists or that one of `entries` names, as `Op::completeTypes` gives
// it.
std::vector<TypeNames> listTypeChoices(const Op& op, std::span<const Condition> entries);
// For all entries of `admits`.
std::vector<TypeNames> listTypeChoices(const Op& op);
// Whether those choices leave out some combinations of a route's types, since it has too many.
bool areTypesSampled(const Op& op);
bool matchesTypes(const Condition& condition, const TypeNames& types);

// One request: the value of each symbol, by its number.
using Point = std::vector<std::optional<int64_t>>;

// The symbols are the dimensions, the int and bool parameters, the device's values, and each view's strides and offset.
class Requests {
 public:
  struct View {
    std::string name;
    Storage storage;
    std::vector<Term> extents = {};
    std::vector<Term> strides = {};  // in units; the last axis has none
    Term offset = 0;                 // in units, from an address that every alignment divides
    Term rowUnits = 0;
    Term hasRows = 0;
    Term tileRows = 0;  // of a tiled format, which has no strides here
  };

  // On a device with that many multiprocessors, or with any number.
  Requests(const Op& op, TypeNames types, std::optional<int> multiprocessors = {});

  Terms& terms() { return pool_.terms; }
  const TypeNames& types() const { return types_; }
  const std::vector<View>& views() const { return views_; }
  const std::vector<Term>& dimensions() const { return dimensions_; }
  const std::vector<Term>& scalars() const { return scalars_; }
  Term isArch(int arch) { return equal(pool_.symbol("arch"), terms().constant(arch)); }

  // The shape equalities, whole blocks in each row, and the linear part of the rules of views. It holds for every
  // request that obeys those rules, and for a few that do not, such as one whose span passes 63 bits.
  Term valid() const { return valid_; }
  // Strides and offsets are whole blocks, as the command line needs them.
  Term hasWholeBlocks();
  // Only the second-last axis has a stride of its own, as on the command line.
  Point withDenseOuterAxes(Point point) const;

  // With these dimensions, dense and aligned views, and scalars of 0.
  Point denseAt(std::span<const int64_t> sizes, int arch) const;

  // Copies in the terms `roots` of a contract. `constants` binds its tuning values.
  std::vector<Term> import(const Contract& contract, std::span<const Term> roots, const Values& constants = {});

  // A valid request that meets the conditions; none unless one is found.
  std::optional<Point> findAny(std::vector<Term> conditions);
  // Likewise, and after `wishes` it is not empty, is dense and aligned, and is small, as far as it can be.
  std::optional<Point> findSmallest(std::vector<Term> conditions, std::vector<Term> wishes = {});
  // Tries one request of ordinary sizes, with each view one block off its alignment, and then shrinks it.
  std::optional<Point> findMisaligned(std::vector<Term> conditions, int arch) const;
  Answer check(std::vector<Term> conditions);

  // A point of other types as one of these, which need not be valid.
  Point adopt(Point point) const {
    point.resize(pool_.symbols.size(), 0);
    return point;
  }

  // The value of each term that exists so far.
  std::vector<std::optional<int64_t>> evaluate(const Point& point) const {
    return evaluateAll(pool_.terms.nodes(), point);
  }
  bool holds(Term condition, const Point& point) const { return evaluate(point)[condition] == 1; }
  bool allHold(std::span<const Term> conditions, const Point& point) const;
  Device deviceOf(const Point& point) const {
    return {static_cast<int>(valueOf("arch", point)), static_cast<int>(valueOf(kMultiprocessors, point))};
  }
  // In the order of the parameters of `op`, which has the same interface.
  std::vector<Argument> argumentsOf(const Op& op, const Point& point) const;
  Counterexample exampleOf(const Point& point) const;
  // `W = q4_0, K = 32, N = 1, stride(x, 0) = 33`: strides, offsets and `arch` only where they are not the default.
  std::string describe(const Point& point) const;

  Term both(Term a, Term b) { return terms().make(TermOp::And, a, b); }
  Term either(Term a, Term b) { return terms().make(TermOp::Or, a, b); }
  Term negate(Term a) { return terms().make(TermOp::Not, a); }
  Term equal(Term a, Term b) { return terms().make(TermOp::Equal, a, b); }
  Term atMost(Term a, int64_t most) { return terms().make(TermOp::LessEqual, a, terms().constant(most)); }
  Term atLeast(Term a, int64_t least) { return terms().make(TermOp::LessEqual, terms().constant(least), a); }
  Term times(Term a, int64_t factor) { return terms().make(TermOp::Mul, a, terms().constant(factor)); }
  Term divides(Term divisor, Term a) { return equal(terms().make(TermOp::Mod, a, divisor), terms().constant(0)); }

 private:
  void require(Term condition) { valid_ = both(valid_, condition); }
  void requireRange(Term term, int64_t least, int64_t most) { require(both(atLeast(term, least), atMost(term, most))); }
  void addView(const Parameter& parameter, const PredicateScope& scope, const Values& tuning);
  void addTiled(View view);
  Term variable(const std::string& spelling);
  Term aligned(const View& view, Term bytes);
  int64_t valueOf(const std::string& spelling, const Point& point) const;
  // Asks the solver about the linear part, with the rest as it is at `near`, and checks its answer on the whole.
  std::optional<Point> findLinearly(std::span<const Term> conditions, std::span<const Term> wishes,
                                    std::span<const Term> smallest, const Point& near);
  Point ordinary() const;
  Point complete(const Model& model) const;

  const Op& op_;
  TypeNames types_;
  int usualMultiprocessors_;
  Contract pool_;
  std::map<std::string, Term> derived_;  // the variables that are no symbols: extents, and the last axes' strides
  std::vector<View> views_;
  std::vector<Term> dimensions_;
  std::vector<Term> scalars_;
  Term valid_ = pool_.terms.constant(1);
};

// An instance, without a tuning, in whose scope the op's shapes and `admits` are read for these types.
Instance leadInstance(const Op& op, const TypeNames& types);

}  // namespace tenon
