// Finds the barriers between two moments, and counts groups of copies.
#include "prover/kernels/ordering.h"

#include <llvm/ADT/SetVector.h>

#include "dialect/clusters.h"
#include "dialect/queries.h"
#include "prover/kernels/second_thread.h"
#include "prover/smt/term_walk.h"

namespace tenon::prover {

namespace scf = mlir::scf;

namespace {

std::vector<mlir::Operation*> ancestryOf(mlir::Operation* op) {
  std::vector<mlir::Operation*> chain;
  for (; !mlir::isa<mlir::func::FuncOp>(op); op = op->getParentOp()) chain.push_back(op);
  std::ranges::reverse(chain);
  return chain;
}

// How many ops lie around both.
size_t commonDepth(const std::vector<mlir::Operation*>& a, const std::vector<mlir::Operation*>& b) {
  size_t depth = 0;
  while (depth + 1 < a.size() && depth + 1 < b.size() && a[depth] == b[depth]) ++depth;
  return depth;
}

bool standsBefore(mlir::Operation* a, mlir::Operation* b) {
  return a->getBlock() == b->getBlock() && a->isBeforeInBlock(b);
}

// An element that all of a block's threads load from one place does not.
bool differsByThread(KernelModel& model, Term root) {
  using Kind = SymbolInfo::Kind;
  llvm::SetVector<Term> symbols;
  symbols.insert_range(model.logic().symbolsOf(root));
  for (size_t i = 0; i < symbols.size(); ++i) {
    const Kind kind = model.logic().infoOf(symbols[i]).kind;
    if (kind == Kind::Shape || kind == Kind::Block || kind == Kind::Round) continue;
    const std::optional<std::vector<Term>> causes = kind == Kind::Input ? causesOf(model, symbols[i]) : std::nullopt;
    if (!causes) return true;
    for (const Term cause : *causes) symbols.insert_range(model.logic().symbolsOf(cause));
  }
  return false;
}

// Whether the term reads such a symbol other than through the number of the warp, or of a group of warps.
bool differsByLane(KernelModel& model, Term root) {
  Logic& logic = model.logic();
  llvm::DenseSet<Term> seen;
  const auto isDone = [&](Term term) {
    const TermNode node = logic.terms[term];
    return seen.contains(term) || (node.op == TermOp::Div && node.a == model.symbols().thread() &&
                                   logic.terms.constantOf(node.b).value_or(1) % 32 == 0);
  };
  bool differs = false;
  walkTerms(logic.terms, root, isDone, [&](Term term, const TermNode& node) {
    seen.insert(term);
    differs = differs || (node.op == TermOp::Symbol && differsByThread(model, term));
  });
  return differs;
}

// A count is sums and choices of constants, so this product stays linear.
Term scaled(Logic& logic, Term count, Term factor, int depth = 0) {
  constexpr int kDeepest = 8;
  const TermNode node = logic.terms[count];
  const auto part = [&](Term each) { return scaled(logic, each, factor, depth + 1); };
  if (depth == kDeepest || (node.op != TermOp::Add && node.op != TermOp::Select)) return logic.times(count, factor);
  const Term second = part(node.b);
  return node.op == TermOp::Add ? logic.plus(part(node.a), second)
                                : logic.terms.make(TermOp::Select, node.a, second, part(node.c));
}

}  // namespace

Ordering::Ordering(KernelModel& model) : model_(model), logic_(model.logic()) {
  model.kernel().walk([&](mlir::Operation* op) {
    if (!ir::isBarrier(op) && !mlir::isa<ir::CommitCopiesOp, ir::WaitCopiesOp>(op)) return;
    const Chain chain = ancestryOf(op);
    synchronizing_.insert(chain.begin(), chain.end());
    if (ir::isBarrier(op)) {
      isExact_ = isExact_ && (chain.size() <= 2 || loopsAround(op).empty());
    } else if (differsByLane(model, model.guardOf(op))) {
      canCountCommits_ = canCountCommits_ && mlir::isa<ir::WaitCopiesOp>(op);
    } else if (auto wait = mlir::dyn_cast<ir::WaitCopiesOp>(op)) {
      waits_.push_back(wait);
    } else if (differsByThread(model, model.guardOf(op))) {
      doWarpsCommitAlike_ = false;
    }
  });
  mlir::Block& body = model.kernel().getBody().front();
  commitsIn(body.begin(), body.end());
}

Ordering::Chain Ordering::chainOf(mlir::Operation* op) const {
  Chain chain = ancestryOf(op);
  const auto plain = llvm::find_if(chain, [&](mlir::Operation* each) { return !synchronizing_.contains(each); });
  if (plain != chain.end()) chain.erase(plain + 1, chain.end());
  return chain;
}

Ordering::Segment Ordering::segmentOf(mlir::Operation* op) const {
  mlir::Operation* anchor = chainOf(op).back();
  mlir::Operation* previous = anchor->getPrevNode();
  while (previous != nullptr && !synchronizing_.contains(previous)) previous = previous->getPrevNode();
  return {anchor->getBlock(), previous};
}

Term Ordering::precedes(const Moment& first, const Chain& a, const Moment& second, const Chain& b, bool isSameSegment) {
  const size_t depth = commonDepth(a, b);
  Term result = logic_.number(!isSameSegment && standsBefore(a[depth], b[depth]) ? 1 : 0);
  for (size_t level = depth; level-- > 0;) {
    auto loop = mlir::dyn_cast<scf::ForOp>(a[level]);
    if (!loop) continue;
    const Term early = first.as(model_.roundOf(loop));
    const Term late = second.as(model_.roundOf(loop));
    result = logic_.any({logic_.less(early, late), logic_.all({logic_.equal(early, late), result})});
  }
  return result;
}

Term Ordering::precedes(const Moment& first, const Moment& second) {
  return precedes(first, ancestryOf(first.op), second, ancestryOf(second.op), false);
}

Term Ordering::precedesSegment(const Moment& first, const Moment& second) {
  const bool isSameSegment = !synchronizing_.contains(first.op) && segmentOf(first.op) == segmentOf(second.op);
  return precedes(first, chainOf(first.op), second, chainOf(second.op), isSameSegment);
}

Term Ordering::isSameThread(const Moment& a, const Moment& b) {
  return logic_.equal(a.as(model_.symbols().thread()), b.as(model_.symbols().thread()));
}

Term Ordering::isSameBlock(const Moment& a, const Moment& b) {
  Term result = logic_.yes();
  for (int axis = 0; axis < 3; ++axis)
    result = logic_.all({result, logic_.equal(a.as(model_.symbols().block(axis)), b.as(model_.symbols().block(axis)))});
  return result;
}

Term Ordering::fences(mlir::Block::iterator begin, mlir::Block::iterator end, Scope scope) {
  Term result = logic_.no();
  for (mlir::Operation& op : llvm::make_range(begin, end)) {
    if (synchronizing_.contains(&op)) result = logic_.any({result, fences(op, scope)});
  }
  return result;
}

// That a thread which comes to the op runs a barrier in it.
Term Ordering::fences(mlir::Operation& op, Scope scope) {
  if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) return fencesInRound(loop, logic_.no(), scope);
  auto branch = mlir::dyn_cast<scf::IfOp>(op);
  if (!branch) {
    const Scope own = ir::isClusterBarrier(&op)              ? Scope::Cluster
                      : ir::scopeOf(&op) == ir::Scope::Block ? Scope::Block
                                                             : Scope::Warp;
    return logic_.number(ir::isBarrier(&op) && own >= scope ? 1 : 0);
  }
  const Term condition = model_.termOf(branch.getCondition());
  const auto side = [&](mlir::Block* block) { return fences(block->begin(), block->end(), scope); };
  return logic_.any({logic_.all({condition, side(branch.thenBlock())}),
                     logic_.all({logic_.negate(condition), side(branch.elseBlock())})});
}

