// What each kind of op adds to the facts.
#include "compiler/passes/fact_walk.h"

#include <numeric>

#include "dialect/queries.h"

namespace tenon {

void FactWalk::run() {
  for (const auto& [symbol, domain] : symbols_.domains()) facts_.narrow(symbol, domain);
  walk(kernel_.getBody().front());
}

void FactWalk::assumeIndex(Term index, Term first, Term end) {
  facts_.assume(terms().make(TermOp::LessEqual, first, index));
  facts_.assume(terms().make(TermOp::Less, index, end));
}

void FactWalk::walkLoop(mlir::scf::ForOp loop) {
  const Term first = symbols_[loop.getLowerBound()];
  const Term index = symbols_[loop.getInductionVar()];
  const auto mark = facts_.mark();
  const Range offset = Range::congruent(facts_.range(symbols_[loop.getStep()]).divisor(), 0);
  const Range steps = transfer(TermOp::Add, facts_.range(first), offset);
  facts_.narrow(index, Range::congruent(steps.modulus, steps.residue));
  assumeIndex(index, first, symbols_[loop.getUpperBound()]);
  walk(*loop.getBody());
  facts_.rewind(mark);
}

void FactWalk::walkBranch(mlir::scf::IfOp branch) {
  const Term condition = symbols_[branch.getCondition()];
  const std::optional<bool> decided = facts_.decide(condition);
  std::vector<std::optional<Range>> results(branch.getNumResults());
  for (mlir::Region& side : branch->getRegions()) {
    if (side.empty()) continue;
    const bool truth = side.getRegionNumber() == 0;
    const auto mark = facts_.mark();
    facts_.assume(condition, truth);
    walk(side.front());
    for (const auto& [value, result] : llvm::zip(side.front().back().getOperands(), results)) {
      if (!Symbols::isTracked(value) || decided == !truth) continue;
      const Range range = facts_.range(symbols_[value]);
      result = result ? join(*result, range) : range;
    }
    facts_.rewind(mark);
  }
  for (const auto& [value, range] : llvm::zip(branch.getResults(), results)) {
    if (range) facts_.narrow(symbols_[value], *range);
  }
}

int64_t FactWalk::alignmentOf(mlir::Value view) {
  mlir::Operation* root = ir::shapeOf(view).root;
  const int64_t size = ir::bytesOf(mlir::cast<ir::ViewType>(view.getType()).getElement());
  if (auto operand = mlir::dyn_cast<ir::OperandOp>(root)) {
    int64_t least = size;
    if (operand->hasAttr(ir::kPlaneAttr)) {
      const int64_t stride = facts_.range(symbols_[operand.getStrides().back()]).divisor();
      least = std::gcd<int64_t, int64_t>(kMatrixAlignment, stride % kMatrixAlignment * size);
    }
    return std::max(least, facts_.range(symbols_.alignmentOf(operand)).divisor());
  }
  int64_t strides = 0;
  for (const mlir::Value stride : mlir::cast<ir::SharedOp>(root).getStrides()) {
    strides = std::gcd(strides, facts_.range(symbols_[stride]).divisor());
  }
  return std::gcd<int64_t, int64_t>(16, strides % 16 * size);
}

void FactWalk::walk(mlir::Block& block) {
  for (mlir::Operation& op : block) {
    enter(op);
    if (auto require = mlir::dyn_cast<ir::RequireOp>(op)) {
      facts_.assume(symbols_.conditionOf(require));
    } else if (auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op)) {
      walkLoop(loop);
    } else if (auto branch = mlir::dyn_cast<mlir::scf::IfOp>(op)) {
      walkBranch(branch);
    } else if (auto alignment = mlir::dyn_cast<ir::AlignmentOp>(op)) {
      facts_.narrow(symbols_[alignment], Range::congruent(alignmentOf(alignment.getView()), 0));
    } else if (ir::sharingOf(&op) == ir::Sharing::Exchanged && Symbols::isTracked(op.getResult(0))) {
      // Every lane comes here, so what is known of this lane's value is known of each.
      facts_.narrow(symbols_[op.getResult(0)], facts_.range(symbols_[op.getOperand(0)]));
    } else if (auto scan = mlir::dyn_cast<ir::WarpScanOp>(op); scan && Symbols::isTracked(scan)) {
      const Range each = facts_.range(symbols_[scan.getValue()]);
      facts_.narrow(symbols_[scan], transfer(TermOp::Mul, Range::between(each.lo, each.hi), Range::between(1, 32)));
    } else if (auto launch = mlir::dyn_cast<ir::LaunchOp>(op)) {
      const Term zero = terms().constant(0);
      for (int axis = 0; axis < 3; ++axis) assumeIndex(symbols_.block(axis), zero, symbols_[launch.getOperand(axis)]);
      assumeIndex(symbols_.thread(), zero, symbols_[launch.getThreads()]);
    }
    leave(op);
  }
}

}  // namespace tenon
