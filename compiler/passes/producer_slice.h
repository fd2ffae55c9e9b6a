// The part of a kernel that its producers run: what fills slots, and all that decides what and when they fill.
#pragma once

#include "dialect/dialect.h"

namespace tenon {

class ProducerSlice {
 public:
  // Throws a `type` error if that part needs a value that only the consumers can compute.
  explicit ProducerSlice(mlir::func::FuncOp kernel);

  bool contains(mlir::Operation* op) const { return ops_.contains(op); }
  // A loop's carried value counts as needed by its result.
  bool needs(mlir::Value value) const { return values_.contains(value); }

 private:
  void keep(mlir::Operation* op);
  void need(mlir::ValueRange values);
  void keepSourcesOf(mlir::Value value);

  llvm::DenseSet<mlir::Operation*> ops_;
  llvm::DenseSet<mlir::Value> values_;
  llvm::SmallVector<mlir::Value> pending_;
};

}  // namespace tenon
