// Moves the index arithmetic that a loop does not change out of it, from under its branches too. That lets the emitter
// keep the fixed part of each address in a register.
#include <mlir/IR/Dominance.h>
#include <mlir/Transforms/CSE.h>

#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

// Floats and vectors stay: they would hold many registers for little work.
bool isMovable(mlir::Operation* op) {
  const auto isInteger = [](mlir::Type type) { return type.isSignlessInteger(); };
  return op->getNumRegions() == 0 && op->getNumResults() == 1 && isInteger(op->getResult(0).getType()) &&
         !mlir::isa<ir::ArgumentOp>(op) && mlir::isPure(op);
}

// Inner loops come first, so what is left in them cannot leave this one either.
void hoistFrom(mlir::Block& block, mlir::scf::ForOp loop) {
  for (mlir::Operation& op : llvm::make_early_inc_range(block)) {
    const auto isOutside = [&](mlir::Value value) { return loop.isDefinedOutsideOfLoop(value); };
    if (isMovable(&op) && llvm::all_of(op.getOperands(), isOutside)) loop.moveOutOfLoop(&op);
    if (!mlir::isa<mlir::scf::IfOp>(op)) continue;
    for (mlir::Region& side : op.getRegions()) {
      if (!side.empty()) hoistFrom(side.front(), loop);
    }
  }
}

struct HoistPass : KernelPass<HoistPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HoistPass)
  static constexpr const char* kArgument = "tenon-hoist";
  static constexpr const char* kDescription = "Move invariant integer arithmetic out of loops";

  void run(mlir::func::FuncOp kernel) {
    kernel.walk([](mlir::scf::ForOp loop) { hoistFrom(*loop.getBody(), loop); });
    mlir::IRRewriter rewriter(&getContext());
    mlir::DominanceInfo dominance;
    mlir::eliminateCommonSubExpressions(rewriter, dominance, kernel);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createHoistPass() { return std::make_unique<HoistPass>(); }

}  // namespace tenon