// That the loop has that round, and a barrier in it.
Term Ordering::fencesInRound(scf::ForOp loop, Term round, Scope scope) {
  const Term exists = logic_.less(model_.termOf(loop.getInductionVar()), model_.termOf(loop.getUpperBound()));
  const Term inBody = logic_.all({exists, fences(loop.getBody()->begin(), loop.getBody()->end(), scope)});
  return logic_.all({logic_.atMost(logic_.no(), round), inRounds(model_, {{loop, round}})(inBody)});
}

// A barrier between the chain's last op and the end, or the start, of its op at `level`.
Term Ordering::fencesInside(const Chain& chain, size_t level, bool isAfter, Scope scope) {
  if (level + 1 == chain.size()) return logic_.no();
  const Term inThisRound = fencesInBlock(chain, level + 1, isAfter, scope);
  auto loop = mlir::dyn_cast<scf::ForOp>(chain[level]);
  if (!loop) return inThisRound;
  return logic_.any(
      {inThisRound, fencesInRound(loop, logic_.plus(model_.roundOf(loop), logic_.number(isAfter ? 1 : -1)), scope)});
}

// Likewise, up to the end or the start of the block that holds that op.
Term Ordering::fencesInBlock(const Chain& chain, size_t level, bool isAfter, Scope scope) {
  mlir::Block* block = chain[level]->getBlock();
  const mlir::Block::iterator here = chain[level]->getIterator();
  const Term beside = isAfter ? fences(std::next(here), block->end(), scope) : fences(block->begin(), here, scope);
  return logic_.any({fencesInside(chain, level, isAfter, scope), beside});
}

