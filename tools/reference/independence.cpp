// Collects, for each array, the axes that all of its accesses index by the loop's variable.
#include "tools/reference/independence.h"

#include "dialect/queries.h"

namespace tenon::reference {

bool hasIndependentRounds(mlir::scf::ForOp loop) {
  struct Use {
    unsigned axes = ~0U;  // a bit for each, from the last
    bool isWritten = false;
  };
  llvm::DenseMap<mlir::Value, Use> uses;
  const auto note = [&](mlir::Value view, mlir::Value index, bool writes) {
    unsigned axes = index == loop.getInductionVar() ? 1 : 0;
    for (int axis = 1; mlir::isa<ir::SubviewOp, ir::DecodedOp>(view.getDefiningOp());
         view = view.getDefiningOp()->getOperand(0)) {
      if (auto subview = view.getDefiningOp<ir::SubviewOp>())
        axes |= (subview.getIndex() == loop.getInductionVar() ? 1U : 0U) << axis++;
    }
    if (!loop.isDefinedOutsideOfLoop(view)) return;
    uses[view].axes &= axes;
    uses[view].isWritten = uses[view].isWritten || writes;
  };
  bool isOrdered = loop.getNumResults() > 0;
  loop.walk([&](mlir::Operation* op) {
    for (const ir::ViewAccess& access : ir::accessesOf(op))
      note(access.view, access.count == 1 ? access.index->get() : nullptr, access.writes());
    if (auto dot = mlir::dyn_cast<ir::DotOp>(op)) {
      note(dot.getA(), nullptr, false);
      note(dot.getB(), nullptr, false);
    }
    auto print = mlir::dyn_cast<ir::PrintOp>(op);
    isOrdered = isOrdered || (print && !print.getExplains()) || mlir::isa<ir::LimitNormOp>(op);
  });
  return !isOrdered &&
         llvm::none_of(llvm::make_second_range(uses), [](const Use& use) { return use.isWritten && use.axes == 0; });
}

}  // namespace tenon::reference
