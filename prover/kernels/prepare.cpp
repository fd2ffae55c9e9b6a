// The prover knows an `int` by its term, and any other value only by its identity. These rewrites make the most of
// both.
#include "prover/kernels/prepare.h"

#include <llvm/ADT/ScopedHashTable.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/IRMapping.h>

#include "compiler/passes/describe.h"
#include "dialect/pipelines.h"
#include "prover/kernels/votes.h"

namespace tenon::prover {
namespace {

namespace arith = mlir::arith;

constexpr int64_t kMostRounds = 64;
constexpr int64_t kMostRoundsOfChoices = 8;
constexpr int64_t kMostUnrolledOps = 4096;
constexpr int kMostNestedFields = 5;
constexpr llvm::StringLiteral kKeptAttr = "tenon.kept";
constexpr llvm::StringLiteral kSlotAttr = "tenon.slot";
constexpr llvm::StringLiteral kDispatchedAttr = "tenon.dispatched";

// Unrolled, each round of such a loop doubles the cases.
bool choosesCarriedInts(mlir::scf::ForOp loop) {
  return llvm::any_of(loop.getYieldedValues(), [](mlir::Value value) {
    return value.getType().isIndex() && mlir::isa_and_present<mlir::scf::IfOp, arith::SelectOp>(value.getDefiningOp());
  });
}

void unroll(mlir::scf::ForOp loop, bool unrollsChoices) {
  const auto small = [](mlir::Value value) {
    const std::optional<int64_t> constant = mlir::getConstantIntValue(value);
    return constant >= INT32_MIN && constant <= INT32_MAX ? constant : std::nullopt;
  };
  const std::optional<int64_t> first = small(loop.getLowerBound());
  const std::optional<int64_t> end = small(loop.getUpperBound());
  const std::optional<int64_t> step = small(loop.getStep());
  if (!first || !end || step < 1 || llvm::none_of(loop.getResults(), Symbols::isTracked)) return;
  const int64_t rounds = (*end - *first + *step - 1) / *step;
  int64_t size = 0;
  // A shared array is one array for all rounds, so its loop must stay.
  loop.walk([&](mlir::Operation* op) { size += mlir::isa<ir::SharedOp>(op) ? kMostUnrolledOps : 1; });
  // So must a loop without rounds, as the contract may read what only its body has.
  if (rounds < 1 || rounds > kMostRounds || rounds * size > kMostUnrolledOps) return;
  if (!unrollsChoices && rounds > kMostRoundsOfChoices && choosesCarriedInts(loop)) {
    loop->setDiscardableAttr(kKeptAttr, mlir::UnitAttr::get(loop.getContext()));
    return;
  }

  mlir::IRRewriter rewriter(loop);
  llvm::SmallVector<mlir::Value> carried = loop.getInitArgs();
  for (int64_t index = *first; index < *end; index += *step) {
    mlir::IRMapping mapping;
    mapping.map(loop.getRegionIterArgs(), carried);
    mapping.map(loop.getInductionVar(), arith::ConstantIndexOp::create(rewriter, loop.getLoc(), index).getResult());
    for (mlir::Operation& op : loop.getBody()->without_terminator()) rewriter.clone(op, mapping);
    for (auto [value, yielded] : llvm::zip(carried, loop.getYieldedValues())) value = mapping.lookupOrDefault(yielded);
  }
  rewriter.replaceOp(loop, carried);
}

// No two slots that are in use together are the same stage, so each `produce` can have an array of its own.
void separateSlots(ir::AcquireOp acquire) {
  auto pipeline = acquire.getPipeline().getDefiningOp<ir::SharedOp>();
  for (mlir::Operation* slot : llvm::make_early_inc_range(acquire.getStage().getUsers())) {
    mlir::IRRewriter rewriter(slot);
    rewriter
        .replaceOpWithNewOp<ir::SharedOp>(slot, slot->getResult(0).getType(), pipeline.getNameAttr(),
                                          pipeline.getExtents().drop_front(), pipeline.getStrides().drop_front(),
                                          mlir::IntegerAttr())
        ->setDiscardableAttr(kSlotAttr, rewriter.getUnitAttr());
  }
}

// Builds the `int` that an element integer stands for. Each has one opaque form, the signed one.
class Widener {
 public:
  explicit Widener(mlir::Operation* before) : ops_(before->getLoc(), before) {}

