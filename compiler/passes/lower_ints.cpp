// Uses the contract as fact: folds what it decides, drops the checks that it proves, and gives each `int` 32 bits
// where its range allows and 64 where it does not.
#include <llvm/ADT/TypeSwitch.h>

#include "compiler/passes/fact_walk.h"
#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

// All that the facts say of one op. It is gathered before any op changes.
struct Findings {
  mlir::Operation* op = nullptr;
  llvm::SmallVector<Range, 3> operands = {};  // at this op, where branches may have narrowed them
  llvm::SmallVector<Range, 1> results = {};
  std::optional<unsigned> sameAsOperand = {};
  bool isRedundant = false;
};

class Analysis : public FactWalk {
 public:
  using FactWalk::FactWalk;

  std::vector<Findings> findings;
  bool isRefused = false;

 private:
  Range rangeOf(mlir::Value value) {
    if (!Symbols::isTracked(value)) return {};
    const Range range = facts().range(symbols()[value]);
    return range.fits(32) ? range : facts().tightRange(symbols()[value]);
  }

  bool holds(TermOp comparison, mlir::Value a, mlir::Value b) {
    return facts().decide(terms().make(comparison, symbols()[a], symbols()[b])) == true;
  }

  // The dispatcher has checked a predicate on shapes. One that the bound values already break is an error.
  bool isSettled(ir::RequireOp op) {
    const Term condition = symbols().conditionOf(op);
    if (!op.getOwner() || !symbols().isShape(condition)) return facts().decide(condition) == true;
    if (terms().constantOf(condition) == 0 && mlir::isa<mlir::func::FuncOp>(op->getParentOp())) {
      op.emitError() << op.getOwnerAttr().getValue() << " requires " << op.getPredicate().getText();
      isRefused = true;
    }
    return true;
  }

  // The arguments come before the contract, and a kernel runs only on values that meet it. That the grid has a block
  // is not among those facts: the simulator reads the operands' shapes for an empty grid too.
  void narrowArguments() {
    for (Findings& earlier : findings) {
      if (mlir::isa<ir::ArgumentOp>(earlier.op)) earlier.results = {rangeOf(earlier.op->getResult(0))};
    }
  }

  void enter(mlir::Operation& op) override {
    if (mlir::isa<ir::LaunchOp>(op)) narrowArguments();
    open_.push_back(findings.size());
    Findings& found = findings.emplace_back(Findings{&op});
    if (auto require = mlir::dyn_cast<ir::RequireOp>(op)) {
      found.isRedundant = isSettled(require);
      return;
    }
    if (mlir::isa<scf::ForOp, ir::ModOp>(op) || mlir::isa<arith::ArithDialect>(op.getDialect())) {
      for (const mlir::Value operand : op.getOperands().take_front(3)) found.operands.push_back(rangeOf(operand));
    }
    if (op.getNumResults() != 1 || !op.getResult(0).getType().isIndex()) return;
    if (mlir::isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
      const unsigned lesser = mlir::isa<arith::MinSIOp>(op) ? 0 : 1;
      if (holds(TermOp::LessEqual, op.getOperand(0), op.getOperand(1))) found.sameAsOperand = lesser;
      if (holds(TermOp::LessEqual, op.getOperand(1), op.getOperand(0))) found.sameAsOperand = 1 - lesser;
    } else if (mlir::isa<ir::ModOp>(op) && found.operands[0].lo >= 0 && found.operands[0].hi < found.operands[1].lo) {
      found.sameAsOperand = 0;
    }
  }

  void leave(mlir::Operation& op) override {
    Findings& found = findings[open_.pop_back_val()];
    for (const mlir::Value result : op.getResults()) found.results.push_back(rangeOf(result));
  }

  llvm::SmallVector<size_t> open_;
};

// Rewrites the ops in program order, so an op's operands already have their final types.
class Lowering {
 public:
  explicit Lowering(mlir::MLIRContext* context) : rewriter_(context) {}

  void lower(const Findings& found) {
    op_ = found.op;
    rewriter_.setInsertionPoint(op_);
    if (found.isRedundant) {
      rewriter_.eraseOp(op_);
      return;
    }
    const bool wasInt = op_->getNumResults() == 1 && op_->getResult(0).getType().isIndex();
    for (auto [result, range] : llvm::zip(op_->getResults(), found.results)) {
      if (result.getType().isIndex()) result.setType(typeFor(range.fits(32)));
      if (const std::optional<int64_t> value = range.constant())
        result.replaceAllUsesWith(constant(result.getType(), *value));
    }
    if (op_->getNumRegions() == 0 && op_->getNumResults() == 1 && found.results[0].constant() &&
        mlir::isMemoryEffectFree(op_)) {
      rewriter_.eraseOp(op_);
    } else if (found.sameAsOperand) {
      replace(op_->getOperand(*found.sameAsOperand));
    } else {
      retype(found, wasInt);
    }
  }

 private:
  mlir::Type typeFor(bool isNarrow) { return rewriter_.getIntegerType(isNarrow ? 32 : 64); }

  template <class Op, class... Arguments>
  mlir::Value create(Arguments... arguments) {
    return Op::create(rewriter_, op_->getLoc(), arguments...);
  }

