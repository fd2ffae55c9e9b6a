// Guesses relations from the comparisons and extents that the kernel has. Then drops those that can be false at a
// loop's start, after a round or in a lane, until the rest keep each other true.
#include "prover/kernels/relations.h"

#include <llvm/ADT/SetVector.h>
#include <mlir/IR/Dominance.h>

#include "dialect/queries.h"
#include "prover/kernels/second_thread.h"

namespace tenon::prover {
namespace {

namespace scf = mlir::scf;
using Kind = SymbolInfo::Kind;
using TermSet = llvm::SetVector<Term, std::vector<Term>>;

// These bound the work. Past them a proof may fail, and that is all.
constexpr size_t kMostLimits = 12;
constexpr size_t kMostValues = 6;
constexpr size_t kMostSites = 48;

bool isExchange(mlir::Operation* op) {
  return op != nullptr && ir::sharingOf(op) == ir::Sharing::Exchanged && Symbols::isTracked(op->getResult(0));
}

// Turns some symbols into other terms.
Substitution replacing(Logic& logic, std::map<Term, Term> replacements) {
  return {logic, [replacements = std::move(replacements)](Term symbol) {
            const auto found = replacements.find(symbol);
            return found == replacements.end() ? symbol : found->second;
          }};
}

// A loop or a shuffle, with guesses in terms of its symbols.
struct Site {
  // A way to read the guesses, and the op where it holds.
  struct Reading {
    mlir::Operation* op;
    std::map<Term, Term> replacements;
  };

  std::vector<Term> guesses;
  std::vector<Term> symbols;
  std::vector<Reading> proofs;      // all must hold
  std::vector<Reading> statements;  // and then these do
};

class Relations {
 public:
  explicit Relations(KernelModel& model) : model_(model), logic_(model.logic()) {
    for (const Obligation& obligation : model.obligations) {
      for (const auto& [name, term] : obligation.values) {
        if (name == "extent") extents_.insert(term);
      }
    }
  }

