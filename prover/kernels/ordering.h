// Happens-before between two moments of a block or of a cluster, as a term.
//
// Two moments are ordered if a barrier runs between them. The term names barriers that surely do: those after the
// first moment and before the second in their own rounds, and those of the rounds next to either. It may miss others,
// which costs a proof and never gives a wrong one. It takes for granted that barriers are reached together.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

// An op as some thread runs it in some rounds. `as` turns the model's terms into that thread's.
struct Moment {
  mlir::Operation* op = nullptr;
  std::function<Term(Term)> as = [](Term term) { return term; };
};

class Ordering {
 public:
  explicit Ordering(KernelModel& model);

  // Ops with one segment have the same barriers, commits and waits before and after them.
  using Segment = std::pair<mlir::Block*, mlir::Operation*>;
  Segment segmentOf(mlir::Operation* op) const;

  // That the first comes earlier in the program, by the rounds of their common loops and then by place.
  Term precedes(const Moment& first, const Moment& second);
  // The same for all ops of their segments.
  Term precedesSegment(const Moment& first, const Moment& second);
  // That a barrier of the block, or of a warp that holds both, runs after the first and before the second.
  Term isFenced(const Moment& first, const Moment& second);
  // That both are in one cluster, and a barrier of all of it does. The others take one block for granted.
  Term isFencedInCluster(const Moment& first, const Moment& second);
  // That a wait has covered the copy, and that `later` comes after that wait for its thread.
  Term isComplete(const Moment& copy, const Moment& later);
  Term isSameThread(const Moment& a, const Moment& b);
  Term isSameBlock(const Moment& a, const Moment& b);

  // Whether `isFenced` misses no barrier of this kernel.
  bool isExact() const { return isExact_; }

 private:
  using Chain = std::vector<mlir::Operation*>;
  // A barrier also orders the threads of each smaller scope.
  enum class Scope : uint8_t { Warp, Block, Cluster };

  // From the kernel's body down to the op, or to the outermost op around it that holds nothing that synchronizes.
  Chain chainOf(mlir::Operation* op) const;
  Term precedes(const Moment& first, const Chain& a, const Moment& second, const Chain& b, bool isSameSegment);
  Term fences(mlir::Block::iterator begin, mlir::Block::iterator end, Scope scope);
  Term fences(mlir::Operation& op, Scope scope);
  Term fencesInRound(mlir::scf::ForOp loop, Term round, Scope scope);
  Term fencesInside(const Chain& chain, size_t level, bool isAfter, Scope scope);
  Term fencesInBlock(const Chain& chain, size_t level, bool isAfter, Scope scope);
  Term isFenced(const Moment& first, const Moment& second, Scope scope);
  Term isCovered(const Moment& copy, const Moment& waited);
  Term isAwaitedByOwner(const Moment& copy, const Moment& waited, Term runs, const Moment& later);
  Term commitsIn(mlir::Block::iterator begin, mlir::Block::iterator end);
  Term commitsBefore(mlir::Operation* op);

  KernelModel& model_;
  Logic& logic_;
  llvm::DenseSet<mlir::Operation*> synchronizing_;  // and all ops around them
  std::vector<ir::WaitCopiesOp> waits_;             // that whole warps run
  bool canCountCommits_ = true;
  bool doWarpsCommitAlike_ = true;
  bool isExact_ = true;
};

}  // namespace tenon::prover
