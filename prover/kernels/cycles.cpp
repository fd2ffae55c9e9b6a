// Runs the counters until they repeat, and fits a formula to what they did.
#include "prover/kernels/cycles.h"

#include <set>

#include <llvm/ADT/SetVector.h>

namespace tenon::prover {
namespace {

constexpr size_t kLongestCycle = 64;
constexpr size_t kMostCounters = 8;

struct Counter {
  int64_t symbol;
  int64_t first;
  Formula next;
};

// The value's own counter comes first. None if anything else has a say.
std::vector<Counter> countersOf(KernelModel& model, mlir::scf::ForOp loop, mlir::BlockArgument value) {
  llvm::SetVector<mlir::BlockArgument> values;
  values.insert(value);
  std::vector<Counter> counters;
  while (counters.size() < values.size()) {
    const mlir::BlockArgument each = values[counters.size()];
    const std::optional<int64_t> first = model.terms().constantOf(model.termOf(loop.getTiedLoopInit(each)->get()));
    if (!first || values.size() > kMostCounters) return {};
    const Term next = model.symbols()[loop.getTiedLoopYieldedValue(each)->get()];
    for (const Term symbol : model.logic().symbolsOf(next)) {
      const auto source = mlir::dyn_cast_if_present<mlir::BlockArgument>(model.logic().infoOf(symbol).origin);
      if (!source || !llvm::is_contained(loop.getRegionIterArgs(), source)) return {};
      values.insert(source);
    }
    counters.push_back({model.terms()[model.symbols()[each]].value, *first, model.terms().extract(next)});
  }
  return counters;
}

// The first counter's values in one cycle of them all; none if there is no short one.
std::vector<int64_t> run(const std::vector<Counter>& counters, size_t symbols) {
  std::vector<std::optional<int64_t>> start(symbols);
  for (const Counter& counter : counters) start[counter.symbol] = counter.first;
  std::vector<int64_t> values;
  for (auto state = start; values.size() < kLongestCycle;) {
    const std::optional<int64_t> value = state[counters.front().symbol];
    if (!value || !Range::exactly(*value).fits(32)) break;
    values.push_back(*value);
    const auto before = state;
    for (const Counter& counter : counters) state[counter.symbol] = evaluateAll(counter.next, before).back();
    if (state == start) return values;
  }
  return {};
}

// `origin + step * ((rounds + offset) / stay % count)`, if that gives the values.
ClosedForm fit(Logic& logic, const std::vector<int64_t>& values) {
  const std::set<int64_t> distinct(values.begin(), values.end());
  const int64_t count = std::ssize(distinct);
  const int64_t period = std::ssize(values);
  for (const int64_t origin : {*distinct.begin(), *distinct.rbegin()}) {
    const int64_t step = (*distinct.begin() + *distinct.rbegin() - 2 * origin) / std::max<int64_t>(count - 1, 1);
    for (int64_t stay = 1; stay * count <= period; ++stay) {
      for (int64_t offset = 0; period % (stay * count) == 0 && offset < stay * count; ++offset) {
        const auto isRight = [&](int64_t round) {
          return values[round] == origin + step * ((round + offset) / stay % count);
        };
        if (!llvm::all_of(llvm::seq(period), isRight)) continue;
        return [=, &logic](Term rounds) {
          const Term turns =
              logic.terms.make(TermOp::Div, logic.plus(rounds, logic.number(offset)), logic.number(stay));
          return logic.plus(logic.number(origin),
                            logic.times(logic.number(step), logic.terms.make(TermOp::Mod, turns, logic.number(count))));
        };
      }
    }
  }
  return [values, &logic](Term rounds) {
    const Term place = logic.terms.make(TermOp::Mod, rounds, logic.number(std::ssize(values)));
    Term result = logic.number(values.front());
    for (int64_t i = 1; i < std::ssize(values); ++i)
      result = logic.terms.make(TermOp::Select, logic.equal(place, logic.number(i)), logic.number(values[i]), result);
    return result;
  };
}

}  // namespace

ClosedForm findCycle(KernelModel& model, mlir::scf::ForOp loop, mlir::BlockArgument value) {
  const std::vector<Counter> counters = countersOf(model, loop, value);
  if (counters.empty()) return {};
  const std::vector<int64_t> values = run(counters, model.contract().symbols.size());
  if (values.empty()) return {};
  Logic& logic = model.logic();
  ClosedForm number = fit(logic, values);
  if (value.getType().isIndex()) return number;
  return [number, &logic](Term rounds) { return logic.equal(number(rounds), logic.yes()); };
}

}  // namespace tenon::prover