  mlir::Value widen(mlir::Value value, bool isSigned, int depth = 0) {
    if (value.getType().isInteger(64)) return widenLong(value);
    const int64_t count = int64_t{1} << value.getType().getIntOrFloatBitWidth();
    mlir::Operation* op = depth < kMostNestedFields ? value.getDefiningOp() : nullptr;
    const std::optional<int64_t> second =
        op != nullptr && op->getNumOperands() == 2 ? mlir::getConstantIntValue(op->getOperand(1)) : std::nullopt;
    mlir::Value whole;  // equal to the value modulo `count`
    if (const std::optional<int64_t> known = mlir::getConstantIntValue(value)) {
      return constant(isSigned ? *known : *known & (count - 1));
    }
    if (mlir::isa_and_present<arith::IndexCastOp>(op)) {
      whole = op->getOperand(0);
    } else if (mlir::isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op)) {
      whole = widen(op->getOperand(0), !mlir::isa<arith::ExtUIOp>(op), depth + 1);
    } else if (mlir::isa_and_present<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp,
                                     arith::MaxUIOp>(op)) {
      whole = combine(op, depth + 1);
    } else if (mlir::isa_and_present<arith::AndIOp>(op) && second) {
      whole = arith::AndIOp::create(ops_, widen(op->getOperand(0), false, depth + 1), constant(*second & (count - 1)));
    } else if (mlir::isa_and_present<arith::ShRUIOp, arith::ShRSIOp>(op) && second >= 0 && second < 32) {
      const mlir::Value shifted = widen(op->getOperand(0), mlir::isa<arith::ShRSIOp>(op), depth + 1);
      whole = arith::FloorDivSIOp::create(ops_, shifted, constant(int64_t{1} << *second));
    } else {
      whole = arith::IndexCastOp::create(ops_, ops_.getIndexType(), value);
      if (isSigned) return whole;
    }
    const mlir::Value half = constant(isSigned ? count / 2 : 0);
    return arith::SubIOp::create(
        ops_, ir::ModOp::create(ops_, ops_.getIndexType(), arith::AddIOp::create(ops_, whole, half), constant(count)),
        half);
  }

 private:
  // An i64 is signed, and has the range of an int. Its arithmetic wraps, and stays opaque.
  mlir::Value widenLong(mlir::Value value) {
    if (const std::optional<int64_t> known = mlir::getConstantIntValue(value)) return constant(*known);
    mlir::Operation* op = value.getDefiningOp();
    if (mlir::isa_and_present<arith::IndexCastOp>(op)) return op->getOperand(0);
    if (mlir::isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op))
      return widen(op->getOperand(0), mlir::isa<arith::ExtSIOp>(op));
    return arith::IndexCastOp::create(ops_, ops_.getIndexType(), value);
  }

  mlir::Value combine(mlir::Operation* op, int depth) {
    const bool isSigned = !mlir::isa<arith::MinUIOp, arith::MaxUIOp>(op);
    const mlir::Value a = widen(op->getOperand(0), isSigned, depth);
    const mlir::Value b = widen(op->getOperand(1), isSigned, depth);
    if (mlir::isa<arith::AddIOp>(op)) return arith::AddIOp::create(ops_, a, b);
    if (mlir::isa<arith::SubIOp>(op)) return arith::SubIOp::create(ops_, a, b);
    if (mlir::isa<arith::MinSIOp, arith::MinUIOp>(op)) return arith::MinSIOp::create(ops_, a, b);
    return arith::MaxSIOp::create(ops_, a, b);
  }

  mlir::Value constant(int64_t value) { return arith::ConstantIndexOp::create(ops_, value); }

  mlir::ImplicitLocOpBuilder ops_;
};

void widenElements(mlir::Operation* op) {
  if (op->getNumOperands() == 0) return;
  const mlir::Type type = op->getOperand(0).getType();
  if (!type.isSignlessInteger() || type.isInteger(1)) return;
  if (mlir::isa<arith::IndexCastOp, arith::IndexCastUIOp>(op)) {
    op->getResult(0).replaceAllUsesWith(Widener(op).widen(op->getOperand(0), mlir::isa<arith::IndexCastOp>(op)));
    op->erase();
  } else if (auto comparison = mlir::dyn_cast<arith::CmpIOp>(op)) {
    using enum arith::CmpIPredicate;
    const arith::CmpIPredicate predicate = comparison.getPredicate();
    const bool isUnsigned = predicate == ult || predicate == ule;
    for (mlir::OpOperand& operand : op->getOpOperands()) operand.set(Widener(op).widen(operand.get(), !isUnsigned));
    if (isUnsigned) comparison.setPredicate(predicate == ult ? slt : sle);
  }
}

