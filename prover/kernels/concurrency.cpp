// The proofs about two threads: that they reach collectives together, and that they never race.
#include <set>

#include "dialect/clusters.h"
#include "dialect/pipelines.h"
#include "dialect/queries.h"
#include "prover/kernels/checks.h"
#include "prover/kernels/footprint.h"
#include "prover/kernels/ordering.h"
#include "prover/kernels/prepare.h"
#include "prover/kernels/promises.h"
#include "prover/kernels/second_thread.h"

namespace tenon::prover {
namespace {

using Kind = SymbolInfo::Kind;

const char* membersOf(mlir::Operation* op) {
  if (ir::spansCluster(op)) return "threads of a cluster";
  const ir::Scope scope = ir::scopeOf(op);
  if (scope == ir::Scope::Block) return ir::slotFilledAround(op) ? "producers" : "threads of a block";
  return scope == ir::Scope::Warp ? "lanes of a warp" : "threads of a warp group";
}

// All numbers that say where an instruction's tiles are; none if it has no tiles.
std::vector<Term> placesOfTiles(KernelModel& model, mlir::Operation* op) {
  std::vector<Term> places;
  if (llvm::none_of(ir::accessesOf(op), std::mem_fn(&ir::ViewAccess::isTile))) return places;
  for (mlir::Value operand : op->getOperands()) {
    if (operand.getType().isIndex()) places.push_back(model.termOf(operand));
    for (; auto subview = operand.getDefiningOp<ir::SubviewOp>(); operand = subview.getView())
      places.push_back(model.termOf(subview.getIndex()));
  }
  std::erase_if(places, [&](Term place) { return model.terms().constantOf(place).has_value(); });
  return places;
}

bool mayRace(Touch::Kind a, Touch::Kind b) { return a != b || a == Touch::Kind::Write || a == Touch::Kind::Copy; }

const char* verbOf(const Touch& access) {
  if (access.kind == Touch::Kind::Read) return "reads";
  if (access.kind == Touch::Kind::Atomic) return "updates";
  return access.kind == Touch::Kind::Copy ? "copies to" : "writes";
}

// Accesses of one kind and one segment. One query covers all pairs from two groups.
struct Group {
  Touch::Kind kind;
  std::vector<const Touch*> members = {};
};

class RaceFinder {
 public:
  RaceFinder(KernelModel& model, CounterexampleFinder& finder, Term isSafe)
      : model_(model), logic_(model.logic()), finder_(finder), isSafe_(isSafe), ordering_(model) {}

  bool check(mlir::Operation* root, const std::vector<Touch>& accesses) {
    llvm::MapVector<std::pair<Ordering::Segment, unsigned>, Group> groups;
    for (const Touch& access : accesses) {
      if (isSlot(root) && access.reads()) continue;
      const std::pair key(ordering_.segmentOf(access.op), static_cast<unsigned>(access.kind));
      groups.insert({key, Group{access.kind}}).first->second.members.push_back(&access);
    }
    bool isFree = true;
    for (const auto* first = groups.begin(); first != groups.end(); ++first) {
      for (const auto* second = first; second != groups.end(); ++second) {
        if (mayRace(first->second.kind, second->second.kind)) isFree &= check(root, first->second, second->second);
      }
    }
    return isFree;
  }

 private:
  // That member number `which` of the group covers the cell.
  Term touches(const Group& group, const Moment& moment, Term which, std::span<const Term> cell, bool isLight = false) {
    Term result = logic_.no();
    for (const auto& [number, access] : llvm::enumerate(group.members)) {
      const Term guard = model_.guardOf(access->op);
      result = logic_.any({result, logic_.all({logic_.equal(which, logic_.number(static_cast<int64_t>(number))),
                                               moment.as(isLight ? logic_.lighten(guard) : guard),
                                               covers(logic_, *access, moment.as, cell)})});
    }
    return result;
  }

  // That the first is over before the second starts.
  Term isOver(Touch::Kind kind, const Moment& first, const Moment& second) {
    if (kind == Touch::Kind::Copy) return ordering_.isComplete(first, second);
    const Term isOwn = logic_.all({ordering_.isSameThread(first, second), ordering_.precedesSegment(first, second)});
    return logic_.any({ordering_.isFenced(first, second), isOwn});
  }

