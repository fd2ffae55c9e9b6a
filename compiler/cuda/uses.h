// Finds what a kernel's effects depend on. The rest, such as values that only predicates and extents read, is not
// printed.
#pragma once

#include <vector>

#include "dialect/dialect.h"

namespace tenon::cuda {

class Uses {
 public:
  explicit Uses(mlir::func::FuncOp kernel);

  bool isLive(mlir::Operation* op) const { return live_.contains(op); }
  bool isLive(mlir::Value value) const { return users_.contains(value); }
  // The one op that reads the value, once and in no deeper loop; else null.
  mlir::Operation* soleUserOf(mlir::Value value) const;

 private:
  void keep(mlir::Operation* op);
  void use(mlir::Value value, mlir::Operation* user);
  void usePlace(mlir::Operation* access, mlir::Value view, mlir::Value index);
  void keepSourcesOf(mlir::Value value);
  void keepCarried(mlir::scf::ForOp loop, unsigned index);

  llvm::DenseSet<mlir::Operation*> live_;
  llvm::DenseMap<mlir::Value, mlir::Operation*> users_;  // null for several
  std::vector<mlir::Value> pending_;
};

}  // namespace tenon::cuda