struct SameValue : llvm::DenseMapInfo<mlir::Operation*> {
  using Equivalence = mlir::OperationEquivalence;

  // MLIR has no const operations.
  static mlir::Operation* plain(const mlir::Operation* op) { return const_cast<mlir::Operation*>(op); }

  static unsigned getHashValue(const mlir::Operation* op) {
    return Equivalence::computeHash(plain(op), Equivalence::directHashValue, Equivalence::ignoreHashValue,
                                    Equivalence::IgnoreLocations);
  }
  static bool isEqual(const mlir::Operation* a, const mlir::Operation* b) {
    const auto isMarker = [](const mlir::Operation* op) { return op == getEmptyKey() || op == getTombstoneKey(); };
    return a == b || (!isMarker(a) && !isMarker(b) &&
                      Equivalence::isEquivalentTo(plain(a), plain(b), Equivalence::IgnoreLocations));
  }
};
using Numbering = llvm::ScopedHashTable<mlir::Operation*, mlir::Operation*, SameValue>;

// An access or a predicate that repeats an earlier one is safe if that one is.
bool isRepeatable(mlir::Operation& op) {
  if (auto load = mlir::dyn_cast<ir::LoadOp>(op)) {
    return ir::isConstant(ir::shapeOf(load.getView()).root);
  }
  if (auto size = mlir::dyn_cast<ir::GridSizeOp>(op)) return !ir::countsProducers(size);
  // Two copies of a float's computation can round differently: one may become an `fma`, or be folded on the host.
  if (mlir::isa<arith::ArithFastMathInterface>(op) && !mlir::isa<arith::CmpFOp, arith::ExtFOp>(op)) return false;
  return mlir::isa<ir::SubviewOp, ir::RequireOp>(op) ||
         (op.getNumResults() == 1 && op.getNumRegions() == 0 && mlir::isMemoryEffectFree(&op));
}

void numberValues(mlir::Block& block, Numbering& numbering) {
  const Numbering::ScopeTy scope(numbering);
  for (mlir::Operation& op : llvm::make_early_inc_range(block)) {
    for (mlir::Region& region : op.getRegions()) {
      if (!region.empty()) numberValues(region.front(), numbering);
    }
    if (!isRepeatable(op)) continue;
    if (mlir::Operation* earlier = numbering.lookup(&op)) {
      op.replaceAllUsesWith(earlier);
      op.erase();
    } else {
      numbering.insert(&op, &op);
    }
  }
}

}  // namespace

KernelContract prepare(mlir::func::FuncOp kernel, bool unrollsChoices) {
  KernelContract contract;
  Symbols symbols(kernel, contract);
  describeKernel(kernel, symbols, contract);
  kernel.walk([&](ir::RequireOp require) {
    if (require.getOwner() && symbols.isShape(symbols.conditionOf(require)))
      require->setDiscardableAttr(kDispatchedAttr, mlir::UnitAttr::get(require.getContext()));
  });
  llvm::SmallVector<ir::AcquireOp> slots;
  kernel.walk([&](ir::AcquireOp acquire) { slots.push_back(acquire); });
  llvm::for_each(slots, separateSlots);
  kernel.walk([&](mlir::scf::ForOp loop) { unroll(loop, unrollsChoices); });
  countVotesByScans(kernel);
  kernel.walk(widenElements);
  Numbering numbering;
  numberValues(kernel.getBody().front(), numbering);
  return contract;
}

bool couldUnrollMore(mlir::func::FuncOp kernel) {
  bool could = false;
  kernel.walk([&](mlir::scf::ForOp loop) { could = could || loop->hasAttr(kKeptAttr); });
  return could;
}

bool isSlot(mlir::Operation* root) { return root->getDiscardableAttr(kSlotAttr) != nullptr; }

bool isDispatched(ir::RequireOp require) { return require->getDiscardableAttr(kDispatchedAttr) != nullptr; }

}  // namespace tenon::prover
