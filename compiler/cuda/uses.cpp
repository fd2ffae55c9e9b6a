// Marks backwards from the ops that write or order memory.
#include "compiler/cuda/uses.h"

#include "compiler/cuda/addresses.h"
#include "dialect/pipelines.h"

namespace tenon::cuda {
namespace {

// The dialect gives more ops an effect, for the simulator's sake.
bool hasEffectOnGpu(mlir::Operation* op) {
  if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op)) return ir::isUnbounded(loop);
  if (mlir::isa<ir::Instruction>(op))
    return op->getNumResults() == 0 || ir::isBarrier(op) ||
           llvm::any_of(ir::accessesOf(op), std::mem_fn(&ir::ViewAccess::writes));
  return !mlir::isa<ir::RequireOp, ir::PrintOp, ir::OperandOp, ir::SharedOp, ir::SubviewOp, ir::StopIfOp, ir::PinOp,
                    mlir::scf::IfOp>(op) &&
         !mlir::isMemoryEffectFree(op);
}

}  // namespace

Uses::Uses(mlir::func::FuncOp kernel) {
  live_.insert(kernel);
  kernel.getBody().walk([&](mlir::Operation* op) {
    if (hasEffectOnGpu(op)) keep(op);
  });
  while (!pending_.empty()) {
    const mlir::Value value = pending_.back();
    pending_.pop_back();
    keepSourcesOf(value);
  }
}

mlir::Operation* Uses::soleUserOf(mlir::Value value) const {
  mlir::Operation* user = users_.lookup(value);
  for (mlir::Operation* op = user; op != nullptr && op->getBlock() != value.getParentBlock(); op = op->getParentOp()) {
    if (mlir::isa<mlir::scf::ForOp>(op->getParentOp())) return nullptr;
  }
  return user;
}

void Uses::keep(mlir::Operation* op) {
  if (!live_.insert(op).second) return;
  keep(op->getParentOp());
  if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op)) {
    for (const mlir::Value bound : {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()}) use(bound, op);
    for (ir::StopIfOp stop : loop.getOps<ir::StopIfOp>()) {
      if (stop.stopsLoop()) keep(stop);
    }
  } else if (const auto places = placesOf(op); !places.empty()) {
    const ir::ViewAccesses accesses = ir::accessesOf(op);
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      const auto isPlace = [&](const ir::ViewAccess& each) {
        return each.index == &operand || (each.index != nullptr && each.view == operand.get());
      };
      if (llvm::none_of(accesses, isPlace)) use(operand.get(), op);
    }
    for (const auto& [view, index] : places) usePlace(op, view, index);
  } else if (!mlir::isa<ir::OperandOp, ir::SharedOp>(op)) {
    for (const mlir::Value operand : op->getOperands()) use(operand, op);
  }
  if (auto copy = mlir::dyn_cast<ir::TensorCopyOp>(op)) {
    use(ir::stageOf(copy.getTarget()), op);
    use(ir::shapeOf(copy.getSource()).strides.front(), op);
  }
  if (auto alignment = mlir::dyn_cast<ir::AlignmentOp>(op)) {
    const ir::ViewShape shape = ir::shapeOf(alignment.getView());
    for (const auto& [extent, stride] : llvm::zip(llvm::drop_end(shape.extents), shape.strides)) {
      use(extent, op);
      use(stride, op);
    }
  }
  if (auto subview = mlir::dyn_cast<ir::SubviewOp>(op)) {
    const ir::ViewShape shape = ir::shapeOf(subview.getView());
    if (shape.root == nullptr) failUsage("a view that is chosen at run time has no CUDA form");
    use(shape.strides.front(), op);
  }
}

void Uses::usePlace(mlir::Operation* access, mlir::Value view, mlir::Value index) {
  const std::optional<Address> address = splitAddress(access, view, index);
  if (ir::SubviewOp row = rowOfPanels(view)) {
    for (const mlir::Value part : {mlir::Value(row.getView()), mlir::Value(row.getIndex()), index}) use(part, access);
    return;
  }
  if (!address) {
    use(view, access);
    use(index, access);
    return;
  }
  for (const Summand& summand : llvm::concat<const Summand>(address->fixed, address->moving)) {
    use(summand.index, access);
    if (summand.stride) use(summand.stride, access);
  }
}

void Uses::use(mlir::Value value, mlir::Operation* user) {
  const auto [entry, isFirst] = users_.try_emplace(value, user);
  if (isFirst) {
    pending_.push_back(value);
  } else {
    entry->second = nullptr;
  }
}

void Uses::keepSourcesOf(mlir::Value value) {
  if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(value)) {
    auto loop = mlir::dyn_cast<mlir::scf::ForOp>(argument.getOwner()->getParentOp());
    if (loop && argument != loop.getInductionVar()) keepCarried(loop, argument.getArgNumber() - 1);
    return;
  }
  const auto result = mlir::cast<mlir::OpResult>(value);
  const unsigned index = result.getResultNumber();
  keep(result.getOwner());
  if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(result.getOwner())) {
    use(loop.getRegionIterArg(index), loop);
  } else if (auto branch = mlir::dyn_cast<mlir::scf::IfOp>(result.getOwner())) {
    for (mlir::scf::YieldOp yield : {branch.thenYield(), branch.elseYield()}) use(yield.getOperand(index), yield);
  }
}

void Uses::keepCarried(mlir::scf::ForOp loop, unsigned index) {
  use(loop.getInitArgs()[index], loop);
  use(loop.getYieldedValues()[index], loop.getBody()->getTerminator());
}

}  // namespace tenon::cuda
