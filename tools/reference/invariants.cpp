// Puts each loop under a test that it has a round, since taking a row can fault.
#include "tools/reference/invariants.h"

namespace tenon::reference {
namespace {

namespace scf = mlir::scf;

void guard(scf::ForOp loop) {
  mlir::ImplicitLocOpBuilder ops(loop.getLoc(), loop);
  const mlir::Value runs =
      mlir::arith::CmpIOp::create(ops, mlir::arith::CmpIPredicate::slt, loop.getLowerBound(), loop.getUpperBound());
  auto branch = scf::IfOp::create(ops, loop.getResultTypes(), runs, /*addThenBlock=*/true, /*addElseBlock=*/true);
  loop->replaceAllUsesWith(branch);
  ops.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(ops, loop.getInitArgs());
  ops.setInsertionPointToEnd(branch.thenBlock());
  loop->moveBefore(scf::YieldOp::create(ops, loop.getResults()));
}

// What follows such an op may rely on it, and must not fault before it has spoken.
bool checksOrPrints(mlir::Operation& op) {
  return op
      .walk([](mlir::Operation* inner) {
        return mlir::isa<ir::RequireOp, ir::PrintOp>(inner) ? mlir::WalkResult::interrupt()
                                                            : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

}  // namespace

void hoistInvariants(mlir::func::FuncOp function) {
  llvm::SmallVector<scf::ForOp> loops;
  function.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops) {
    guard(loop);
    for (mlir::Operation& op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
      const auto isOutside = [&](mlir::Value value) { return loop.isDefinedOutsideOfLoop(value); };
      const bool isMovable = mlir::isa<ir::SubviewOp, ir::DecodedOp, ir::ActualOp, ir::RequireOp>(op) ||
                             (op.getNumRegions() == 0 && mlir::isPure(&op));
      if (isMovable && llvm::all_of(op.getOperands(), isOutside)) {
        loop.moveOutOfLoop(&op);
      } else if (checksOrPrints(op)) {
        break;
      }
    }
  }
}

}  // namespace tenon::reference
