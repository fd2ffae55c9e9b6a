// Guesses bounds that hold before the first round, and drops those that a round can break until the rest keep each
// other true.
#include "prover/kernels/invariants.h"

#include <llvm/ADT/SetVector.h>

#include "dialect/queries.h"

namespace tenon::prover {
namespace {

// A round is judged by the bounds of this many loops around its own, so that a deep nest makes no large queries.
constexpr size_t kNearLoops = 4;

// A statement about a carried value after some number of rounds.
using Guess = std::function<Term(Term value, Term rounds)>;

struct Carried {
  mlir::scf::ForOp loop;
  mlir::BlockArgument value;
  std::vector<Guess> guesses;
};

// What a round makes of the value, and what the rounds of the loops inside it make of their share of that.
std::vector<Term> updatesOf(KernelModel& model, mlir::scf::ForOp loop, mlir::BlockArgument value) {
  llvm::SetVector<Term, std::vector<Term>> updates;
  updates.insert(model.termOf(loop.getTiedLoopYieldedValue(value)->get()));
  for (size_t i = 0; i < updates.size(); ++i) {
    for (const Term symbol : model.logic().symbolsOf(updates[i])) {
      const auto result = mlir::dyn_cast_if_present<mlir::OpResult>(model.logic().infoOf(symbol).origin);
      auto inner = result ? mlir::dyn_cast<mlir::scf::ForOp>(result.getOwner()) : nullptr;
      if (inner && model.isInside(symbol, loop))
        updates.insert(model.termOf(inner.getYieldedValues()[result.getResultNumber()]));
    }
  }
  return updates.takeVector();
}

std::vector<Guess> guessesFor(KernelModel& model, mlir::scf::ForOp loop, mlir::BlockArgument value) {
  Logic& logic = model.logic();
  const Term first = model.termOf(loop.getTiedLoopInit(value)->get());
  std::vector<Term> limits{first,
                           logic.no(),
                           logic.yes(),
                           model.termOf(loop.getLowerBound()),
                           model.termOf(loop.getUpperBound()),
                           logic.minus(model.termOf(loop.getUpperBound()), logic.yes()),
                           logic.number(INT32_MIN),
                           logic.number(UINT32_MAX)};
  // What the round divides or clamps by.
  const std::vector<bool> needed = logic.terms.neededBy(updatesOf(model, loop, value));
  for (Term term = 0; term < std::ssize(needed) && limits.size() < 16; ++term) {
    const TermNode node = logic.terms[term];
    if (!needed[term] || (node.op != TermOp::Mod && node.op != TermOp::Min && node.op != TermOp::Max)) continue;
    if (llvm::any_of(logic.symbolsOf(node.b), [&](Term symbol) { return model.isInside(symbol, loop); })) continue;
    limits.push_back(node.op == TermOp::Mod ? logic.minus(node.b, logic.yes()) : node.b);
  }
  std::vector<Guess> guesses;
  for (const Term limit : llvm::SetVector<Term>(limits.begin(), limits.end())) {
    guesses.emplace_back(
        [=, &logic](Term x, Term) { return logic.any({logic.atMost(first, x), logic.atMost(limit, x)}); });
    guesses.emplace_back(
        [=, &logic](Term x, Term) { return logic.any({logic.atMost(x, first), logic.atMost(x, limit)}); });
  }
  for (const int bits : {0, 8, 16, 31, 32}) {
    const auto reach = [=, &logic](Term rounds) { return logic.times(logic.number(int64_t{1} << bits), rounds); };
    guesses.emplace_back(
        [=, &logic](Term x, Term rounds) { return logic.atMost(logic.minus(x, first), reach(rounds)); });
    guesses.emplace_back(
        [=, &logic](Term x, Term rounds) { return logic.atMost(logic.minus(first, x), reach(rounds)); });
  }
  for (const int divisor : {2, 4, 8, 16}) {
    guesses.emplace_back([=, &logic](Term x, Term) { return logic.divides(divisor, logic.minus(x, first)); });
  }
  return guesses;
}

void state(KernelModel& model, Carried& each) {
  Logic& logic = model.logic();
  const auto stateAt = [&](mlir::Operation* op, mlir::Value value, Term rounds) {
    const Term symbol = model.termOf(value);
    Term bounds = logic.yes();
    for (const Guess& guess : each.guesses) bounds = logic.all({bounds, guess(symbol, rounds)});
    logic.infoOf(symbol).axioms = {logic.terms.make(TermOp::Fits, symbol), model.whereReached(op, bounds)};
  };
  stateAt(each.loop.getBody()->getTerminator(), each.value, model.roundOf(each.loop));
  stateAt(each.loop, each.loop.getTiedLoopResult(each.value), model.roundCountOf(each.loop));
}

// Drops the guesses that one round can break, if all that is stated holds before it. Gives whether there were any.
bool weaken(KernelModel& model, Carried& each) {
  Logic& logic = model.logic();
  const Term next = model.termOf(each.loop.getTiedLoopYieldedValue(each.value)->get());
  const Term rounds = logic.plus(model.roundOf(each.loop), logic.yes());
  std::vector<Term> claims;
  claims.reserve(each.guesses.size());
  for (const Guess& guess : each.guesses) claims.push_back(guess(next, rounds));
  llvm::DenseSet<Term> far;
  const std::vector<mlir::scf::ForOp> around = loopsAround(each.loop);
  for (mlir::scf::ForOp loop : llvm::ArrayRef(around).drop_back(std::min(around.size(), kNearLoops))) {
    for (const mlir::Value value : loop.getRegionIterArgs()) {
      if (value.getType().isIndex()) far.insert(model.symbols()[value]);
    }
  }
  const std::vector<bool> holds = logic.selectTrue(claims, model.pathOf(each.loop.getBody()->getTerminator()), far);
  for (const auto& [guess, isKept] : llvm::zip_equal(std::exchange(each.guesses, {}), holds)) {
    if (isKept) each.guesses.push_back(guess);
  }
  state(model, each);
  return each.guesses.size() < claims.size();
}

// Every lane runs a shuffle, so a bound on what one lane gives there is a bound on what each gets.
void boundShuffle(KernelModel& model, mlir::Operation* shuffle) {
  Logic& logic = model.logic();
  const auto holds = [&](const Range& range) {
    return logic.askNear(logic.negate(logic.within(model.termOf(shuffle->getOperand(0)), range)),
                         model.pathOf(shuffle)) == Answer::Impossible;
  };
  int bits = 64;
  for (int step = 32; step > 0; step /= 2) bits -= holds(Range::ofBits(bits - step)) ? step : 0;
  Range range = Range::ofBits(bits);
  if (holds(Range::between(0, range.hi))) range.lo = 0;
  const Term result = model.termOf(shuffle->getResult(0));
  logic.infoOf(result).axioms.push_back(model.whereReached(shuffle, logic.within(result, range)));
}

}  // namespace

void inferInvariants(KernelModel& model) {
  std::vector<Carried> all;
  for (const mlir::BlockArgument value : model.carried) {
    auto loop = mlir::cast<mlir::scf::ForOp>(value.getOwner()->getParentOp());
    state(model, all.emplace_back(Carried{loop, value, guessesFor(model, loop, value)}));
  }
  // What an inner loop leaves reaches the loops around it, and what they carry reaches the inner one. So the sweeps
  // take turns in direction, and each passes a loss on through a whole nest.
  for (bool hasChanged = true; hasChanged;) {
    hasChanged = false;
    std::ranges::reverse(all);
    for (Carried& each : all) {
      while (weaken(model, each)) hasChanged = true;
    }
  }
  for (mlir::Operation* op : model.collectives) {
    if (ir::sharingOf(op) == ir::Sharing::Exchanged && op->getResult(0).getType().isIndex()) boundShuffle(model, op);
  }
}

}  // namespace tenon::prover
