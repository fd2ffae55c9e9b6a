// Which values the data flow alone shows to be the same in several threads of a block.
#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace tenon::prover {

class Uniformity {
 public:
  explicit Uniformity(mlir::func::FuncOp kernel);

  // Whether all threads of a block get the value, or all of one warp, if they are in the same round of each loop
  // around it.
  bool isSameInBlock(mlir::Value value) const { return reasons_.lookup(value) == 0; }
  bool isSameInWarp(mlir::Value value) const { return (reasons_.lookup(value) & kLane) == 0; }

 private:
  // A value is a function of a thread's lane, of its warp, of both or of neither.
  static constexpr unsigned kLane = 1;
  static constexpr unsigned kWarp = 2;

  unsigned reasonsOf(mlir::ValueRange values) const;
  unsigned reasonsOf(mlir::Operation& op) const;
  void add(mlir::Value value, unsigned reasons);
  void visit(mlir::Operation* op);

  llvm::DenseMap<mlir::Value, unsigned> reasons_;
  bool hasGrown_ = true;
};

}  // namespace tenon::prover
