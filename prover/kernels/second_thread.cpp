// Finds what an opaque value is a function of.
#include "prover/kernels/second_thread.h"

#include <bit>

#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "dialect/clusters.h"
#include "prover/kernels/effects.h"
#include "prover/kernels/promises.h"

namespace tenon::prover {
namespace {

namespace scf = mlir::scf;
using Kind = SymbolInfo::Kind;

bool readsWrittenMemory(mlir::Operation* op) {
  auto load = mlir::dyn_cast<ir::LoadOp>(op);
  return load && !ir::isConstant(ir::shapeOf(load.getView()).root);
}

// How many neighbouring lanes surely have one value. A step of a butterfly, `x + shuffle_xor(x, mask)`, gives both
// lanes the same bits, since these operations commute and make every NaN the same.
int64_t agreeingLanesOf(mlir::Value value) {
  namespace arith = mlir::arith;
  uint64_t masks = 0;
  while (
      mlir::isa_and_present<arith::AddFOp, arith::MulFOp, arith::MaxNumFOp, arith::MinNumFOp>(value.getDefiningOp())) {
    const mlir::ValueRange operands = value.getDefiningOp()->getOperands();
    const auto shuffleOf = [&](int own) {
      auto shuffle = operands[1 - own].getDefiningOp<ir::ShuffleXorOp>();
      return shuffle && shuffle.getValue() == operands[own] ? shuffle : nullptr;
    };
    ir::ShuffleXorOp shuffle = shuffleOf(0) ? shuffleOf(0) : shuffleOf(1);
    // A mask that differs from lane to lane would undo what the steps before it did.
    const std::optional<int64_t> mask = shuffle ? mlir::getConstantIntValue(shuffle.getMask()) : std::nullopt;
    if (!mask) break;
    if (std::has_single_bit(static_cast<uint64_t>(*mask))) masks |= *mask;
    value = shuffle.getValue();
  }
  return int64_t{1} << std::countr_one(masks % 32);
}

// Likewise of any op's result. The lanes of a shuffle agree if they name one source.
int64_t agreeingThreadsOf(mlir::Value value) {
  mlir::Operation* op = value.getDefiningOp();
  if (ir::sharingOf(op) != ir::Sharing::Uniform && !mlir::isa<ir::ShuffleOp>(op)) return agreeingLanesOf(value);
  return ir::scopeOf(op) == ir::Scope::Block ? kMaxThreads : static_cast<int64_t>(ir::scopeOf(op));
}

// Walks back from a value to terms that decide it. Inside a loop whose carried values matter, every earlier round
// matters, so there the walk goes on through `int`s too.
class Causes {
 public:
  explicit Causes(KernelModel& model) : model_(model) {}

  // None if another lane may have a say.
  std::optional<std::vector<Term>> of(mlir::Value start) {
    start_ = start;
    // A loop that opens late changes how the values before it had to be treated.
    for (size_t opened = SIZE_MAX; opened != open_.size();) {
      opened = open_.size();
      causes_.clear();
      llvm::DenseSet<mlir::Value> seen;
      for (pending_ = {start}; !pending_.empty();) {
        const mlir::Value value = pending_.pop_back_val();
        if (seen.insert(value).second && !visit(value)) return std::nullopt;
      }
    }
    return causes_.takeVector();
  }

 private:
  bool isInOpenLoop(mlir::Value value) {
    return llvm::any_of(
        open_, [&](mlir::Operation* loop) { return !mlir::cast<scf::ForOp>(loop).isDefinedOutsideOfLoop(value); });
  }

  void visitLoop(scf::ForOp loop, mlir::BlockArgument value, bool isResult) {
    pending_.append({loop.getLowerBound(), loop.getStep()});
    if (isResult) pending_.push_back(loop.getUpperBound());
    if (!isResult && !loop.isDefinedOutsideOfLoop(start_)) causes_.insert(model_.roundOf(loop));
    if (value == loop.getInductionVar()) return;
    open_.insert(loop);
    pending_.append({loop.getTiedLoopInit(value)->get(), loop.getTiedLoopYieldedValue(value)->get()});
  }

