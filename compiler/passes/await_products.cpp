// Follows the running products through each block.
#include "compiler/passes/await_products.h"

#include "dialect/tiles.h"

namespace tenon {
namespace {

class Running {
 public:
  explicit Running(mlir::Block& block) {
    for (mlir::Operation& op : llvm::make_early_inc_range(block)) {
      auto product = mlir::dyn_cast<ir::TileProductOp>(op);
      // Products that add to the same registers run in order, and need no wait between them.
      const mlir::Value continued = product && product.getSums().hasOneUse() ? product.getSums() : nullptr;
      size_t count = products_.size();
      while (count > 0 && &op != block.getTerminator() && !notices(op, products_[count - 1], continued)) --count;
      finish(count, op);
      for (mlir::Region& region : op.getRegions()) {
        if (!region.empty()) const Running inner(region.front());
      }
      if (product) {
        llvm::erase(products_, continued);
        products_.push_back(product);
      } else if (auto wait = mlir::dyn_cast<ir::AwaitProductOp>(op)) {
        wait.replaceAllUsesWith(wait.getValue());
        wait.erase();
      }
    }
  }

 private:
  // After a barrier, other threads may write its tiles. And a slot that it holds may be the one that comes round again.
  static bool notices(mlir::Operation& op, mlir::Value sums, mlir::Value continued) {
    const auto readsFrom = [&](mlir::Value pipeline) {
      return llvm::any_of(ir::tilesOfChain(sums), [&](const ir::ViewAccess& tile) {
        return ir::shapeOf(tile.view).root == pipeline.getDefiningOp();
      });
    };
    const auto stopIfNoticing = [&](mlir::Operation* inner) {
      auto acquire = mlir::dyn_cast<ir::AcquireOp>(inner);
      const bool isNoticing = (ir::isBarrier(inner) && ir::scopeOf(inner) == ir::Scope::Block) ||
                              (acquire && readsFrom(acquire.getPipeline())) ||
                              (sums != continued && llvm::is_contained(inner->getOperands(), sums));
      return isNoticing ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
    };
    return op.walk(stopIfNoticing).wasInterrupted();
  }

  void finish(size_t count, mlir::Operation& before) {
    mlir::OpBuilder ops(&before);
    for (mlir::Value sums : llvm::ArrayRef(products_).take_front(count)) {
      auto wait = ir::AwaitProductOp::create(ops, before.getLoc(), sums.getType(), sums, /*isPlaced=*/true,
                                             /*staysBehind=*/mlir::isa<ir::AwaitProductOp>(before));
      sums.replaceAllUsesExcept(wait, wait);
    }
    products_.erase(products_.begin(), products_.begin() + count);
  }

  llvm::SmallVector<mlir::Value> products_;  // oldest first
};

}  // namespace

void awaitProducts(mlir::func::FuncOp kernel) { const Running running(kernel.front()); }

}  // namespace tenon
