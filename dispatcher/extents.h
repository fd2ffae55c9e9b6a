// Works out the extents of an op's operands from its dimensions.
#pragma once

#include "dispatcher/op.h"

namespace tenon {

class Extents {
 public:
  // `types` are complete. `values` has the dimensions and `int` parameters that are known.
  Extents(const Op& op, const TypeNames& types, Values values, Device device);

  const Instance& instance() const { return instance_; }
  // None if it reads a value that is not known, or has no value.
  std::optional<int64_t> evaluate(const Expr& extent) const { return evaluateExtent(extent, scope_, known_); }
  // Lets the extents of later operands read this one.
  void add(const std::string& operand, int axis, int64_t extent);

 private:
  Instance instance_;
  PredicateScope scope_;
  Values known_;
};

}  // namespace tenon
