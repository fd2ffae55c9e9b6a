// Makes two sequences of a kernel with producers: one for them, and one for the consumers, which are its own threads.
// Both follow the source's control flow, and count the slots of each pipeline as they go.
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/IRMapping.h>

#include "compiler/passes/kernel_pass.h"
#include "compiler/passes/producer_slice.h"
#include "compiler/passes/slots.h"
#include "dialect/pipelines.h"

namespace tenon {
namespace {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

// How a pipeline's slots are written and read. Tensor copies and `wgmma` go through the async proxy, and need a fence
// after the ordinary accesses that they follow.
struct Traffic {
  bool hasStores = false;
  bool hasSmallCopies = false;
  bool hasTensorCopies = false;
  bool hasLoads = false;
  bool hasProducts = false;

  void note(mlir::Operation* op, const ir::ViewAccess& access) {
    if (access.kind == ir::ViewAccess::Kind::Copy) {
      (mlir::isa<ir::TensorCopyOp>(op) ? hasTensorCopies : hasSmallCopies) = true;
    } else if (access.writes()) {
      hasStores = true;
    } else {
      (access.isTile() ? hasProducts : hasLoads) = true;
    }
  }
};

// What both roles know of the source.
struct Script {
  explicit Script(mlir::func::FuncOp kernel) : slice(kernel) {
    for (const auto& [acquire, lastUse] : lastUsesOfSlots(kernel))
      releases[lastUse].push_back(mlir::cast<ir::AcquireOp>(acquire));
    kernel.walk([&](mlir::Operation* op) {
      if (auto acquire = mlir::dyn_cast<ir::AcquireOp>(op)) {
        pipelines.try_emplace(acquire.getPipeline());
        for (mlir::Operation* around = op; around != kernel; around = around->getParentOp())
          takesFrom[around].insert(acquire.getPipeline());
      }
      for (const ir::ViewAccess& access : ir::accessesOf(op)) {
        if (ir::AcquireOp slot = ir::slotOf(access.view)) pipelines[slot.getPipeline()].note(op, access);
      }
    });
  }

  ProducerSlice slice;
  llvm::MapVector<mlir::Value, Traffic> pipelines;
  llvm::DenseMap<mlir::Operation*, llvm::SmallVector<ir::AcquireOp>> releases;  // after each op
  llvm::DenseMap<mlir::Operation*, llvm::SmallSetVector<mlir::Value, 2>> takesFrom;
};

// Copies the source for one role. A pipeline's *turn* counts its slots modulo two laps, so it gives stage and parity.
class Role {
 public:
  Role(const Script& script, mlir::Block& into, int64_t firstThread)
      : script_(script), ops_(mlir::OpBuilder::atBlockTerminator(&into)), firstThread_(firstThread) {}

  void run(llvm::iterator_range<mlir::Block::iterator> source, mlir::Location location) {
    location_ = location;
    for (const mlir::Value pipeline : llvm::make_first_range(script_.pipelines)) turns_[pipeline] = number(0);
    copy(source);
    if (!isProducer() || llvm::none_of(script_.pipelines, [](const auto& each) { return each.second.hasSmallCopies; }))
      return;
    // A thread must outlive its copies.
    create<ir::CommitCopiesOp>();
    create<ir::WaitCopiesOp>(0);
  }

 private:
  bool isProducer() const { return firstThread_ > 0; }

  template <class Op, class... Arguments>
  Op create(Arguments&&... arguments) {
    return Op::create(ops_, location_, std::forward<Arguments>(arguments)...);
  }

  mlir::Value number(int64_t value) {
    return create<arith::ConstantOp>(ops_.getI32IntegerAttr(static_cast<int32_t>(value)));
  }
  mlir::Value copyOf(mlir::Value value) const { return copies_.lookupOrDefault(value); }

  // A check that the producers have the values for is a fact that they can use too.
  bool runs(mlir::Operation& op) const {
    if (!isProducer()) return !ir::slotFilledBy(&op);
    const auto isAtHand = [&](mlir::Value value) {
      return copies_.contains(value) || script_.slice.needs(value) || value.getDefiningOp<ir::ArgumentOp>();
    };
    return script_.slice.contains(&op) || mlir::isa<arith::ConstantOp>(op) ||
           (mlir::isa<ir::RequireOp>(op) && llvm::all_of(op.getOperands(), isAtHand));
  }

  void copy(llvm::iterator_range<mlir::Block::iterator> source) {
    for (mlir::Operation& op : source) {
      location_ = op.getLoc();
      if (runs(op)) copy(op);
      if (isProducer()) continue;
      for (ir::AcquireOp slot : script_.releases.lookup(&op)) {
        const Traffic traffic = script_.pipelines.lookup(slot.getPipeline());
        if (traffic.hasLoads && traffic.hasTensorCopies) create<ir::ProxyFenceOp>();
        create<ir::ArriveOp>(slot.getPipeline(), copyOf(slot.getStage()));
      }
    }
  }