  bool visit(mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    const bool isIndex = mlir::isa_and_present<ir::ThreadOp, ir::BlockIndexOp>(op);
    if (isIndex || (value != start_ && Symbols::isTracked(value) && !isInOpenLoop(value))) {
      causes_.insert(model_.termOf(value));
    } else if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(value)) {
      visitLoop(mlir::cast<scf::ForOp>(argument.getOwner()->getParentOp()), argument, false);
    } else if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
      visitLoop(loop, loop.getTiedLoopRegionIterArg(mlir::cast<mlir::OpResult>(value)), true);
    } else if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
      const unsigned number = mlir::cast<mlir::OpResult>(value).getResultNumber();
      pending_.append(
          {branch.getCondition(), branch.thenYield().getOperand(number), branch.elseYield().getOperand(number)});
    } else if (const int64_t lanes = agreeingThreadsOf(value); lanes > 1) {
      causes_.insert(model_.terms().make(TermOp::Div, model_.symbols().thread(), model_.logic().number(lanes)));
      addMoment(op);
      if (auto shuffle = mlir::dyn_cast<ir::ShuffleOp>(op)) pending_.push_back(shuffle.getSource());
    } else if (auto load = mlir::dyn_cast<ir::LoadOp>(op);
               load ? restsOnPromise(model_, ir::shapeOf(load.getView()).root) : !isFunctionOfOperands(*op)) {
      return false;
    } else {
      if (readsWrittenMemory(op)) addMoment(op);
      llvm::append_range(pending_, op->getOperands());
    }
    return true;
  }

  // Memory that is written has one value for all threads of a block only at one moment, and only without a race. So has
  // a warp's sum or maximum for its lanes, and a distributed array for its cluster.
  void addMoment(mlir::Operation* op) {
    auto load = mlir::dyn_cast<ir::LoadOp>(op);
    const bool isOfCluster = load && ir::isDistributed(ir::shapeOf(load.getView()).root);
    for (int axis = 0; axis < 3; ++axis)
      causes_.insert(isOfCluster ? model_.cluster()[axis] : model_.symbols().block(axis));
    for (scf::ForOp loop : loopsAround(op)) {
      if (!loop.isDefinedOutsideOfLoop(start_) || !open_.contains(loop)) causes_.insert(model_.roundOf(loop));
    }
  }

  KernelModel& model_;
  mlir::Value start_;
  llvm::SmallVector<mlir::Value> pending_;
  llvm::SetVector<mlir::Operation*> open_;
  llvm::SetVector<Term, std::vector<Term>> causes_;
};

Term agreeOn(Logic& logic, Substitution& other, const std::vector<Term>& terms) {
  Term same = logic.yes();
  for (const Term term : terms) same = logic.all({same, logic.equal(term, other(term))});
  return same;
}

// Rounds, or lanes, take the numbers from `start` to `end` in turn: a later one starts where an earlier one has ended,
// or past that.
Term riseBetween(KernelModel& model, Substitution& other, Term symbol, const std::optional<std::vector<Term>>& causes) {
  Logic& logic = model.logic();
  mlir::Value origin = logic.infoOf(symbol).origin;
  mlir::Operation* op = origin.getDefiningOp();
  Term turn = model.symbols().thread();
  Term start = symbol;
  Term end = symbol;
  std::vector<Term> shared;
  if (op != nullptr) {
    start = logic.minus(symbol, model.termOf(op->getOperand(0)));
    shared = {logic.terms.make(TermOp::Div, turn, logic.number(32))};
    for (int axis = 0; axis < 3; ++axis) shared.push_back(model.symbols().block(axis));
    for (const scf::ForOp loop : loopsAround(op)) shared.push_back(model.roundOf(loop));
  } else if (causes) {
    auto loop = mlir::cast<scf::ForOp>(origin.getParentBlock()->getParentOp());
    op = loop.getBody()->getTerminator();
    turn = model.roundOf(loop);
    end = model.termOf(loop.getTiedLoopYieldedValue(mlir::cast<mlir::BlockArgument>(origin))->get());
    llvm::copy_if(*causes, std::back_inserter(shared), [&](Term cause) { return cause != turn; });
    // What the other causes say of this round, they do not say of the next.
    if (llvm::any_of(shared, [&](Term cause) { return llvm::is_contained(logic.symbolsOf(cause), turn); }))
      return logic.yes();
  } else {
    return logic.yes();
  }
  const Term isReached = logic.negate(model.whereReached(op, logic.no()));
  const Term rises = logic.all({logic.implies(logic.less(turn, other(turn)), logic.atMost(end, other(start))),
                                logic.implies(logic.less(other(turn), turn), logic.atMost(other(end), start)),
                                logic.implies(logic.equal(turn, other(turn)), logic.equal(symbol, other(symbol)))});
  return logic.implies(logic.all({isReached, other(isReached), agreeOn(logic, other, shared)}), rises);
}

}  // namespace

