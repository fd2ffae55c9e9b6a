// Reads pipelines, slots and producers off the IR.
#include "dialect/pipelines.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

namespace tenon::ir {

int64_t stagesOf(mlir::Value pipeline) {
  return mlir::getConstantIntValue(shapeOf(pipeline).extents.front()).value_or(0);
}

int64_t producersOf(mlir::Operation* op) { return launchCountOf(op, kProducersAttr).value_or(0); }

mlir::Value stageOf(mlir::Value view) {
  for (; auto subview = view.getDefiningOp<SubviewOp>(); view = subview.getView()) {
    if (isPipeline(subview.getView().getDefiningOp())) return subview.getIndex();
  }
  return nullptr;
}

AcquireOp slotOf(mlir::Value view) {
  const mlir::Value stage = stageOf(view);
  return stage ? stage.getDefiningOp<AcquireOp>() : nullptr;
}

AcquireOp slotFilledBy(mlir::Operation* op) {
  auto branch = mlir::dyn_cast<mlir::scf::IfOp>(op);
  return branch ? branch.getCondition().getDefiningOp<AcquireOp>() : nullptr;
}

AcquireOp slotFilledAround(mlir::Operation* op) {
  while ((op = op->getParentOp()) != nullptr) {
    if (const AcquireOp slot = slotFilledBy(op)) return slot;
  }
  return nullptr;
}

int64_t teamOf(mlir::Operation* op) {
  const Scope scope = scopeOf(op);
  return scope == Scope::Block && slotFilledAround(op) ? producersOf(op) : static_cast<int64_t>(scope);
}

}  // namespace tenon::ir