  void copy(mlir::Operation& op) {
    if (auto acquire = mlir::dyn_cast<ir::AcquireOp>(op)) {
      take(acquire);
    } else if (const ir::AcquireOp slot = ir::slotFilledBy(&op)) {
      fill(slot, mlir::cast<scf::IfOp>(op));
    } else if (op.getNumRegions() > 0) {
      copyControl(op);
    } else if (auto vote = mlir::dyn_cast<ir::BlockAnyOp>(op); vote && script_.slice.contains(vote)) {
      const mlir::Value own =
          isProducer() ? create<arith::ConstantOp>(ops_.getBoolAttr(false)) : copyOf(vote.getCondition());
      copies_.map(vote.getResult(), create<ir::BlockAnyOp>(vote.getType(), own, /*withProducers=*/true).getResult());
    } else if (!mlir::isa<ir::PublishOp>(op)) {
      if (auto thread = mlir::dyn_cast<ir::ThreadOp>(ops_.clone(op, copies_)); thread && isProducer())
        thread.setFirst(firstThread_);
    }
  }

  // On the first lap the producers wait for the phase before the first, which counts as ended.
  void take(ir::AcquireOp acquire) {
    const mlir::Value pipeline = acquire.getPipeline();
    const int64_t stages = ir::stagesOf(pipeline);
    const mlir::Value turn = turns_.at(pipeline);
    const mlir::Value isFirstLap = create<arith::CmpIOp>(arith::CmpIPredicate::ult, turn, number(stages));
    const mlir::Value stage = create<arith::SelectOp>(isFirstLap, turn, create<arith::SubIOp>(turn, number(stages)));
    const mlir::Value firstParity = number(isProducer() ? 1 : 0);
    const mlir::Value parity = create<arith::SelectOp>(isFirstLap, firstParity, number(isProducer() ? 0 : 1));
    const Traffic traffic = script_.pipelines.lookup(pipeline);
    // A shuffle shows `ptxas` that the descriptors of `wgmma` can be computed in the warp's uniform registers.
    const bool isDescribed = !isProducer() && traffic.hasProducts;
    copies_.map(acquire.getStage(), isDescribed ? create<ir::ShuffleOp>(stage.getType(), stage, number(0)) : stage);
    create<ir::AwaitPhaseOp>(pipeline, stage, parity, /*full=*/!isProducer());
    if (!isProducer() && traffic.hasSmallCopies && traffic.hasProducts) create<ir::ProxyFenceOp>();

    const mlir::Value isLast = create<arith::CmpIOp>(arith::CmpIPredicate::eq, turn, number(2 * stages - 1));
    const mlir::Value next = create<arith::AddIOp>(turn, number(1));
    turns_[pipeline] = create<arith::SelectOp>(isLast, number(0), next);
  }

  void fill(ir::AcquireOp slot, scf::IfOp filling) {
    copy(filling.thenBlock()->without_terminator());
    location_ = filling.getLoc();
    const Traffic traffic = script_.pipelines.lookup(slot.getPipeline());
    if (traffic.hasStores && (traffic.hasProducts || traffic.hasTensorCopies)) create<ir::ProxyFenceOp>();
    create<ir::ArriveOp>(slot.getPipeline(), copyOf(slot.getStage()), /*full=*/true, traffic.hasSmallCopies);
  }

  // The copy of a loop or a branch gives those of its results that the role needs, and then its pipelines' turns.
  llvm::SmallVector<mlir::Value> wanted(mlir::Operation& op, mlir::ValueRange values) const {
    llvm::SmallVector<mlir::Value> kept;
    for (const auto& [value, result] : llvm::zip_equal(values, op.getResults())) {
      if (!isProducer() || script_.slice.needs(result)) kept.push_back(value);
    }
    return kept;
  }

  llvm::SmallVector<mlir::Value> gather(mlir::Operation& op, mlir::ValueRange values) const {
    auto all = llvm::map_to_vector(wanted(op, values), [&](mlir::Value value) { return copyOf(value); });
    for (const mlir::Value pipeline : script_.takesFrom.lookup(&op)) all.push_back(turns_.at(pipeline));
    return all;
  }

  void scatter(mlir::Operation& op, mlir::ValueRange originals, mlir::ValueRange values) {
    const llvm::SmallVector<mlir::Value> kept = wanted(op, originals);
    for (auto [original, value] : llvm::zip(kept, values)) {
      if (mlir::isa<mlir::BlockArgument>(value)) mlir::Value(value).setLoc(original.getLoc());
      copies_.map(original, value);
    }
    for (const auto& [pipeline, turn] : llvm::zip(script_.takesFrom.lookup(&op), values.drop_front(kept.size())))
      turns_[pipeline] = turn;
  }

  void copyRegion(mlir::Operation& op, mlir::Block& from, mlir::Block& into) {
    const mlir::OpBuilder::InsertionGuard guard(ops_);
    ops_.setInsertionPointToEnd(&into);
    copy(from.without_terminator());
    scf::YieldOp::create(ops_, op.getLoc(), gather(op, from.getTerminator()->getOperands()));
  }