  // That both moments are one run of one member, by one thread or by the team that copies a tile.
  Term isSameRun(const Group& group, const Moment& secondThread, Term which, Term other) {
    Term result = logic_.no();
    for (const auto& [number, access] : llvm::enumerate(group.members)) {
      Term same = logic_.equal(which, logic_.number(static_cast<int64_t>(number)));
      const Term team =
          logic_.terms.make(TermOp::Div, model_.symbols().thread(), logic_.number(ir::teamOf(access->op)));
      same = logic_.all({same, logic_.equal(team, secondThread.as(team))});
      for (const mlir::scf::ForOp loop : loopsAround(access->op)) {
        same = logic_.all({same, logic_.equal(model_.roundOf(loop), secondThread.as(model_.roundOf(loop)))});
      }
      result = logic_.any({result, same});
    }
    return logic_.all({logic_.equal(which, other), result});
  }

  // A tautology: each quotient or remainder in a lone write's indices is below, at or above the second thread's, as is
  // each round. Without these cases the solver searches the digits' whole range to tell two shuffled indices apart.
  Term compareDigits(const Group& group, Substitution& secondThread) {
    constexpr size_t kFewestDigits = 3;
    if (group.members.size() != 1) return logic_.yes();
    const Touch& access = *group.members.front();
    std::set<Term> digits;
    std::set<Term> seen;
    for (std::vector<Term> pending = access.indices; !pending.empty();) {
      const Term term = pending.back();
      pending.pop_back();
      const TermNode node = logic_.terms[term];
      if (!seen.insert(term).second) continue;
      if (node.op == TermOp::Add || node.op == TermOp::Mul) pending.insert(pending.end(), {node.a, node.b});
      if (node.op == TermOp::Div || node.op == TermOp::Mod) digits.insert(term);
    }
    if (digits.size() < kFewestDigits) return logic_.yes();
    for (const mlir::scf::ForOp loop : loopsAround(access.op)) digits.insert(model_.roundOf(loop));
    Term result = logic_.yes();
    for (const Term digit : digits) {
      const Term other = secondThread(digit);
      result = logic_.all(
          {result, logic_.any({logic_.less(digit, other), logic_.equal(digit, other), logic_.less(other, digit)})});
    }
    return result;
  }

  bool areApart(const std::vector<Term>& first, const std::vector<Term>& second, Term isOrdered, Term context) {
    return llvm::all_of(first, [&](Term one) {
      return llvm::all_of(second, [&](Term other) {
        const auto excludes = [&](Term both) {
          return logic_.askNear(logic_.all({both, logic_.negate(isOrdered)}), context) == Answer::Impossible;
        };
        const Term both = logic_.all({one, other});
        const Term light = logic_.lighten(both);
        return excludes(light) || (light != both && excludes(both));
      });
    });
  }

  // Each member by itself, as number `which`. A swizzled index falls into its digits only where nothing is chosen.
  std::vector<Term> eachMember(const Group& group, const Moment& moment, Term which, std::span<const Term> cell) {
    std::vector<Term> cases;
    for (const auto& [number, access] : llvm::enumerate(group.members)) {
      cases.push_back(logic_.all({logic_.equal(which, logic_.number(static_cast<int64_t>(number))),
                                  moment.as(model_.guardOf(access->op)),
                                  footprintOf(model_, {&access, 1}, moment.as, cell).front()}));
    }
    return cases;
  }

  bool isSwizzled(const Group& group) {
    constexpr size_t kMostMembers = 16;
    if (group.members.size() > kMostMembers) return false;
    const std::vector<bool> needed = logic_.terms.neededBy(group.members.front()->indices);
    return llvm::any_of(llvm::enumerate(needed), [&](const auto& each) {
      return each.value() && logic_.terms[static_cast<Term>(each.index())].op == TermOp::BitXor;
    });
  }