Term Ordering::isFenced(const Moment& first, const Moment& second, Scope scope) {
  const Chain a = chainOf(first.op);
  const Chain b = chainOf(second.op);
  const size_t depth = commonDepth(a, b);
  Term result = logic_.no();
  if (standsBefore(a[depth], b[depth])) {
    const Term between = fences(std::next(a[depth]->getIterator()), b[depth]->getIterator(), scope);
    result = logic_.any({first.as(fencesInside(a, depth, true, scope)), second.as(between),
                         second.as(fencesInside(b, depth, false, scope))});
  }
  for (size_t level = depth; level-- > 0;) {
    auto loop = mlir::dyn_cast<scf::ForOp>(a[level]);
    if (!loop) continue;
    const Term early = first.as(model_.roundOf(loop));
    const Term late = second.as(model_.roundOf(loop));
    const Term previous = logic_.minus(model_.roundOf(loop), logic_.yes());
    const Term inBetween =
        logic_.all({logic_.less(early, second.as(previous)), second.as(fencesInRound(loop, previous, scope))});
    const Term across = logic_.any({first.as(fencesInBlock(a, level + 1, true, scope)),
                                    second.as(fencesInBlock(b, level + 1, false, scope)), inBetween});
    result =
        logic_.any({logic_.all({logic_.less(early, late), across}), logic_.all({logic_.equal(early, late), result})});
  }
  return result;
}

Term Ordering::isFenced(const Moment& first, const Moment& second) {
  const Term inBlock = isFenced(first, second, Scope::Block);
  const Term inWarp = isFenced(first, second, Scope::Warp);
  if (inWarp == inBlock) return inBlock;
  const Term warp = logic_.terms.make(TermOp::Div, model_.symbols().thread(), logic_.number(32));
  return logic_.any({inBlock, logic_.all({logic_.equal(first.as(warp), second.as(warp)), inWarp})});
}

Term Ordering::isFencedInCluster(const Moment& first, const Moment& second) {
  if (ir::clusterSizeOf(model_.kernel()) == 1) return logic_.no();
  Term result = isFenced(first, second, Scope::Cluster);
  for (const Term place : model_.cluster())
    result = logic_.all({result, logic_.equal(first.as(place), second.as(place))});
  return result;
}

Term Ordering::commitsIn(mlir::Block::iterator begin, mlir::Block::iterator end) {
  Term count = logic_.no();
  const auto inBlock = [&](mlir::Block* block) { return commitsIn(block->begin(), block->end()); };
  for (mlir::Operation& op : llvm::make_range(begin, end)) {
    if (!synchronizing_.contains(&op)) continue;
    if (mlir::isa<ir::CommitCopiesOp>(op)) {
      count = logic_.plus(count, logic_.yes());
    } else if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
      count = logic_.plus(count, logic_.terms.make(TermOp::Select, model_.termOf(branch.getCondition()),
                                                   inBlock(branch.thenBlock()), inBlock(branch.elseBlock())));
    } else if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
      const Term perRound = inBlock(loop.getBody());
      canCountCommits_ = canCountCommits_ && llvm::none_of(logic_.symbolsOf(perRound),
                                                           [&](Term symbol) { return model_.isInside(symbol, loop); });
      if (perRound != logic_.no()) count = logic_.plus(count, scaled(logic_, perRound, model_.roundCountOf(loop)));
    }
  }
  return count;
}

