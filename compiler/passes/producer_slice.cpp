// Marks backwards from the ops that fill slots.
#include "compiler/passes/producer_slice.h"

#include "contracts/text.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"

namespace tenon {
namespace {

namespace scf = mlir::scf;

// Each producer repeats what the consumer of its number computes, so both must get the same.
bool isRepeatable(mlir::Operation* op) {
  return !mlir::isa<ir::TileProductOp, ir::WgmmaOp>(op) &&
         llvm::all_of(ir::accessesOf(op),
                      [](const ir::ViewAccess& access) { return ir::isConstant(ir::shapeOf(access.view).root); });
}

}  // namespace

ProducerSlice::ProducerSlice(mlir::func::FuncOp kernel) {
  ops_.insert(kernel);
  kernel.walk([&](mlir::Operation* op) {
    if (mlir::isa<ir::AwaitPreviousOp, ir::ReleaseNextOp>(op)) keep(op);
    if (!ir::slotFilledBy(op) && !ir::isClusterBarrier(op)) return;
    op->walk([&](mlir::Operation* inner) {
      keep(inner);
      need(inner->getResults());
    });
    while (!pending_.empty()) {
      const mlir::Value value = pending_.pop_back_val();
      mlir::Operation* source = value.getDefiningOp();
      if (source != nullptr && !op->isAncestor(source) && !isRepeatable(source)) {
        Diagnostic error =
            ir::diagnose(Rule::Type, source->getLoc(),
                         "the producers need this value, and cannot have it: they read only operands that "
                         "the kernel does not write");
        error.notes.push_back({ir::traceOf(op->getLoc()).front(),
                               ir::isClusterBarrier(op) ? "it decides whether they come to this barrier"
                                                        : "it decides what is produced here, or whether it is"});
        throw Error(error);
      }
      keepSourcesOf(value);
    }
  });
}

void ProducerSlice::need(mlir::ValueRange values) {
  for (const mlir::Value value : values) {
    if (values_.insert(value).second) pending_.push_back(value);
  }
}

void ProducerSlice::keep(mlir::Operation* op) {
  if (op->hasTrait<mlir::OpTrait::IsTerminator>() || !ops_.insert(op).second) return;
  keep(op->getParentOp());
  if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
    need({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    for (const ir::StopIfOp stop : loop.getOps<ir::StopIfOp>()) keep(stop);
  } else if (!mlir::isa<ir::BlockAnyOp>(op)) {
    need(op->getOperands());
  }
}

void ProducerSlice::keepSourcesOf(mlir::Value value) {
  if (auto carried = mlir::dyn_cast<mlir::BlockArgument>(value)) {
    auto loop = mlir::cast<scf::ForOp>(carried.getOwner()->getParentOp());
    if (carried != loop.getInductionVar()) need(loop.getTiedLoopResult(carried));
    return;
  }
  const auto result = mlir::cast<mlir::OpResult>(value);
  const unsigned number = result.getResultNumber();
  keep(result.getOwner());
  if (auto loop = mlir::dyn_cast<scf::ForOp>(result.getOwner())) {
    need({loop.getInitArgs()[number], loop.getYieldedValues()[number]});
  } else if (auto branch = mlir::dyn_cast<scf::IfOp>(result.getOwner())) {
    need({branch.thenYield().getOperand(number), branch.elseYield().getOperand(number)});
  }
}

}  // namespace tenon
