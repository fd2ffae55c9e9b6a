// Collects a kernel's predicates, its motifs' shape predicates under their guards, and its launch.
#include "compiler/passes/describe.h"

#include <set>
#include <utility>

#include "compiler/passes/overlay.h"
#include "compiler/passes/placement.h"
#include "compiler/passes/symbols.h"
#include "contracts/sources.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"

namespace tenon {
namespace {

class Describer {
 public:
  Describer(mlir::func::FuncOp kernel, Symbols& symbols, KernelContract& contract)
      : contract_(contract), symbols_(symbols), name_(kernel.getName().str()) {
    walk(kernel.getBody().front(), terms_.constant(1));
  }

 private:
  // A condition on shapes alone that holds whenever `condition` has the value `truth`.
  Term shapePart(Term condition, bool truth, int depth = 0) {
    if (symbols_.isShape(condition)) return truth ? condition : terms_.make(TermOp::Not, condition);
    const TermNode node = terms_[condition];
    const bool isLogical = node.op == TermOp::Not || node.op == TermOp::And || node.op == TermOp::Or;
    if (!isLogical || depth > 4 * kMaxNesting) return terms_.constant(1);
    if (node.op == TermOp::Not) return shapePart(node.a, !truth, depth + 1);
    if (const auto known = shapeParts_.find({condition, truth}); known != shapeParts_.end()) return known->second;
    const Term a = shapePart(node.a, truth, depth + 1);
    const Term b = shapePart(node.b, truth, depth + 1);
    return shapeParts_[{condition, truth}] =
               terms_.make((node.op == TermOp::And) == truth ? TermOp::And : TermOp::Or, a, b);
  }

  Stated stated(mlir::Operation* op) const {
    std::vector<Location> trace = ir::traceOf(op->getLoc());
    // Nobody wrote the call of a motif that runs alone.
    if (trace.size() > 1 && op->getParentOfType<mlir::func::FuncOp>()->hasAttr(ir::kAloneAttr)) trace.pop_back();
    return {"", trace.front(), name_, {trace.begin() + 1, trace.end()}};
  }

  void require(ir::RequireOp op, Term guard) {
    if (!op.getOwner()) return;
    const Term condition = symbols_.conditionOf(op);
    if (!symbols_.isShape(condition)) return;
    const Term holds = terms_.make(TermOp::Or, terms_.make(TermOp::Not, guard), condition);
    if (terms_.constantOf(holds) == 1) return;
    Clause clause{stated(op), holds};
    clause.predicate.text = op.getPredicate().getText();
    clause.predicate.owner = op.getOwnerAttr().str();
    if (!seen_.emplace(holds, describe(clause.predicate.location)).second) return;
    for (const auto& [name, value] : llvm::zip(op.getPredicate().getVariables(), op.getValues())) {
      clause.values.emplace_back(name.str(), symbols_[value]);
    }
    for (const mlir::NamedAttribute constant : op.getPredicate().getConstants()) {
      const int64_t value = mlir::cast<mlir::IntegerAttr>(constant.getValue()).getInt();
      clause.values.emplace_back(constant.getName().str(), terms_.constant(value));
    }
    contract_.clauses.push_back(std::move(clause));
  }

  Term constantSize(mlir::Operation* op, mlir::Value size, const char* what) {
    if (symbols_.isSpecialized(symbols_[size])) return symbols_[size];
    throw Error(ir::diagnose(Rule::Type, op->getLoc(),
                             concat(what,
                                    " must be a constant: it may depend only on types, tuning values and the "
                                    "dimensions named in 'specialize'")));
  }

  void launch(ir::LaunchOp op) {
    for (int axis = 0; axis < 3; ++axis) {
      contract_.grid[axis] = symbols_[op.getOperand(axis)];
      if (symbols_.isShape(contract_.grid[axis])) continue;
      throw Error(ir::diagnose(Rule::Type, op.getLoc(), "a grid may depend only on what a contract may read"));
    }
    threads_ = terms_.make(TermOp::Add, constantSize(op, op.getThreads(), "a block's size"),
                           terms_.constant(ir::producersOf(op)));
    contract_.limitLaunch(stated(op), threads_);
    contract_.limitCluster(stated(op), ir::clusterSizeOf(op));
    if (auto blocks = op->getAttrOfType<mlir::IntegerAttr>(ir::kResidentAttr)) resident_ = blocks.getInt();
    if (op->hasAttr(ir::kFitsSharedAttr)) askedRoom_ = stated(op);
  }

  Stated roomFor(mlir::Operation* op) const {
    Stated limit = stated(op);
    limit.rule = Rule::LaunchLimit;
    return askedRoom_.value_or(limit);
  }

