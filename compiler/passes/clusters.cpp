// Checks how a cluster's blocks reach into each other, and keeps each alive for as long as they do.
#include "compiler/passes/clusters.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "compiler/passes/kernel_pass.h"
#include "compiler/passes/reject.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"
#include "dialect/tiles.h"

namespace tenon {
namespace {

// All parts have one address, so the array's stride must not decide how a row is aligned.
void checkDistributed(ir::SharedOp array) {
  const std::string name = array.getName().str();
  const int64_t blocks = ir::clusterSizeOf(array);
  if (array.getExtents().size() < 2 || mlir::getConstantIntValue(array.getExtents().front()) != blocks) {
    reject(array, "'", name, "' is distributed, so it needs two axes or more, and the first counts the ", blocks,
           blocks == 1 ? " block" : " blocks", " of this kernel's cluster");
  }
  const int64_t stride = mlir::getConstantIntValue(array.getStrides().front()).value_or(1);
  if (stride % ir::kBulkAlignment * ir::bytesOf(array.getType().getElement()) % ir::kBulkAlignment != 0)
    reject(array, "a block's part of '", name, "' must be a constant multiple of ", ir::kBulkAlignment, " bytes");
  if (array->hasAttr(ir::kSwizzleAttr)) reject(array, "a distributed array can have no swizzle");
}

// A slot is then full only when every block has copied its share. That keeps the blocks within one lap of each other.
void checkMulticast(mlir::scf::IfOp filling, const std::string& name) {
  const int64_t rows = ir::kPanelRows * ir::clusterSizeOf(filling);
  const auto refuse = [&](mlir::Operation* op) {
    reject(op, "'", name, "' is multicast, so copy_tile alone fills its slots, outside all branches and loops");
  };
  if (filling.thenBlock()->getOps<ir::CopyTileOp>().empty()) refuse(filling);
  filling.walk([&](mlir::Operation* op) {
    if (llvm::none_of(ir::accessesOf(op), std::mem_fn(&ir::ViewAccess::writes))) return;
    auto copy = mlir::dyn_cast<ir::CopyTileOp>(op);
    if (!copy || copy.getByWarp() || op->getParentOp() != filling) refuse(op);
    if (copy.getRows() % rows != 0)
      reject(op, "each block copies a share of a multicast tile, so it needs a multiple of ", rows, " rows");
  });
}

bool isOwnPart(ir::SubviewOp part) {
  auto rank = part.getIndex().getDefiningOp<ir::ModOp>();
  auto block = rank ? rank.getLhs().getDefiningOp<ir::BlockIndexOp>() : nullptr;
  return block && block.getAxis() == 0 && mlir::getConstantIntValue(rank.getRhs()) == ir::clusterSizeOf(part);
}

bool mayBeRemote(mlir::Value view) {
  for (; auto part = view.getDefiningOp<ir::SubviewOp>(); view = part.getView()) {
    if (ir::isDistributed(part.getView().getDefiningOp())) return !part->hasAttr(ir::kOwnPartAttr);
  }
  return false;
}

bool precedesClusterBarrier(mlir::Operation* op) {
  for (; !mlir::isa<mlir::func::FuncOp>(op); op = op->getParentOp()) {
    for (mlir::Operation* later = op; later != nullptr; later = later->getNextNode()) {
      if (ir::isClusterBarrier(later)) return true;
    }
  }
  return false;
}

// A block's shared memory exists only from its start to its end.
struct JoinClustersPass : KernelPass<JoinClustersPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(JoinClustersPass)
  static constexpr const char* kArgument = "tenon-join-clusters";
  static constexpr const char* kDescription = "Let a cluster's blocks meet at their start and their end";

  static void run(mlir::func::FuncOp kernel) {
    if (ir::clusterSizeOf(kernel) == 1) {
      kernel.walk([](ir::BarrierOp barrier) { barrier.setCluster(false); });
      kernel.walk([](ir::SharedOp array) {
        array->removeAttr(ir::kDistributedAttr);
        array->removeAttr(ir::kMulticastAttr);
      });
      return;
    }
    bool meetsAtStart = false;
    bool meetsAtEnd = false;
    bool multicasts = false;
    bool hasMet = false;
    mlir::Operation* answered = nullptr;
    const mlir::UnitAttr mark = mlir::UnitAttr::get(kernel.getContext());
    kernel.walk([&](mlir::Operation* op) {
      auto part = mlir::dyn_cast<ir::SubviewOp>(op);
      if (part && ir::isDistributed(part.getView().getDefiningOp()) && isOwnPart(part))
        part->setAttr(ir::kOwnPartAttr, mark);
      if (ir::isMulticast(op)) meetsAtStart = meetsAtEnd = multicasts = true;
      hasMet = hasMet || ir::isClusterBarrier(op);
      if (mlir::isa<ir::AwaitPreviousOp>(op) && !meetsAtStart && !hasMet) answered = op;
      if (llvm::none_of(ir::accessesOf(op), [](const ir::ViewAccess& access) { return mayBeRemote(access.view); }))
        return;
      meetsAtStart = true;
      meetsAtEnd = meetsAtEnd || !precedesClusterBarrier(op);
    });
    const ir::LaunchOp launch = *kernel.getOps<ir::LaunchOp>().begin();
    mlir::OpBuilder ops = mlir::OpBuilder::atBlockTerminator(&kernel.front());
    if (meetsAtEnd) ir::BarrierOp::create(ops, kernel.getLoc(), /*cluster=*/true);
    ops.setInsertionPointAfter(launch);
    if (!meetsAtStart) return;
    const auto start = ir::BarrierOp::create(ops, launch->getLoc(), /*cluster=*/true);
    // A multicast also needs to see the others' pipelines set up.
    if (multicasts) return;
    start->setAttr(ir::kRollCallAttr, mark);
    if (answered != nullptr) answered->setAttr(ir::kRollCallAttr, mark);
  }
};

}  // namespace

void checkClusters(mlir::func::FuncOp kernel) {
  kernel.walk([&](mlir::Operation* op) {
    if (ir::isDistributed(op)) checkDistributed(mlir::cast<ir::SharedOp>(op));
    if (ir::AcquireOp slot = ir::slotFilledBy(op); slot && ir::spansCluster(slot))
      checkMulticast(mlir::cast<mlir::scf::IfOp>(op), ir::shapeOf(slot.getPipeline()).name.str());
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      const ir::ViewShape shape = ir::shapeOf(access.view);
      if (ir::isDistributed(shape.root) && !mlir::isa<ir::LoadOp, ir::StoreOp, ir::AtomicOp>(op))
        reject(op, "'", shape.name.str(), "' is distributed, so it has only loads, stores and atomics");
    }
  });
}

std::unique_ptr<mlir::Pass> createJoinClustersPass() { return std::make_unique<JoinClustersPass>(); }

}  // namespace tenon
