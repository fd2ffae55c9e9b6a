// Fixes what the block is made of: its threads, and where each shared array lies in its arena.
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

struct LayOutPass : KernelPass<LayOutPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LayOutPass)
  static constexpr const char* kArgument = "tenon-lay-out";
  static constexpr const char* kDescription = "Place shared arrays, and weaken a one-warp block's barriers";

  int64_t sizeOf(mlir::Operation* user, mlir::Value size) {
    if (const std::optional<int64_t> value = mlir::getConstantIntValue(size)) return std::max<int64_t>(*value, 0);
    user->emitError("this size is no constant");
    signalPassFailure();
    return 0;
  }

  void run(mlir::func::FuncOp kernel) {
    mlir::IRRewriter rewriter(&getContext());
    int64_t threads = 0;
    int64_t sharedBytes = 0;
    kernel.walk([&](mlir::Operation* op) {
      if (auto launch = mlir::dyn_cast<ir::LaunchOp>(op)) {
        threads = sizeOf(op, launch.getThreads());
        rewriter.eraseOp(op);
      } else if (auto shared = mlir::dyn_cast<ir::SharedOp>(op)) {
        int64_t bytes = ir::bytesOf(shared.getType().getElement());
        for (const mlir::Value extent : shared.getExtents()) bytes *= sizeOf(op, extent);
        shared.setOffset(sharedBytes);
        sharedBytes += static_cast<int64_t>(llvm::alignTo(bytes, 16));
      } else if (mlir::isa<ir::BarrierOp>(op) && threads == 32) {
        rewriter.setInsertionPoint(op);
        rewriter.replaceOpWithNewOp<ir::WarpBarrierOp>(op);
      }
    });
    kernel->setAttr(ir::kThreadsAttr, rewriter.getI64IntegerAttr(threads));
    kernel->setAttr(ir::kSharedBytesAttr, rewriter.getI64IntegerAttr(sharedBytes));
    // What only the grid needed is dead now.
    for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(kernel.getBody().front()))) {
      if (mlir::isOpTriviallyDead(&op)) rewriter.eraseOp(&op);
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createLayOutPass() { return std::make_unique<LayOutPass>(); }

}  // namespace tenon
