// Fixes what the block is made of: its threads, and where each shared array lies in its arena.
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "compiler/passes/kernel_pass.h"
#include "compiler/passes/overlay.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"
#include "dialect/tiles.h"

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

  // Gives the bytes of all.
  int64_t place(llvm::ArrayRef<ir::SharedOp> arrays) {
    Terms terms;
    SharedRoom room(terms);
    const llvm::SmallVector<int64_t> sizes = llvm::map_to_vector(arrays, [&](ir::SharedOp array) {
      int64_t bytes = ir::bytesOf(array.getType().getElement());
      for (const mlir::Value extent : ir::ownExtentsOf(array)) bytes *= sizeOf(array, extent);
      room.add(array, terms.constant(bytes));
      return static_cast<int64_t>(llvm::alignTo(bytes, 16));
    });
    int64_t end = 0;
    std::map<int32_t, int64_t> endOfSide;
    for (auto [array, bytes] : llvm::zip(arrays, sizes)) {
      int64_t* next = &end;
      for (const int32_t side : llvm::reverse(sidesOf(array))) {
        if (!endOfSide.contains(side))
          endOfSide[side] = endOfSide[side ^ 1] = std::exchange(*next, *next + *terms.constantOf(room.overlayOf(side)));
        next = &endOfSide[side];
      }
      ir::SharedOp(array).setOffset(std::exchange(*next, *next + bytes));
    }
    return end;
  }

  void run(mlir::func::FuncOp kernel) {
    mlir::IRRewriter rewriter(&getContext());
    int64_t threads = 0;
    // Tiles of wgmma come first. Each must start at a multiple of 1024 bytes, as the arena does, and its size is one.
    llvm::SetVector<ir::SharedOp> arrays;
    kernel.walk([&](ir::WgmmaOp op) { arrays.insert(mlir::cast<ir::SharedOp>(ir::shapeOf(op.getTile()).root)); });
    // Arrays of panels follow. Each starts at a multiple of eight rows of its panels, so the widest come first.
    for (int64_t bytes = ir::kWidestPanel; bytes >= ir::kNarrowestPanel; bytes /= 2) {
      kernel.walk([&](ir::SharedOp array) {
        if (ir::panelBytesOf(array) == bytes) arrays.insert(array);
      });
    }
    const int64_t producers = ir::producersOf(kernel);
    kernel.walk([&](mlir::Operation* op) {
      if (auto launch = mlir::dyn_cast<ir::LaunchOp>(op)) {
        threads = sizeOf(op, launch.getThreads());
        for (const llvm::StringRef name : {ir::kResidentAttr, ir::kProducersAttr, ir::kClusterAttr}) {
          if (const mlir::Attribute count = op->getAttr(name)) kernel->setAttr(name, count);
        }
        rewriter.eraseOp(op);
      } else if (auto shared = mlir::dyn_cast<ir::SharedOp>(op)) {
        arrays.insert(shared);
      } else if (mlir::isa<ir::BarrierOp>(op) && !ir::isClusterBarrier(op) && threads == 32) {
        rewriter.setInsertionPoint(op);
        rewriter.replaceOpWithNewOp<ir::WarpBarrierOp>(op);
      }
    });
    int64_t sharedBytes = place(arrays.getArrayRef());
    for (const ir::SharedOp array : llvm::make_filter_range(arrays, ir::isPipeline)) {
      array->setAttr(ir::kBarriersAttr, rewriter.getI64IntegerAttr(sharedBytes));
      sharedBytes += ir::kStageBarrierBytes * ir::stagesOf(array->getResult(0));
    }
    threads += producers;
    if (ir::hasBulkCopies(kernel)) sharedBytes += llvm::divideCeilSigned(threads, 32) * ir::kCopyBarrierBytes;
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
