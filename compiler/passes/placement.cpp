// Checks the ends of copies, the tiles of wgmma, the targets of scatter, and what precedes await_previous.
#include "compiler/passes/placement.h"

#include "dialect/queries.h"

namespace tenon {
namespace {

template <class... Parts>
[[noreturn]] void reject(mlir::Operation* op, const Parts&... parts) {
  throw Error(ir::diagnose(Rule::Type, op->getLoc(), concat(parts...)));
}

bool isReadOnly(mlir::Value view) {
  auto operand = mlir::dyn_cast<ir::OperandOp>(ir::shapeOf(view).root);
  return operand && !operand.isWritten();
}

bool isShared(mlir::Value view) { return mlir::isa<ir::SharedOp>(ir::shapeOf(view).root); }

bool isPlainShared(mlir::Value view) { return isShared(view) && !ir::shapeOf(view).root->hasAttr(ir::kSwizzleAttr); }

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
    needs = needs || mlir::isa<ir::AwaitPreviousOp>(op);
  });
  return needs && kernel->hasAttr(ir::kAloneAttr);
}

void checkPlacement(mlir::func::FuncOp kernel) {
  checkScatters(kernel);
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