  mlir::Value constant(mlir::Type type, int64_t value) {
    return create<arith::ConstantOp>(rewriter_.getIntegerAttr(type, value));
  }

  mlir::Value resize(mlir::Value value, mlir::Type type, bool isSigned = true) {
    if (value.getType() == type) return value;
    if (value.getType().getIntOrFloatBitWidth() > type.getIntOrFloatBitWidth())
      return create<arith::TruncIOp>(type, value);
    return isSigned ? create<arith::ExtSIOp>(type, value) : create<arith::ExtUIOp>(type, value);
  }

  void resizeOperand(unsigned index, mlir::Type type) { op_->setOperand(index, resize(op_->getOperand(index), type)); }

  void replace(mlir::Value value, bool isSigned = true) {
    rewriter_.replaceOp(op_, resize(value, op_->getResult(0).getType(), isSigned));
  }

  void retype(const Findings& found, bool wasInt) {
    const bool isNarrow = llvm::all_of(found.operands, [](const Range& range) { return range.fits(32); });
    if (auto loop = mlir::dyn_cast<scf::ForOp>(op_)) {
      // The variable passes the bound by up to a step.
      const mlir::Type type = typeFor(isNarrow && found.operands[1].hi - 1 + found.operands[2].hi <= INT32_MAX);
      loop.getInductionVar().setType(type);
      for (unsigned i = 0; i < 3; ++i) resizeOperand(i, type);
      for (const auto& [i, carried] : llvm::enumerate(loop.getRegionIterArgs())) {
        if (!carried.getType().isIndex()) continue;
        mlir::Value(carried).setType(loop.getResult(i).getType());
        resizeOperand(3 + i, carried.getType());
      }
    } else if (mlir::isa<scf::YieldOp>(op_)) {
      for (const auto& [i, type] : llvm::enumerate(op_->getParentOp()->getResultTypes())) resizeOperand(i, type);
    } else if (mlir::isa<arith::IndexCastOp, arith::IndexCastUIOp>(op_)) {
      replace(op_->getOperand(0), mlir::isa<arith::IndexCastOp>(op_));
    } else if (mlir::isa<arith::CmpIOp>(op_) && op_->getOperand(0).getType() != op_->getOperand(1).getType()) {
      for (unsigned i = 0; i < 2; ++i) resizeOperand(i, typeFor(isNarrow));
    } else if (wasInt && mlir::isa<arith::SelectOp>(op_)) {
      for (unsigned i = 1; i < 3; ++i) resizeOperand(i, op_->getResult(0).getType());
    } else if (wasInt && ir::scopeOf(op_) != ir::Scope::Thread) {
      resizeOperand(0, op_->getResult(0).getType());
    } else if (wasInt && found.operands.size() == 2) {
      const bool shiftsFar = mlir::isa<arith::ShLIOp, arith::ShRSIOp>(op_) && found.operands[1].hi > 31;
      const mlir::Type type = typeFor(isNarrow && found.results[0].fits(32) && !shiftsFar);
      const mlir::Value a = resize(op_->getOperand(0), type);
      replace(binary(a, resize(op_->getOperand(1), type), found.operands[0].lo >= 0));
    }
  }

  mlir::Value binary(mlir::Value a, mlir::Value b, bool isNotNegative) {
    constexpr auto kExact = arith::IntegerOverflowFlags::nsw;
    return llvm::TypeSwitch<mlir::Operation*, mlir::Value>(op_)
        .Case<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp>(
            [&](auto op) { return create<decltype(op)>(a, b, kExact); })
        .Case([&](arith::FloorDivSIOp) {
          return isNotNegative ? create<arith::DivUIOp>(a, b) : create<arith::FloorDivSIOp>(a, b);
        })
        .Case([&](arith::CeilDivSIOp) {
          if (!isNotNegative) return create<arith::CeilDivSIOp>(a, b);
          // Two values below 2^31 have a sum below 2^32, so as an unsigned one it is exact.
          return create<arith::DivUIOp>(create<arith::AddIOp>(a, create<arith::SubIOp>(b, constant(b.getType(), 1))),
                                        b);
        })
        .Case([&](ir::ModOp) {
          if (isNotNegative) return create<arith::RemUIOp>(a, b);
          return create<arith::SubIOp>(a, create<arith::MulIOp>(create<arith::FloorDivSIOp>(a, b), b));
        })
        .Default([&](mlir::Operation* op) {
          return rewriter_.create(op->getLoc(), op->getName().getIdentifier(), {a, b}, a.getType())->getResult(0);
        });
  }

  mlir::IRRewriter rewriter_;
  mlir::Operation* op_ = nullptr;
};

struct LowerIntsPass : KernelPass<LowerIntsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerIntsPass)
  static constexpr const char* kArgument = "tenon-lower-ints";
  static constexpr const char* kDescription = "Fold by the contract's facts, and give each int 32 or 64 bits";

  void run(mlir::func::FuncOp kernel) {
    Analysis analysis(kernel);
    analysis.run();
    if (analysis.isRefused) {
      signalPassFailure();
      return;
    }
    Lowering lowering(&getContext());
    for (const Findings& found : analysis.findings) lowering.lower(found);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createLowerIntsPass() { return std::make_unique<LowerIntsPass>(); }

}  // namespace tenon
