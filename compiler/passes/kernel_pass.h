// The base of the passes that work on a module's inlined kernel.
#pragma once

#include <mlir/Pass/Pass.h>

#include "compiler/passes/passes.h"
#include "dialect/queries.h"

namespace tenon {

// `Derived` has `kArgument`, `kDescription` and `run(kernel)`.
template <class Derived>
struct KernelPass : mlir::PassWrapper<Derived, mlir::OperationPass<mlir::ModuleOp>> {
  llvm::StringRef getArgument() const override { return Derived::kArgument; }
  llvm::StringRef getDescription() const override { return Derived::kDescription; }
  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<mlir::arith::ArithDialect, mlir::math::MathDialect>();
  }

  void runOnOperation() override {
    mlir::ModuleOp module = this->getOperation();
    if (const mlir::func::FuncOp kernel = ir::kernelOf(module);
        kernel && module.getBody()->getOperations().size() == 1) {
      static_cast<Derived*>(this)->run(kernel);
      return;
    }
    module.emitError("expected one kernel, with its motifs inlined");
    this->signalPassFailure();
  }
};

}  // namespace tenon
