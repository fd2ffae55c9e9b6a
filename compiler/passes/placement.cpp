// Checks the ends of copies, the arrays of tiles, the targets of scatter, and what precedes await_previous.
#include "compiler/passes/placement.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "compiler/passes/clusters.h"
#include "compiler/passes/reject.h"
#include "compiler/passes/slots.h"
#include "dialect/clusters.h"
#include "dialect/tiles.h"

namespace tenon {
namespace {

bool isReadOnly(mlir::Value view) {
  auto operand = mlir::dyn_cast<ir::OperandOp>(ir::shapeOf(view).root);
  return operand && !operand.isWritten();
}

bool isShared(mlir::Value view) { return mlir::isa<ir::SharedOp>(ir::shapeOf(view).root); }

bool isPlainShared(mlir::Value view) { return isShared(view) && !ir::shapeOf(view).root->hasAttr(ir::kSwizzleAttr); }

bool isOnTensorCores(mlir::Operation* op) {
  return mlir::isa<ir::TileProductOp, ir::LoadMatricesOp, ir::StoreMatricesOp>(op);
}

// The layout of such an array is fixed before any dimension is.
void checkTileArray(mlir::Operation* op, mlir::Value view) {
  const ir::ViewShape shape = ir::shapeOf(view);
  const int64_t size = ir::bytesOf(mlir::cast<ir::ViewType>(view.getType()).getElement());
  const int64_t rows = mlir::getConstantIntValue(shape.extents[0]).value_or(1);
  const int64_t columns = mlir::getConstantIntValue(shape.extents[1]).value_or(1);
  if (!isPlainShared(view))
    reject(op, "the compiler chooses how '", shape.name.str(), "' lies in memory, so it can have no swizzle");
  if (rows % ir::kPanelRows != 0 || columns % (ir::kNarrowestPanel / size) != 0) {
    reject(op, "to hold tiles, '", shape.name.str(), "' needs a constant multiple of ", ir::kPanelRows, " rows and of ",
           ir::kNarrowestPanel / size, " columns");
  }
}

void checkTiles(mlir::func::FuncOp kernel) {
  llvm::SmallPtrSet<mlir::Operation*, 4> arrays;
  kernel.walk([&](ir::Instruction op) {
    for (const ir::ViewAccess& access : op.getViewAccesses()) {
      if (isOnTensorCores(op) && !isShared(access.view))
        reject(op, ir::nounOf(op), " needs a shared array or a slot, and '", ir::shapeOf(access.view).name.str(),
               "' is an operand");
      if (!access.isTile() || !isShared(access.view)) continue;
      checkTileArray(op, access.view);
      arrays.insert(ir::shapeOf(access.view).root);
    }
  });
  kernel.walk([&](ir::Instruction op) {
    for (const ir::ViewAccess& access : op.getViewAccesses()) {
      const ir::ViewShape shape = ir::shapeOf(access.view);
      if (access.isTile() || !arrays.contains(shape.root)) continue;
      auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(*op);
      if (mlir::isa<ir::WgmmaOp>(op) || (copy && copy.getBulk()))
        reject(op, "'", shape.name.str(), "' holds tiles, so its rows do not lie as wgmma and copy_bulk need them");
    }
  });
}

void checkMemory(mlir::Operation* op) {
  if (auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op)) {
    if (copy.getBulk() && (!isReadOnly(copy.getSource()) || !isPlainShared(copy.getTarget()))) {
      reject(op, "copy_bulk copies from a read-only operand to a shared array without a swizzle");
    }
    if (!isReadOnly(copy.getSource()) || !isShared(copy.getTarget())) {
      reject(op, "copy_async copies from a read-only operand to a shared array");
    }
    if (ir::shapeOf(copy.getSource()).root->hasAttr(ir::kOverwriterAttr))
      reject(op, "an output may have this operand's memory, so it can be loaded, but not copied asynchronously");
  } else if (auto hint = mlir::dyn_cast<ir::PrefetchOp>(op); hint && !isReadOnly(hint.getView())) {
    reject(op, "prefetch needs a read-only operand");
  } else if (auto product = mlir::dyn_cast<ir::WgmmaOp>(op); product && !isPlainShared(product.getTile())) {
    reject(op, "wgmma reads its tile from a shared array without a swizzle");
  }
}

// Scatters do not race with each other. Under these rules no thread can see which of two came last.
void checkScatters(mlir::func::FuncOp kernel) {
  using Kind = ir::ViewAccess::Kind;
  llvm::SmallPtrSet<mlir::Operation*, 2> targets;
  kernel.walk([&](ir::Instruction op) {
    for (const ir::ViewAccess& access : op.getViewAccesses()) {
      if (access.kind != Kind::Scatter) continue;
      if (isShared(access.view)) reject(op, "scatter writes to an operand, not to a shared array");
      targets.insert(ir::shapeOf(access.view).root);
    }
  });
  kernel.walk([&](ir::Instruction op) {
    for (const ir::ViewAccess& access : op.getViewAccesses()) {
      const ir::ViewShape shape = ir::shapeOf(access.view);
      if (access.kind != Kind::Scatter && targets.contains(shape.root))
        reject(op, "'", shape.name.str(), "' is the target of a scatter, so it can have no other kind of access");
    }
  });
}

// A prefetch may come early: all writes pass through L2, so what it fetches cannot go stale.
void checkStable(mlir::Operation* op) {
  for (const ir::ViewAccess& access : ir::accessesOf(op)) {
    auto operand = mlir::dyn_cast_if_present<ir::OperandOp>(ir::shapeOf(access.view).root);
    if (access.kind == ir::ViewAccess::Kind::Hint || !operand || operand->hasAttr(ir::kStableAttr)) continue;
    reject(op, "'", operand.getName().str(), "' is not stable, so it cannot be accessed before await_previous");
  }
}

}  // namespace

bool needsCallersMemory(mlir::func::FuncOp kernel) {
  bool needs = false;
  kernel.walk([&](mlir::Operation* op) {
    if (auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op)) needs = needs || !isShared(copy.getTarget());
    if (auto product = mlir::dyn_cast<ir::WgmmaOp>(op)) needs = needs || !isShared(product.getTile());
    for (const ir::ViewAccess& access : ir::accessesOf(op))
      needs = needs || (isOnTensorCores(op) && !isShared(access.view));
    needs = needs || mlir::isa<ir::AwaitPreviousOp, ir::AcquireOp, ir::CopyTileOp>(op) || ir::isDistributed(op);
  });
  return needs && kernel->hasAttr(ir::kAloneAttr);
}

void checkPlacement(mlir::func::FuncOp kernel) {
  checkScatters(kernel);
  checkClusters(kernel);
  checkTiles(kernel);
  checkPipelines(kernel);
  bool isEarly = ir::awaitsPrevious(kernel);
  kernel.walk([&](mlir::Operation* op) {
    checkMemory(op);
    if (isEarly) checkStable(op);
    if (!mlir::isa<ir::AwaitPreviousOp>(op)) return;
    // A kernel that could end without waiting would let the one after it overtake the one before it.
    if (op->getParentOp() != kernel) reject(op, "await_previous cannot stand in a branch, in a loop or after a return");
    if (!isEarly) reject(op, "a kernel calls await_previous only once");
    isEarly = false;
  });
}

}  // namespace tenon
