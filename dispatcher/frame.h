// A request's numbers in one array, checked against the rules that every view obeys whatever its kernel.
#pragma once

#include <vector>

#include "contracts/contract.h"
#include "dispatcher/request.h"

namespace tenon {

// What those rules need to know of a parameter.
struct OperandRule {
  const Parameter* parameter = nullptr;
  int rank = 0;
  Storage storage;
  Batching batching = Batching::None;
};

// The extents of a request's batch axes: those of its first operand that has a slice for each.
BatchAxes batchOf(Request request, std::span<const OperandRule> rules);

// The greatest common divisor of the addresses of the view's rows, in all slices. Its extents must be in range.
int64_t alignmentOf(const Argument& view, const OperandRule& rule);

class Frame {
 public:
  // The request's slots come first; a Check works in the rest.
  static constexpr int kWords = 2048;

  // Leaves its words unset: a frame lives on the stack of every dispatch.
  Frame() {}  // NOLINT(modernize-use-equals-default)

  // Whether each view has extents and strides in range, a span that fits, an aligned base, and no overlap if it is
  // written. With batch axes that is asked of the whole views, and the words are those of one slice, with the alignment
  // that all slices have. Allocates nothing unless it is given `failures`.
  bool load(Request request, std::span<const OperandRule> rules, std::vector<Failure>* failures = nullptr);

  // `load` keeps only the power of two in each alignment, which is all that most contracts can tell apart.
  void completeAlignments();

  int64_t* words() { return words_.data(); }
  // The product of the batch's extents.
  int64_t slices() const { return slices_; }
  // The bytes from an operand's first to its last, over all slices; 0 for a scalar.
  uint64_t spanOf(size_t operand) const { return spans_[operand]; }

 private:
  Request request_;
  std::span<const OperandRule> rules_;
  int64_t slices_;
  std::array<uint64_t, kMaxParameters> spans_;
  std::array<int64_t, kWords> words_;
};

}  // namespace tenon