  bool check(mlir::Operation* root, const Group& one, const Group& two) {
    ++model_.obligationCount;
    // In another round, a `produce` has another slot.
    Substitution secondThread =
        isSlot(root) ? makeTeammate(model_, root, 0) : makeSecondThread(model_, /*isInSameBlock=*/ir::isOfBlock(root));
    const Moment first{one.members.front()->op};
    const Moment second{two.members.front()->op, std::ref(secondThread)};
    const std::vector<Term> cell = makeCell(logic_, root);
    const Term which = logic_.fresh(Kind::Helper);
    const Term other = logic_.fresh(Kind::Helper);

    const bool hasCopy = one.kind == Touch::Kind::Copy || two.kind == Touch::Kind::Copy;
    Term isHarmless = ordering_.isSameThread(first, second);
    if (hasCopy) isHarmless = &one == &two ? isSameRun(one, second, which, other) : logic_.no();
    const Term inBlock = logic_.any({isHarmless, isOver(one.kind, first, second), isOver(two.kind, second, first)});
    Term isOrdered = logic_.all({inBlock, ordering_.isSameBlock(first, second)});
    if (!ir::isOfBlock(root)) {
      isOrdered = logic_.any(
          {isOrdered, ordering_.isFencedInCluster(first, second), ordering_.isFencedInCluster(second, first)});
    }
    const Term runs = logic_.all({model_.isLaunched(), isSafe_});
    // Whether a copy meets itself depends on which member it is, and a footprint forgets that.
    if ((!hasCopy || &one != &two) && !restsOnPromise(model_, root) &&
        areApart(footprintOf(model_, one.members, first.as, cell), footprintOf(model_, two.members, second.as, cell),
                 isOrdered, logic_.all({runs, secondThread(runs)}))) {
      return true;
    }
    if (isSlot(root) && areApart({touches(one, first, which, cell, /*isLight=*/true)},
                                 {touches(two, second, other, cell, /*isLight=*/true)}, isOrdered,
                                 logic_.all({runs, secondThread(runs)}))) {
      return true;
    }
    if (isSwizzled(one) && isSwizzled(two) &&
        areApart(eachMember(one, first, which, cell), eachMember(two, second, other, cell), isOrdered,
                 logic_.all({runs, secondThread(runs)}))) {
      return true;
    }
    const auto describe = [&](const Touch& a, const Touch& b, const std::string& what, const std::string& who,
                              const std::string& whom) {
      Diagnostic diagnostic = ir::diagnose(Rule::DataRace, b.op->getLoc(),
                                           concat(whom, " ", verbOf(b), " ", what, " in a race with ", who));
      diagnostic.notes.insert(
          diagnostic.notes.begin(),
          {ir::traceOf(a.op->getLoc()).front(), concat(who, " ", verbOf(a), " it here, and nothing orders the two",
                                                       hasCopy ? "; a copy lasts until a wait covers it" : "")});
      return diagnostic;
    };
    Violation violation{
        logic_.all({touches(one, first, which, cell), touches(two, second, other, cell), logic_.negate(isOrdered)}),
        logic_.all({runs, secondThread(runs)}),
        describe(*one.members.front(), *two.members.front(), ir::shapeOf(root->getResult(0)).name.str(), "another",
                 "a thread")};
    if (&one == &two && mlir::isa<ir::OperandOp>(root))
      violation.focus = logic_.all({violation.focus, compareDigits(one, secondThread)});
    if (followsInputs(logic_, model_.accesses[root]))
      violation.focus = logic_.all({violation.focus, logic_.inputsAgree(violation.focus)});
    if (restsOnPromise(model_, root))
      violation.focus = logic_.all({violation.focus, promisesHold(model_, violation.focus)});
    violation.isExact = ordering_.isExact() && !hasCopy;
    violation.explain = [&](Diagnostic& diagnostic, const Reading& read) {
      const auto who = [&](const Moment& moment) {
        std::array<int64_t, 3> block{};
        for (int axis = 0; axis < 3; ++axis) block[axis] = read(moment.as(model_.symbols().block(axis)));
        return concat("thread ", read(moment.as(model_.symbols().thread())), " of block (", join(block), ")");
      };
      diagnostic = describe(*one.members[read(which)], *two.members[read(other)], describeCell(root, cell, read),
                            who(first), who(second));
    };
    return finder_.rulesOut(violation);
  }

