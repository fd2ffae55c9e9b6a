// Spreads the reasons to differ along the uses, until no value gains one.
#include "prover/kernels/uniformity.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "dialect/queries.h"
#include "prover/kernels/effects.h"

namespace tenon::prover {

namespace scf = mlir::scf;

Uniformity::Uniformity(mlir::func::FuncOp kernel) {
  while (std::exchange(hasGrown_, false)) kernel.walk([&](mlir::Operation* op) { visit(op); });
}

unsigned Uniformity::reasonsOf(mlir::ValueRange values) const {
  unsigned all = 0;
  for (const mlir::Value value : values) all |= reasons_.lookup(value);
  return all;
}

unsigned Uniformity::reasonsOf(mlir::Operation& op) const {
  constexpr int64_t kLanes = 32;
  const unsigned inherited = reasonsOf(op.getOperands());
  if (op.getNumOperands() == 2 && op.getOperand(0).getDefiningOp<ir::ThreadOp>()) {
    const int64_t divisor = mlir::getConstantIntValue(op.getOperand(1)).value_or(0);
    if (mlir::isa<ir::ModOp>(op) && divisor > 0 && kLanes % divisor == 0) return kLane;
    if (mlir::isa<mlir::arith::FloorDivSIOp>(op) && divisor > 0 && divisor % kLanes == 0) return kWarp;
  }
  if (ir::sharingOf(&op) == ir::Sharing::Uniform) return ir::scopeOf(&op) == ir::Scope::Block ? 0 : inherited & kWarp;
  auto load = mlir::dyn_cast<ir::LoadOp>(op);
  const bool isFunction = load ? ir::isConstant(ir::shapeOf(load.getView()).root)
                               : isFunctionOfOperands(op) || mlir::isa<ir::BlockIndexOp>(op);
  return isFunction ? inherited : kLane | kWarp;
}

void Uniformity::add(mlir::Value value, unsigned reasons) {
  if ((reasons & ~reasons_.lookup(value)) == 0) return;
  reasons_[value] |= reasons;
  hasGrown_ = true;
}

void Uniformity::visit(mlir::Operation* op) {
  if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
    add(loop.getInductionVar(), reasonsOf({loop.getLowerBound(), loop.getStep()}));
    for (const auto& [carried, first, next, last] :
         llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs(), loop.getYieldedValues(), loop.getResults())) {
      add(carried, reasonsOf({first, next}));
      add(last, reasonsOf({carried, loop.getInductionVar(), loop.getUpperBound()}));
    }
  } else if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
    for (const mlir::OpResult result : op->getResults()) {
      const unsigned number = result.getResultNumber();
      add(result, reasonsOf({branch.getCondition(), branch.thenYield().getOperand(number),
                             branch.elseYield().getOperand(number)}));
    }
  } else {
    for (const mlir::Value result : op->getResults()) add(result, reasonsOf(*op));
  }
}

}  // namespace tenon::prover