  // In a branch that the shapes rule out, a negative extent does no harm and takes no room.
  void limitExtent(ir::SharedOp op, Term extent, Term guard) {
    const Term holds = terms_.make(TermOp::Or, terms_.make(TermOp::Not, guard),
                                   terms_.make(TermOp::LessEqual, terms_.constant(0), extent));
    if (terms_.constantOf(holds) == 1) return;
    Clause clause{stated(op), holds, {{"shared_extent", extent}}};
    clause.predicate.text = "shared_extent >= 0";
    clause.predicate.rule = Rule::LaunchLimit;
    contract_.clauses.push_back(std::move(clause));
  }

  void shared(ir::SharedOp op, Term guard) {
    Term bytes = terms_.constant(ir::bytesOf(op.getType().getElement()));
    for (const mlir::Value extent : ir::ownExtentsOf(op)) {
      const Term length = constantSize(op, extent, "the size of a shared array");
      limitExtent(op, length, guard);
      bytes = terms_.make(TermOp::Mul, bytes, terms_.make(TermOp::Max, length, terms_.constant(0)));
    }
    if (ir::isPipeline(op))
      bytes = terms_.make(TermOp::Add, bytes, terms_.constant(ir::kStageBarrierBytes * ir::stagesOf(op)));
    contract_.limitShared(roomFor(op), room_.add(op, bytes));
  }

  // Like an array, the barriers take their room wherever the copy stands.
  void countCopyBarriers(ir::CopyAsyncOp op) {
    if (!op.getBulk() || std::exchange(hasCopyBarriers_, true)) return;
    const Term warps = terms_.make(TermOp::CeilDiv, threads_, terms_.constant(32));
    contract_.limitShared(roomFor(op), terms_.make(TermOp::Mul, warps, terms_.constant(ir::kCopyBarrierBytes)));
  }

  // So does a product take its registers.
  void countRegisters(mlir::Operation* op) {
    const int64_t sums = ir::lengthOf(op->getResult(0).getType());
    if (sums <= mostSums_) return;
    mostSums_ = sums;
    contract_.limitRegisters(stated(op), sums, threads_, resident_);
  }

  void checkTileLength(ir::WgmmaOp op) {
    const int64_t length = op.getViewAccesses().front().count;
    if (terms_.constantOf(symbols_[ir::shapeOf(op.getTile()).extents.back()]) == length) return;
    throw Error(ir::diagnose(Rule::Type, op.getLoc(),
                             concat("with ", op.getSums().getType().getNumElements(), " sums, wgmma needs a tile of ",
                                    length, " elements")));
  }

  void walk(mlir::Block& block, Term guard) {
    for (mlir::Operation& op : block) {
      if (auto each = mlir::dyn_cast<ir::RequireOp>(op)) require(each, guard);
      if (auto each = mlir::dyn_cast<ir::LaunchOp>(op)) launch(each);
      if (auto each = mlir::dyn_cast<ir::SharedOp>(op)) shared(each, guard);
      if (auto each = mlir::dyn_cast<ir::CopyAsyncOp>(op)) countCopyBarriers(each);
      if (auto each = mlir::dyn_cast<ir::WgmmaOp>(op)) checkTileLength(each);
      if (mlir::isa<ir::WgmmaOp, ir::TileProductOp>(op) && ir::scopeOf(&op) == ir::Scope::WarpGroup)
        countRegisters(&op);
      if (mlir::isa<ir::ThreadOp, ir::BlockIndexOp, ir::GridSizeOp>(op) && !hasLaunch_) {
        throw Error(ir::diagnose(Rule::Type, op.getLoc(), "there are no threads or blocks before the launch"));
      }
      hasLaunch_ = hasLaunch_ || mlir::isa<ir::LaunchOp>(op);
      for (mlir::Region& region : op.getRegions()) {
        if (region.empty()) continue;
        auto branch = mlir::dyn_cast<mlir::scf::IfOp>(op);
        const Term taken = branch ? shapePart(symbols_[branch.getCondition()], region.getRegionNumber() == 0) : guard;
        walk(region.front(), branch ? terms_.make(TermOp::And, guard, taken) : guard);
      }
    }
  }

  KernelContract& contract_;
  Terms& terms_ = contract_.terms;
  Symbols& symbols_;
  std::string name_;
  SharedRoom room_{terms_};
  Term threads_ = terms_.constant(0);
  int64_t resident_ = 0;
  int64_t mostSums_ = 0;
  std::optional<Stated> askedRoom_;
  bool hasLaunch_ = false;
  bool hasCopyBarriers_ = false;
  std::map<std::pair<Term, bool>, Term> shapeParts_;
  std::set<std::pair<Term, std::string>> seen_;
};

}  // namespace

void describeKernel(mlir::func::FuncOp kernel, Symbols& symbols, KernelContract& contract) {
  checkPlacement(kernel);
  const Describer describer(kernel, symbols, contract);
}

KernelContract describeKernel(mlir::func::FuncOp kernel) {
  KernelContract contract;
  Symbols symbols(kernel, contract);
  describeKernel(kernel, symbols, contract);
  return contract;
}

}  // namespace tenon
