// Guesses bounds that hold before the first round, and drops those that a round can break until the rest keep each
// other true.
#include "prover/invariants.h"

namespace tenon::prover {
namespace {

// A statement about a carried value after some number of rounds.
using Guess = std::function<Term(Term value, Term rounds)>;

struct Carried {
  mlir::scf::ForOp loop;
  mlir::BlockArgument value;
  std::vector<Guess> guesses;
};

std::vector<Guess> guessesFor(KernelModel& model, mlir::scf::ForOp loop, mlir::BlockArgument value) {
  Logic& logic = model.logic();
  const Term first = model.termOf(loop.getTiedLoopInit(value)->get());
  const Term next = model.termOf(loop.getTiedLoopYieldedValue(value)->get());
  std::vector<Term> limits{first,
                           logic.no(),
                           logic.yes(),
                           model.termOf(loop.getLowerBound()),
                           model.termOf(loop.getUpperBound()),
                           logic.minus(model.termOf(loop.getUpperBound()), logic.yes()),
                           logic.number(INT32_MIN),
                           logic.number(UINT32_MAX)};
  // What the round divides or clamps by.
  const std::vector<bool> needed = logic.terms.neededBy({&next, 1});
  for (Term term = 0; term <= next && limits.size() < 16; ++term) {
    const TermNode node = logic.terms[term];
    if (!needed[term] || (node.op != TermOp::Mod && node.op != TermOp::Min && node.op != TermOp::Max)) continue;
    if (llvm::any_of(logic.symbolsOf(node.b), [&](Term symbol) { return model.isInside(symbol, loop); })) continue;
    limits.push_back(node.op == TermOp::Mod ? logic.minus(node.b, logic.yes()) : node.b);
  }
  std::vector<Guess> guesses;
  for (const Term limit : limits) {
    guesses.emplace_back(
        [=, &logic](Term x, Term) { return logic.atMost(logic.terms.make(TermOp::Min, first, limit), x); });
    guesses.emplace_back(
        [=, &logic](Term x, Term) { return logic.atMost(x, logic.terms.make(TermOp::Max, first, limit)); });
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
  const std::array<std::pair<mlir::Value, Term>, 2> moments{
      {{each.value, model.roundOf(each.loop)},
       {each.loop.getTiedLoopResult(each.value), model.roundCountOf(each.loop)}}};
  for (const auto& [value, rounds] : moments) {
    const Term symbol = model.termOf(value);
    std::vector<Term> axioms{model.logic().terms.make(TermOp::Fits, symbol)};
    for (const Guess& guess : each.guesses) axioms.push_back(guess(symbol, rounds));
    model.logic().infoOf(symbol).axioms = std::move(axioms);
  }
}

// Every lane runs a shuffle, so a bound on what one lane gives there is a bound on what each gets.
void boundShuffle(KernelModel& model, ir::ShuffleXorOp shuffle) {
  Logic& logic = model.logic();
  const auto holds = [&](const Range& range) {
    return logic.ask(logic.negate(logic.within(model.termOf(shuffle.getValue()), range)), model.pathOf(shuffle)) ==
           Answer::Impossible;
  };
  int bits = 64;
  for (int step = 32; step > 0; step /= 2) bits -= holds(Range::ofBits(bits - step)) ? step : 0;
  Range range = Range::ofBits(bits);
  if (holds(Range::between(0, range.hi))) range.lo = 0;
  const Term result = model.termOf(shuffle);
  logic.infoOf(result).axioms.push_back(logic.within(result, range));
}

}  // namespace

void inferInvariants(KernelModel& model) {
  Logic& logic = model.logic();
  std::vector<Carried> all;
  for (const mlir::BlockArgument value : model.carried) {
    auto loop = mlir::cast<mlir::scf::ForOp>(value.getOwner()->getParentOp());
    state(model, all.emplace_back(Carried{loop, value, guessesFor(model, loop, value)}));
  }
  for (bool hasChanged = true; hasChanged;) {
    hasChanged = false;
    for (Carried& each : all) {
      const Term next = model.termOf(each.loop.getTiedLoopYieldedValue(each.value)->get());
      const Term rounds = logic.plus(model.roundOf(each.loop), logic.yes());
      const Term path = model.pathOf(each.loop.getBody()->getTerminator());
      const auto canBreak = [&](const Guess& guess) {
        return logic.ask(logic.negate(guess(next, rounds)), path) != Answer::Impossible;
      };
      hasChanged |= std::erase_if(each.guesses, canBreak) > 0;
      state(model, each);
    }
  }
  for (mlir::Operation* op : model.collectives) {
    auto shuffle = mlir::dyn_cast<ir::ShuffleXorOp>(op);
    if (shuffle && shuffle.getType().isIndex()) boundShuffle(model, shuffle);
  }
}

}  // namespace tenon::prover