Substitution makeSecondThread(KernelModel& model, bool isInSameBlock) {
  if (isInSameBlock) return makeTeammate(model, model.kernel(), 0);
  Logic& logic = model.logic();
  Substitution secondThread(logic, [&logic](Term symbol) {
    return logic.infoOf(symbol).kind == Kind::Shape ? std::optional(symbol) : std::nullopt;
  });
  linkOpaqueValues(model, secondThread);
  return secondThread;
}

bool isSharedByTeam(KernelModel& model, Term symbol, mlir::Operation* op, int64_t width) {
  const SymbolInfo& info = model.logic().infoOf(symbol);
  if (info.kind == Kind::Shape || info.kind == Kind::Block) return true;
  mlir::Value origin = info.origin;
  if (!origin) return false;
  auto loop = origin.getParentRegion()->getParentOfType<scf::ForOp>();
  if (loop && !loop->isAncestor(op)) return false;
  if (info.kind == Kind::Round) return symbol == model.roundOf(loop);
  return Symbols::isTracked(origin) && model.symbols()[origin] == symbol &&
         (width == 32 ? model.uniformity.isSameInWarp(origin) : model.uniformity.isSameInBlock(origin));
}

Substitution makeTeammate(KernelModel& model, mlir::Operation* op, int64_t width) {
  Substitution teammate(model.logic(), [&model, op, width](Term symbol) {
    return isSharedByTeam(model, symbol, op, width) ? std::optional(symbol) : std::nullopt;
  });
  linkOpaqueValues(model, teammate);
  return teammate;
}

Substitution makeClusterMate(KernelModel& model, mlir::Operation* op) {
  Substitution mate(model.logic(), [&model, op](Term symbol) {
    const Kind kind = model.logic().infoOf(symbol).kind;
    const bool isShared = kind == Kind::Shape || (kind == Kind::Block && symbol != model.symbols().block(0)) ||
                          (kind == Kind::Round && isSharedByTeam(model, symbol, op, 0));
    return isShared ? std::optional(symbol) : std::nullopt;
  });
  linkOpaqueValues(model, mate);
  return mate;
}

std::optional<std::vector<Term>> causesOf(KernelModel& model, Term symbol) {
  const SymbolInfo& info = model.logic().infoOf(symbol);
  if (info.kind == Kind::Round || !info.origin) return std::nullopt;
  // A symbol that stands for another round is no function of this round's terms.
  const bool isOwn =
      Symbols::isTracked(info.origin) ? model.symbols()[info.origin] == symbol : model.isAlignment(symbol);
  return isOwn ? Causes(model).of(info.origin) : std::nullopt;
}

void linkOpaqueValues(KernelModel& model, Substitution& other) {
  Logic& logic = model.logic();
  other.onCopy = [&model, &logic](Substitution& self, Term original, Term copy) {
    const std::optional<std::vector<Term>> causes = causesOf(model, original);
    Term axiom = causes ? logic.implies(agreeOn(logic, self, *causes), logic.equal(original, copy)) : logic.yes();
    if (model.rising.contains(original)) axiom = logic.all({axiom, riseBetween(model, self, original, causes)});
    if (axiom != logic.yes()) logic.infoOf(copy).axioms.push_back(axiom);
  };
}

Substitution inRounds(KernelModel& model, std::vector<std::pair<scf::ForOp, Term>> rounds) {
  return {model.logic(), [&model, rounds = std::move(rounds)](Term symbol) -> std::optional<Term> {
            for (const auto& [loop, round] : rounds) {
              if (symbol == model.roundOf(loop)) return round;
            }
            const bool differs =
                llvm::any_of(rounds, [&](const auto& each) { return model.isInside(symbol, each.first); });
            return differs ? std::nullopt : std::optional(symbol);
          }};
}

}  // namespace tenon::prover