  void infer() {
    // A source copies the axioms of another lane's values, so none may be a guess yet.
    model_.kernel().walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
      if (sites_.size() == kMostSites) return;
      if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) addLoop(loop);
      if (isExchange(op)) addExchange(op);
    });
    for (const Site& site : sites_) state(site);
    for (bool hasChanged = true; hasChanged;) {
      hasChanged = false;
      for (Site& site : sites_) {
        while (weaken(site)) hasChanged = true;
      }
    }
    for (const mlir::BlockArgument value : model_.carried) {
      auto loop = mlir::cast<scf::ForOp>(value.getOwner()->getParentOp());
      const Term falls = logic_.less(model_.termOf(loop.getTiedLoopYieldedValue(value)->get()), model_.termOf(value));
      if (logic_.askNear(falls, model_.pathOf(loop.getBody()->getTerminator())) == Answer::Impossible)
        model_.rising.insert(model_.termOf(value));
    }
  }

 private:
  bool readsOnly(Term term, llvm::function_ref<bool(Term)> isAllowed) {
    return llvm::all_of(logic_.symbolsOf(term), isAllowed);
  }

  void guessBounds(Term value, llvm::ArrayRef<Term> limits, TermSet& guesses) {
    for (const Term limit : limits.take_front(kMostLimits))
      guesses.insert_range(
          std::array{logic_.atMost(limit, value), logic_.atMost(value, limit), logic_.less(value, limit)});
  }

  // The result is the operand as the other lane has it. Through several shuffles that would double at each.
  void stateSource(mlir::Operation* shuffle) {
    const Term operand = model_.termOf(shuffle->getOperand(0));
    if (logic_.reads(operand,
                     [](const SymbolInfo& info) { return info.origin && isExchange(info.origin.getDefiningOp()); }))
      return;
    if (!mlir::isa<ir::ShuffleOp, ir::ShuffleXorOp>(shuffle)) return;
    const Term thread = model_.symbols().thread();
    const Term lane = logic_.terms.make(TermOp::Mod, thread, logic_.number(32));
    Term source = model_.termOf(shuffle->getOperand(1));
    if (mlir::isa<ir::ShuffleXorOp>(shuffle)) source = logic_.terms.make(TermOp::BitXor, lane, source);
    Substitution other(logic_, [&](Term symbol) -> std::optional<Term> {
      if (symbol == thread) return logic_.plus(logic_.minus(thread, lane), source);
      return isUniform(symbol) ? std::optional(symbol) : std::nullopt;
    });
    linkOpaqueValues(model_, other);
    const Term result = model_.termOf(shuffle->getResult(0));
    const Term axiom = model_.whereReached(shuffle, logic_.equal(result, other(operand)));
    logic_.infoOf(result).axioms.push_back(axiom);
  }

  // In the lanes that meet at a shuffle.
  bool isUniform(Term symbol) {
    return llvm::is_contained({Kind::Shape, Kind::Block, Kind::Round}, logic_.infoOf(symbol).kind);
  }

  void addExchange(mlir::Operation* shuffle) {
    stateSource(shuffle);
    if (!shuffle->getResult(0).getType().isIndex()) return;
    const Term result = model_.termOf(shuffle->getResult(0));
    std::vector<Term> limits{logic_.no(), logic_.number(-1)};
    llvm::copy_if(extents_, std::back_inserter(limits),
                  [&](Term each) { return readsOnly(each, [&](Term s) { return isUniform(s); }); });
    TermSet guesses;
    guessBounds(result, limits, guesses);
    sites_.push_back({guesses.takeVector(),
                      {result},
                      {{shuffle, {{result, model_.termOf(shuffle->getOperand(0))}}}},
                      {{shuffle, {}}}});
  }

  // What a loop's rounds are made of, as far as it does not change from one to the next.
  struct Ingredients {
    TermSet limits;
    TermSet steps;
    TermSet moduli;
    TermSet tests;  // these may read the carried values too
  };

  Ingredients ingredientsOf(scf::ForOp loop, const std::map<Term, Term>& firsts, const std::map<Term, Term>& nexts) {
    const auto isFixed = [&](Term term) { return readsOnly(term, [&](Term s) { return !model_.isInside(s, loop); }); };
    const auto isOfState = [&](Term term) {
      return readsOnly(term, [&](Term s) { return !model_.isInside(s, loop) || nexts.contains(s); });
    };
    Ingredients found;
    found.limits.insert_range(std::array{logic_.no(), logic_.number(-1)});
    for (const auto& [symbol, first] : firsts) {
      if (llvm::is_contained(model_.carried, logic_.infoOf(symbol).origin)) found.limits.insert(first);
    }
    // A slice's extent may follow from the loop's results. A guess about those would help to prove itself.
    const auto isEarlier = [&](Term symbol) {
      const SymbolInfo& info = logic_.infoOf(symbol);
      return llvm::is_contained({Kind::Shape, Kind::Block, Kind::Thread}, info.kind) ||
             (info.origin && dominance_.properlyDominates(info.origin, loop));
    };
    found.limits.insert_range(
        llvm::make_filter_range(extents_, [&](Term each) { return isFixed(each) && readsOnly(each, isEarlier); }));
    found.steps.insert_range(std::array{model_.termOf(loop.getStep()), logic_.number(32)});
    const std::vector<bool> needed = logic_.terms.neededBy(llvm::to_vector(llvm::make_second_range(nexts)));
    for (Term term = 0; term < std::ssize(needed); ++term) {
      const TermNode node = logic_.terms[term];
      if (!needed[term] || arityOf(node.op) != 2 || isFixed(node.a) == isFixed(node.b)) {
        if (needed[term] && node.op >= TermOp::Less && node.op <= TermOp::Equal && !isFixed(term) && isOfState(term))
          found.tests.insert(term);
        continue;
      }
      const Term fixed = isFixed(node.a) ? node.a : node.b;
      if (node.op == TermOp::Add) found.steps.insert(fixed);
      if (node.op == TermOp::Sub && fixed == node.b) found.steps.insert(logic_.minus(logic_.no(), fixed));
      if (node.op == TermOp::Mod && fixed == node.b) found.moduli.insert(fixed);
      if (node.op < TermOp::Less || node.op > TermOp::Equal || !isOfState(term)) continue;
      found.limits.insert(fixed);
      found.tests.insert(term);
      if (logic_.terms.constantOf(fixed) > 0)
        found.moduli.insert_range(std::array{fixed, logic_.plus(fixed, logic_.yes())});
    }
    return found;
  }

  void addLoop(scf::ForOp loop) {
    const Term round = model_.roundOf(loop);
    std::map<Term, Term> firsts{{round, logic_.no()}};
    std::map<Term, Term> nexts{{round, logic_.plus(round, logic_.yes())}};
    std::map<Term, Term> lasts{{round, model_.roundCountOf(loop)}};
    std::vector<Term> numbers;
    std::vector<Term> flags;
    for (const mlir::BlockArgument value : loop.getRegionIterArgs()) {
      if (!Symbols::isTracked(value) || model_.termOf(value) != model_.symbols()[value]) continue;
      std::vector<Term>& kind = value.getType().isIndex() ? numbers : flags;
      if (kind.size() == kMostValues) continue;
      const Term symbol = kind.emplace_back(model_.termOf(value));
      firsts[symbol] = model_.termOf(loop.getTiedLoopInit(value)->get());
      nexts[symbol] = model_.termOf(loop.getTiedLoopYieldedValue(value)->get());
      lasts[symbol] = model_.termOf(loop.getTiedLoopResult(value));
    }
    if (numbers.empty()) return;

    const auto [limits, steps, moduli, tests] = ingredientsOf(loop, firsts, nexts);
    const auto few = [](const TermSet& terms) { return terms.getArrayRef().take_front(kMostValues); };
    Term isRunning = logic_.yes();
    for (ir::StopIfOp stop : loop.getOps<ir::StopIfOp>()) {
      if (llvm::is_contained(flags, model_.termOf(stop.getCondition())))
        isRunning = logic_.negate(model_.termOf(stop.getCondition()));
    }
    TermSet guesses;
    for (const Term value : numbers) {
      guessBounds(value, limits.getArrayRef(), guesses);
      guessBounds(value, numbers, guesses);
      const Term gain = logic_.minus(value, firsts[value]);
      for (const Term step : few(steps)) {
        const int64_t size = logic_.terms.constantOf(step).value_or(0);
        guesses.insert(logic_.implies(isRunning, logic_.equal(gain, logic_.times(step, round))));
        if (size > 0) guesses.insert(logic_.atMost(gain, logic_.times(step, round)));
        if (size > 1) guesses.insert(logic_.divides(size, gain));
      }
      for (const Term modulus : few(moduli)) {
        if (logic_.terms.constantOf(modulus) > 1)
          guesses.insert(
              logic_.equal(value, logic_.terms.make(TermOp::Mod, logic_.plus(firsts[value], round), modulus)));
      }
    }
    for (const Term flag : flags) {
      for (const Term test : few(tests))
        guesses.insert_range(std::array{logic_.implies(flag, test), logic_.implies(flag, logic_.negate(test))});
    }
    mlir::Operation* end = loop.getBody()->getTerminator();
    llvm::append_range(numbers, flags);
    sites_.push_back({guesses.takeVector(), numbers, {{loop, firsts}, {end, nexts}}, {{end, {}}, {loop, lasts}}});
  }

  // Each of the site's symbols has one axiom for all the guesses that read it.
  void state(const Site& site) {
    for (const auto& [op, replacements] : site.statements) {
      Substitution read = replacing(logic_, replacements);
      for (const Term symbol : site.symbols) {
        Term all = logic_.yes();
        for (const Term guess : site.guesses) {
          if (llvm::is_contained(logic_.symbolsOf(guess), symbol)) all = logic_.all({all, read(guess)});
        }
        std::vector<Term>& axioms = logic_.infoOf(read(symbol)).axioms;
        const auto [place, isNew] = places_.try_emplace(read(symbol), axioms.size());
        if (isNew) axioms.emplace_back();
        axioms[place->second] = model_.whereReached(op, all);
      }
    }
  }

  // Gives whether it dropped a guess. It stops at the first proof that does, since those after it had assumed that one.
  bool weaken(Site& site) {
    for (const auto& [op, replacements] : site.proofs) {
      Substitution read = replacing(logic_, replacements);
      std::vector<Term> kept;
      for (size_t first = 0; first < site.guesses.size(); first += kMostClaims) {
        const llvm::ArrayRef<Term> some = llvm::ArrayRef(site.guesses).drop_front(first).take_front(kMostClaims);
        const auto claims = llvm::map_to_vector(some, [&](Term guess) { return read(guess); });
        for (const auto& [guess, holds] :
             llvm::zip_equal(some, logic_.selectTrue(claims, model_.pathOf(op), llvm::DenseSet<Term>()))) {
          if (holds) kept.push_back(guess);
        }
      }
      if (kept.size() == site.guesses.size()) continue;
      site.guesses = std::move(kept);
      state(site);
      return true;
    }
    return false;
  }

  KernelModel& model_;
  Logic& logic_;
  mlir::DominanceInfo dominance_;
  TermSet extents_;
  std::vector<Site> sites_;
  llvm::DenseMap<Term, size_t> places_;  // of each symbol's axiom
};

}  // namespace

bool mayHaveRelations(KernelModel& model) {
  return !model.carried.empty() || llvm::any_of(model.collectives, isExchange);
}

void inferRelations(KernelModel& model) { Relations(model).infer(); }

}  // namespace tenon::prover