  KernelModel& model_;
  Logic& logic_;
  CounterexampleFinder& finder_;
  Term isSafe_;
  Ordering ordering_;
};

}  // namespace

std::vector<Term> makeCell(Logic& logic, mlir::Operation* root) {
  std::vector<Term> cell(mlir::cast<ir::ViewType>(root->getResult(0).getType()).getRank() +
                         (ir::isDistributed(root) ? 3 : 0));
  for (Term& index : cell) index = logic.fresh(Kind::Helper);
  return cell;
}

Term covers(Logic& logic, const Touch& access, const std::function<Term(Term)>& as, std::span<const Term> cell) {
  Term result = logic.yes();
  for (size_t axis = 0; axis < cell.size(); ++axis) {
    const Term first = as(access.indices[axis]);
    const int64_t length = access.lengthOn(axis);
    const Term inPacket =
        logic.all({logic.atMost(first, cell[axis]), logic.less(cell[axis], logic.plus(first, logic.number(length)))});
    result = logic.all({result, length > 1 ? inPacket : logic.equal(first, cell[axis])});
  }
  return result;
}

bool followsInputs(Logic& logic, std::span<const Touch> accesses) {
  const auto isInput = [](const SymbolInfo& info) { return info.operand != nullptr; };
  return llvm::any_of(accesses, [&](const Touch& access) {
    return llvm::any_of(access.indices, [&](Term index) { return logic.reads(index, isInput); });
  });
}

std::string describeCell(mlir::Operation* root, std::span<const Term> cell, const Reading& read) {
  return concat(ir::shapeOf(root->getResult(0)).name.str(), "[",
                join(cell.subspan(ir::isDistributed(root) ? 3 : 0), ", ", read), "]");
}

bool checkConvergence(KernelModel& model, CounterexampleFinder& finder, Term isSafe) {
  Logic& logic = model.logic();
  const Term thread = model.symbols().thread();
  std::set<std::tuple<Term, int64_t, bool, std::vector<Term>>> proved;
  bool converges = true;
  for (mlir::Operation* op : model.collectives) {
    ++model.obligationCount;
    const int64_t width = ir::teamOf(op);
    const std::vector<Term> places = placesOfTiles(model, op);
    const bool spansCluster = ir::spansCluster(op) && ir::clusterSizeOf(op) > 1;
    if (!proved.emplace(model.guardOf(op), width, spansCluster, places).second) continue;
    Substitution secondThread = spansCluster ? makeClusterMate(model, op) : makeTeammate(model, op, width);
    const Term cluster = model.cluster().front();
    const Term isAnother = spansCluster ? logic.equal(cluster, secondThread(cluster))
                                        : logic.negate(logic.equal(thread, secondThread(thread)));
    const Term team = width == 0 ? logic.no() : logic.terms.make(TermOp::Div, thread, logic.number(width));
    const Term exists = logic.less(secondThread(thread), model.threads());
    const Term isTeammate =
        logic.all({model.isLaunched(), isAnother, width == 0 ? exists : logic.equal(team, secondThread(team))});
    const Term context = logic.all({isTeammate, model.guardOf(op), isSafe, secondThread(isSafe)});
    // Most conditions are the same term for both threads, and the others seldom need them.
    std::vector<Term> conditions;
    logic.flatten(model.guardOf(op), conditions);
    Term differing = logic.yes();
    for (const Term each : conditions)
      differing = secondThread(each) == each ? differing : logic.all({differing, each});
    const Term staysAway = logic.negate(logic.all({exists, secondThread(differing)}));
    const std::string message =
        concat("some ", membersOf(op), " can reach this ", ir::nounOf(op), " without the others");
    Violation violation{staysAway, context, ir::diagnose(Rule::DivergentBarrier, op->getLoc(), message)};
    violation.explain = [&](Diagnostic& diagnostic, const Reading& read) {
      const Term block = model.symbols().block(0);
      const auto who = [&](Term own, Term x) {
        return concat("thread ", read(own), spansCluster ? concat(" with block.x = ", read(x)) : "");
      };
      diagnostic.message += read(exists) == 0 ? concat(": it needs ", width, " threads, and the block ends at thread ",
                                                       read(model.threads()) - 1)
                                              : concat(": ", who(thread, block), " does, and ",
                                                       who(secondThread(thread), secondThread(block)), " does not");
    };
    const bool isReachedTogether = logic.askNear(staysAway, logic.all({isTeammate, differing})) == Answer::Impossible ||
                                   finder.rulesOut(violation);
    converges &= isReachedTogether;
    if (!isReachedTogether || places.empty()) continue;
    Term isSame = logic.yes();
    for (const Term place : places) isSame = logic.all({isSame, logic.equal(place, secondThread(place))});
    if (logic.askNear(logic.negate(isSame), isTeammate) == Answer::Impossible) continue;
    converges &=
        finder.rulesOut({logic.negate(isSame), logic.all({context, exists, secondThread(model.guardOf(op))}),
                         ir::diagnose(Rule::DivergentBarrier, op->getLoc(),
                                      concat("the ", membersOf(op), " can name different tiles in this ",
                                             ir::nounOf(op), spansCluster ? ", and its pipeline is multicast" : ""))});
  }
  return converges;
}

bool checkRaces(KernelModel& model, CounterexampleFinder& finder, Term isSafe) {
  RaceFinder races(model, finder, isSafe);
  bool isFree = true;
  for (const auto& [root, accesses] : model.accesses) isFree &= races.check(root, accesses);
  return isFree;
}

}  // namespace tenon::prover
