// Reads clusters off the IR.
#include "dialect/clusters.h"

#include "dialect/pipelines.h"

namespace tenon::ir {

int64_t clusterSizeOf(mlir::Operation* op) { return launchCountOf(op, kClusterAttr).value_or(1); }

bool spansCluster(mlir::Operation* op) {
  auto slot = mlir::isa<CopyTileOp>(op) ? slotFilledAround(op) : mlir::dyn_cast<AcquireOp>(op);
  return slot ? isMulticast(slot.getPipeline().getDefiningOp()) : isClusterBarrier(op);
}

}  // namespace tenon::ir