  void copyControl(mlir::Operation& op) {
    if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
      auto own = create<scf::ForOp>(copyOf(loop.getLowerBound()), copyOf(loop.getUpperBound()), copyOf(loop.getStep()),
                                    gather(op, loop.getInitArgs()), [](auto&&...) {});
      own.getInductionVar().setLoc(loop.getInductionVar().getLoc());
      copies_.map(loop.getInductionVar(), own.getInductionVar());
      scatter(op, loop.getRegionIterArgs(), own.getRegionIterArgs());
      copyRegion(op, *loop.getBody(), *own.getBody());
      scatter(op, op.getResults(), own.getResults());
      return;
    }
    auto branch = mlir::cast<scf::IfOp>(op);
    auto types = llvm::map_to_vector(wanted(op, op.getResults()), [](mlir::Value result) { return result.getType(); });
    types.append(script_.takesFrom.lookup(&op).size(), ops_.getI32Type());
    auto own = create<scf::IfOp>(types, copyOf(branch.getCondition()), /*addThenBlock=*/true,
                                 /*addElseBlock=*/branch.elseBlock() != nullptr);
    const auto before = turns_;
    for (const auto& [from, into] : llvm::zip(op.getRegions(), own->getRegions())) {
      turns_ = before;
      if (!from.empty()) copyRegion(op, from.front(), into.front());
    }
    scatter(op, op.getResults(), own.getResults());
  }

  const Script& script_;
  mlir::OpBuilder ops_;
  int64_t firstThread_;
  mlir::Location location_ = ops_.getUnknownLoc();
  mlir::IRMapping copies_;
  llvm::DenseMap<mlir::Value, mlir::Value> turns_;
};

// A block starts with all the registers that its share of a multiprocessor allows, and the consumers get those that the
// producers give up.
void tradeRegisters(ir::LaunchOp launch, int64_t consumers, scf::IfOp roles) {
  constexpr int64_t kRegisterFile = 65536;
  constexpr int64_t kGranule = 8;
  constexpr int64_t kMost = 248;
  const auto kept = launch->getAttrOfType<mlir::IntegerAttr>(ir::kProducerRegistersAttr);
  const auto resident = launch->getAttrOfType<mlir::IntegerAttr>(ir::kResidentAttr);
  const int64_t producers = ir::producersOf(launch);
  const int64_t atStart =
      kRegisterFile / ((consumers + producers) * (resident ? resident.getInt() : 1)) / kGranule * kGranule;
  if (!kept || atStart >= kMost) return;
  const int64_t gained =
      std::min(kMost - atStart, (atStart - kept.getInt()) * producers / consumers / kGranule * kGranule);
  if (gained <= 0) return;
  mlir::OpBuilder ops = mlir::OpBuilder::atBlockBegin(roles.thenBlock());
  ir::SetRegistersOp::create(ops, launch.getLoc(), kept.getInt(), /*grows=*/false);
  ops.setInsertionPointToStart(roles.elseBlock());
  ir::SetRegistersOp::create(ops, launch.getLoc(), atStart + gained, /*grows=*/true);
  if (!resident) launch->setAttr(ir::kResidentAttr, ops.getI64IntegerAttr(1));
}

// Both roles must see the pipelines. Their shapes are constants.
void hoistPipelines(mlir::func::FuncOp kernel, ir::LaunchOp launch) {
  mlir::OpBuilder ops(launch);
  kernel.walk([&](ir::SharedOp array) {
    if (!ir::isPipeline(array)) return;
    for (mlir::OpOperand& size : array->getOpOperands()) size.set(ops.clone(*size.get().getDefiningOp())->getResult(0));
    array->moveBefore(launch);
  });
}

struct SplitRolesPass : KernelPass<SplitRolesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SplitRolesPass)
  static constexpr const char* kArgument = "tenon-split-roles";
  static constexpr const char* kDescription = "Part producers from consumers, and join them by barriers";

  static void run(mlir::func::FuncOp kernel) {
    if (ir::producersOf(kernel) == 0) return;
    ir::LaunchOp launch = *kernel.getOps<ir::LaunchOp>().begin();
    hoistPipelines(kernel, launch);
    const Script script(kernel);
    const int64_t consumers = mlir::getConstantIntValue(launch.getThreads()).value_or(0);

    mlir::OpBuilder ops = mlir::OpBuilder::atBlockTerminator(&kernel.front());
    auto isProducer = ir::IsProducerOp::create(ops, launch.getLoc(), ops.getI1Type());
    auto roles = scf::IfOp::create(ops, launch.getLoc(), isProducer, /*withElseRegion=*/true);
    const auto source = llvm::make_range(std::next(launch->getIterator()), isProducer->getIterator());
    Role(script, *roles.thenBlock(), consumers).run(source, launch.getLoc());
    Role(script, *roles.elseBlock(), 0).run(source, launch.getLoc());
    while (isProducer->getPrevNode() != launch) isProducer->getPrevNode()->erase();
    tradeRegisters(launch, consumers, roles);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createSplitRolesPass() { return std::make_unique<SplitRolesPass>(); }

}  // namespace tenon
