// Checks what producers do, and counts the slots that are in use together.
#include "compiler/passes/slots.h"

#include "compiler/passes/producer_slice.h"
#include "compiler/passes/reject.h"
#include "contracts/text.h"
#include "dialect/pipelines.h"

namespace tenon {
namespace {

void checkProducers(mlir::Operation* op, ir::AcquireOp slot) {
  if (mlir::isa<ir::AcquireOp>(op)) reject(op, "a 'produce' cannot stand inside another");
  if (mlir::isa<ir::BarrierOp, ir::BlockAnyOp>(op))
    reject(op, "the producers have no barrier: only they run this block");
  if (mlir::isa<ir::CommitCopiesOp, ir::WaitCopiesOp>(op))
    reject(op, "the producers do not wait for their copies: a slot is handed over when those are done");
  if (auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op); copy && copy.getBulk())
    reject(op, "the producers have no copy_bulk; use copy_tile");
  for (const ir::ViewAccess& access : ir::accessesOf(op)) {
    const ir::ViewShape shape = ir::shapeOf(access.view);
    const bool isAllowed = access.writes()
                               ? ir::slotOf(access.view) == slot && access.kind != ir::ViewAccess::Kind::Atomic
                               : ir::isConstant(shape.root);
    if (isAllowed) continue;
    reject(op, "the producers cannot ", access.writes() ? "change '" : "read '", shape.name.str(),
           "' here: they read operands that the kernel does not write, and write the slot that they fill");
  }
}

constexpr int64_t kEndless = INT32_MAX;

// The most slots that an op can take from the pipeline.
int64_t slotsTakenBy(mlir::Operation& op, mlir::Value pipeline) {
  if (auto acquire = mlir::dyn_cast<ir::AcquireOp>(op)) return acquire.getPipeline() == pipeline ? 1 : 0;
  int64_t most = 0;
  for (mlir::Region& region : op.getRegions()) {
    int64_t count = 0;
    for (mlir::Operation& inner : region.getOps()) count += slotsTakenBy(inner, pipeline);
    most = std::clamp(count, most, kEndless);
  }
  return most > 0 && mlir::isa<mlir::scf::ForOp>(op) ? kEndless : most;
}

void checkStages(ir::AcquireOp acquire, mlir::Operation* lastUse) {
  const int64_t stages = ir::stagesOf(acquire.getPipeline());
  int64_t held = 1;
  for (mlir::Operation* op = acquire; op != lastUse;) {
    op = op->getNextNode();
    held += slotsTakenBy(*op, acquire.getPipeline());
    if (held <= stages) continue;
    const std::string name = ir::shapeOf(acquire.getPipeline()).name.str();
    Diagnostic error = ir::diagnose(
        Rule::Deadlock, op->getLoc(),
        held > kEndless
            ? concat("this loop can go round all stages of '", name, "' while an earlier slot is still in use")
            : concat("this needs ", held, " slots of '", name, "' at once, and it has ", stages,
                     stages == 1 ? " stage" : " stages"));
    error.notes.push_back({ir::traceOf(acquire.getLoc()).front(), "the oldest is taken here"});
    error.notes.push_back({ir::traceOf(lastUse->getLoc()).back(), "and is last used here"});
    throw Error(error);
  }
}

}  // namespace

llvm::MapVector<mlir::Operation*, mlir::Operation*> lastUsesOfSlots(mlir::func::FuncOp kernel) {
  llvm::MapVector<mlir::Operation*, mlir::Operation*> lastUses;
  kernel.walk([&](mlir::Operation* op) {
    if (const ir::AcquireOp slot = ir::slotFilledBy(op)) lastUses[slot] = op;
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      if (const ir::AcquireOp slot = ir::slotOf(access.view))
        lastUses[slot] = slot->getBlock()->findAncestorOpInBlock(*op);
    }
  });
  return lastUses;
}

void checkPipelines(mlir::func::FuncOp kernel) {
  const bool hasProducers = ir::producersOf(kernel) > 0;
  kernel.walk([&](mlir::Operation* op) {
    if (mlir::isa<ir::AcquireOp>(op) && !hasProducers)
      reject(op, "this kernel has nobody to fill a slot; add producers(128) to its launch");
    if (const ir::AcquireOp slot = hasProducers ? ir::slotFilledAround(op) : nullptr) {
      checkProducers(op, slot);
    } else if (mlir::isa<ir::CopyTileOp>(op)) {
      reject(op, "a tile is copied by the producers, in a 'produce' block");
    }
  });
  if (!hasProducers) return;
  const ProducerSlice slice(kernel);
  for (const auto& [acquire, lastUse] : lastUsesOfSlots(kernel))
    checkStages(mlir::cast<ir::AcquireOp>(acquire), lastUse);
}

}  // namespace tenon
