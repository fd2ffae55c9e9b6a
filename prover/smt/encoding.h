// Terms as Z3's expressions, in linear integer arithmetic wherever they allow it.
#pragma once

#include <array>
#include <map>
#include <vector>

#include <z3++.h>

#include "contracts/range.h"

namespace tenon {

class Encoding {
 public:
  // Each `Symbol` node is a variable of its own. Unless it `isExact`, a product, a division or a bit operation of two
  // variables is known only by its laws, which is enough for most indices and swizzles and far easier to search.
  Encoding(z3::context& context, std::span<const TermNode> nodes, bool isExact);

  z3::expr truthOf(Term term) const;
  z3::expr numberOf(Term term) const;
  // What defines the helper variables.
  const std::vector<z3::expr>& axioms() const { return axioms_; }
  // Whether the model gives the true value to each operation that is only bounded here.
  bool isFaithful(const z3::model& model) const;

  // True laws that the model breaks: a small count of a unit, or a small difference of two counts, makes products
  // linear.
  z3::expr_vector lawsBrokenBy(const z3::model& model) const;

 private:
  // product = count * unit
  struct Multiple {
    z3::expr count;
    z3::expr unit;
    z3::expr product;
  };

  void addMultiple(const z3::expr& count, Term unit, const z3::expr& product);
  z3::expr encode(const TermNode& node);
  z3::expr equal(const TermNode& node) const;
  z3::expr shift(const TermNode& node) const;
  z3::expr masked(const z3::expr& value, int64_t mask) const;
  z3::expr bitwise(const TermNode& node);
  z3::expr byLaws(const TermNode& node);
  z3::expr productByLaws(const z3::expr& a, const z3::expr& b);
  z3::expr nonlinearByLaws(const TermNode& node);
  z3::expr power(int exponent) const { return context_.int_val(uint64_t{1} << exponent); }
  z3::expr fresh(bool isBool) {
    return context_.constant(context_.int_symbol(names_++), isBool ? context_.bool_sort() : context_.int_sort());
  }
  // A value's low bits, and last what is above them.
  const std::vector<z3::expr>& bitsOf(Term term, int width);

  z3::context& context_;
  std::span<const TermNode> nodes_;
  std::vector<z3::expr> values_;
  std::vector<Range> ranges_;  // whatever the symbols are
  std::vector<z3::expr> axioms_;
  std::map<std::pair<Term, int>, std::vector<z3::expr>> bits_;
  std::vector<Term> approximate_;
  std::vector<std::array<z3::expr, 3>> xors_;  // two operands and their result
  std::vector<std::array<z3::expr, 3>> products_;
  bool isExact_;
  int names_ = 0;
  std::vector<Multiple> multiples_;
};

}  // namespace tenon