// The same in all lanes of a warp, so it is also the number of the group that a copy here joins.
Term Ordering::commitsBefore(mlir::Operation* op) {
  Term count = logic_.no();
  const Chain chain = chainOf(op);
  for (mlir::Operation* each : chain) {
    count = logic_.plus(count, commitsIn(each->getBlock()->begin(), each->getIterator()));
    if (auto loop = mlir::dyn_cast<scf::ForOp>(each); loop && each != chain.back()) {
      count = logic_.plus(
          count, scaled(logic_, commitsIn(loop.getBody()->begin(), loop.getBody()->end()), model_.roundOf(loop)));
    }
  }
  return count;
}

// That a wait of the copy's own thread would cover it. A wait for everything right after a commit needs no count.
Term Ordering::isCovered(const Moment& copy, const Moment& waited) {
  const int64_t pending = mlir::cast<ir::WaitCopiesOp>(waited.op).getPending();
  if (pending == 0 && mlir::isa_and_present<ir::CommitCopiesOp>(segmentOf(waited.op).second))
    return precedesSegment(copy, waited);
  if (!canCountCommits_) return logic_.no();
  const Term completed = logic_.minus(commitsBefore(waited.op), logic_.number(pending));
  return logic_.less(copy.as(commitsBefore(copy.op)), waited.as(completed));
}

// That the copy's own thread runs the wait in the rounds of `waited`, and then meets the thread of `later`.
Term Ordering::isAwaitedByOwner(const Moment& copy, const Moment& waited, Term runs, const Moment& later) {
  const std::vector<scf::ForOp> loops = loopsAround(waited.op);
  Substitution owner(logic_, [&](Term symbol) -> std::optional<Term> {
    if (logic_.infoOf(symbol).kind == SymbolInfo::Kind::Round) return waited.as(symbol);
    return !loops.empty() && model_.isInside(symbol, loops.front()) ? std::nullopt : std::optional(copy.as(symbol));
  });
  const Moment own{waited.op, std::ref(owner)};
  return logic_.all({owner(runs), isCovered(copy, own), isFenced(own, later, Scope::Block)});
}

// Of each wait it tries the latest runs before `later`: in the same round of their innermost common loop or the one
// before, and in the last round of every other loop.
Term Ordering::isComplete(const Moment& copy, const Moment& later) {
  Term result = logic_.no();
  const Term warp = logic_.terms.make(TermOp::Div, model_.symbols().thread(), logic_.number(32));
  const Term isSameWarp = logic_.equal(copy.as(warp), later.as(warp));
  for (ir::WaitCopiesOp wait : waits_) {
    // A wait speaks for another warp only if that one runs it too, after as many commits.
    const bool isOfBlock = doWarpsCommitAlike_ && !differsByThread(model_, model_.guardOf(wait));
    std::vector<std::pair<scf::ForOp, Term>> rounds;
    scf::ForOp common;
    for (scf::ForOp loop : loopsAround(wait)) {
      if (loop->isAncestor(later.op)) {
        common = loop;
      } else {
        rounds.emplace_back(loop, inRounds(model_, rounds)(logic_.minus(model_.roundCountOf(loop), logic_.yes())));
      }
    }
    for (int back = 0; back <= (common ? 1 : 0); ++back) {
      Substitution lastRounds = inRounds(model_, rounds);
      Substitution earlier = back == 0
                                 ? inRounds(model_, {})
                                 : inRounds(model_, {{common, logic_.minus(model_.roundOf(common), logic_.yes())}});
      const Moment waited{wait, [&](Term term) { return later.as(earlier(lastRounds(term))); }};
      Term runs = model_.guardOf(wait);
      for (const scf::ForOp loop : loopsAround(wait))
        runs = logic_.all({runs, logic_.atMost(logic_.no(), model_.roundOf(loop))});
      // Both threads run the wait, so what stands between it and `later` for one stands there for the other.
      const Term isSeen = logic_.any({isFenced(waited, later, Scope::Block),
                                      logic_.all({isSameWarp, isFenced(waited, later, Scope::Warp)}),
                                      logic_.all({isSameThread(copy, later), precedesSegment(waited, later)})});
      result = logic_.any({result, logic_.all({waited.as(runs), isOfBlock ? logic_.yes() : isSameWarp,
                                               isCovered(copy, waited), isSeen})});
      if (!isOfBlock) result = logic_.any({result, isAwaitedByOwner(copy, waited, runs, later)});
    }
  }
  return result;
}

}  // namespace tenon::prover
