// Finds a kernel's features in one walk.
#include "compiler/cuda/features.h"

#include <llvm/ADT/SetOperations.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "dialect/pipelines.h"

namespace tenon::cuda {
namespace {

namespace scf = mlir::scf;

// Appends what decides how often the op's regions run.
void appendControls(mlir::Operation* op, llvm::SmallVectorImpl<mlir::Value>& values) {
  if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) values.push_back(branch.getCondition());
  if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
    values.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    for (ir::StopIfOp stop : loop.getOps<ir::StopIfOp>()) values.push_back(stop.getCondition());
  }
}

// Whether they follow by arithmetic from the request, the block, the warp and the variables of loops that do.
bool areSameInWarp(llvm::SmallVector<mlir::Value> pending) {
  llvm::DenseSet<mlir::Value> seen;
  while (!pending.empty()) {
    const mlir::Value value = pending.pop_back_val();
    if (!seen.insert(value).second) continue;
    mlir::Operation* op = value.getDefiningOp();
    if (const scf::ForOp loop = scf::getForInductionVarOwner(value)) {
      appendControls(loop, pending);
    } else if (op == nullptr || op->getNumRegions() > 0 || mlir::isa<ir::ThreadOp>(op) ||
               !mlir::isMemoryEffectFree(op)) {
      return false;
    } else if (!warpsPerQuotient(op)) {
      llvm::append_range(pending, op->getOperands());
    }
  }
  return true;
}

// Whether a load of `array` may run before `place` with no barrier of the block between them. It looks back through
// each enclosing body, and then through a loop's previous round.
bool followsLoad(mlir::Operation* place, mlir::Operation* array) {
  const auto isBarrier = [](mlir::Operation& op) { return mlir::isa<ir::BarrierOp>(op); };
  const auto hasLoad = [&](mlir::Operation& op) {
    const auto stopAtLoad = [&](ir::LoadOp load) {
      return ir::shapeOf(load.getView()).root == array ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
    };
    return op.walk(stopAtLoad).wasInterrupted();
  };
  for (; !mlir::isa<mlir::func::FuncOp>(place); place = place->getParentOp()) {
    const auto end = place->getBlock()->rend();
    const auto before = std::next(place->getReverseIterator());
    const auto barrier = std::find_if(before, end, isBarrier);
    if (std::any_of(before, barrier, hasLoad)) return true;
    if (barrier != end) return false;
    const auto last = place->getBlock()->rbegin();
    if (mlir::isa<scf::ForOp>(place->getParentOp()) && std::any_of(last, std::find_if(last, end, isBarrier), hasLoad))
      return true;
  }
  return false;
}

}  // namespace

std::optional<int64_t> warpsPerQuotient(mlir::Operation* op) {
  auto division = mlir::dyn_cast<mlir::arith::DivUIOp>(op);
  if (!division || !division.getLhs().getDefiningOp<ir::ThreadOp>()) return std::nullopt;
  const int64_t divisor = mlir::getConstantIntValue(division.getRhs()).value_or(1);
  return divisor > 0 && divisor % 32 == 0 ? std::optional(divisor / 32) : std::nullopt;
}

Features::Features(mlir::func::FuncOp kernel) {
  llvm::DenseSet<mlir::Operation*> written;
  llvm::DenseSet<mlir::Operation*> bulkTargets;
  llvm::DenseSet<mlir::Operation*> tiles;
  llvm::SmallVector<mlir::Value> controls;
  kernel.walk([&](mlir::Operation* op) {
    if (mlir::isa<ir::CommitCopiesOp, ir::WaitCopiesOp>(op)) {
      for (mlir::Operation* around = op; around != kernel; around = around->getParentOp())
        appendControls(around, controls);
    }
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      if (access.writes() && access.kind != ir::ViewAccess::Kind::Copy) written.insert(ir::shapeOf(access.view).root);
    }
    if (auto operand = mlir::dyn_cast<ir::OperandOp>(op)) hasPromises = hasPromises || ir::hasPromise(operand);
    if (auto product = mlir::dyn_cast<ir::WgmmaOp>(op)) tiles.insert(ir::shapeOf(product.getTile()).root);
    for (const ir::ViewAccess& tile : mlir::isa<ir::TileProductOp>(op) ? ir::accessesOf(op) : ir::ViewAccesses()) {
      hasWgmma = true;
      // A pipeline has fences of its own.
      if (mlir::Operation* array = ir::shapeOf(tile.view).root; !ir::isPipeline(array)) tiles.insert(array);
    }
    if (auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op)) {
      (copy.getBulk() ? bulkTargets : written).insert(ir::shapeOf(copy.getTarget()).root);
      hasSmallCopies = hasSmallCopies || !copy.getBulk();
      if (copy.getBulk() && followsLoad(op, ir::shapeOf(copy.getTarget()).root)) copiesAfterLoads.insert(op);
    }
  });
  hasBulkCopies = !bulkTargets.empty();
  hasWgmma = hasWgmma || !tiles.empty();
  waitsTogether = hasBulkCopies && ir::threadsOf(kernel) % 32 == 0 && areSameInWarp(std::move(controls));
  fencesTiles = llvm::set_intersects(written, tiles);
  fencesBulkTargets = llvm::set_intersects(written, bulkTargets);
}

bool refillsAfterLoads(mlir::scf::IfOp branch) {
  mlir::Operation* before = branch->getPrevNode();
  while (before != nullptr && mlir::isPure(before)) before = before->getPrevNode();
  return mlir::isa_and_nonnull<ir::WarpBarrierOp>(before) && mlir::isa<mlir::scf::ForOp>(branch->getParentOp()) &&
         branch.walk([](ir::CopyAsyncOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

}  // namespace tenon::cuda
