// The proofs that concern one request, or one thread at a time.
#include "dialect/queries.h"
#include "dispatcher/plan.h"
#include "prover/kernels/checks.h"

namespace tenon::prover {
namespace {

bool isAlone(KernelModel& model) { return model.kernel()->hasAttr(ir::kAloneAttr); }

bool isOwn(const Stated& predicate) { return predicate.rule == Rule::ContractMismatch && predicate.calls.empty(); }

Diagnostic mismatch(const std::string& message, const Stated& predicate) {
  Diagnostic diagnostic{Rule::ContractMismatch,
                        predicate.calls.front(),
                        message,
                        {{predicate.location, concat(predicate.owner, " requires ", predicate.text)}}};
  for (const Location& call : llvm::drop_begin(predicate.calls)) diagnostic.notes.push_back({call, "called from here"});
  return diagnostic;
}

Diagnostic describe(const Obligation& obligation) {
  auto require = mlir::dyn_cast<ir::RequireOp>(obligation.op);
  if (!require) return ir::diagnose(obligation.rule, obligation.op->getLoc(), obligation.message);
  const std::string text = require.getPredicate().getText().str();
  const std::vector<Location> trace = ir::traceOf(require.getLoc());
  if (!require.getOwner() || trace.size() == 1) return ir::diagnose(obligation.rule, require.getLoc(), text);
  const std::string owner = require.getOwnerAttr().str();
  return mismatch(concat("this call can break the contract of ", owner),
                  {text, trace.front(), owner, {trace.begin() + 1, trace.end()}});
}

}  // namespace

bool assumeContract(KernelModel& model, const KernelContract& contract) {
  Logic& logic = model.logic();
  append(model.contract(), contract, {});
  Term isListed = logic.no();
  for (const int arch : kArchitectures)
    isListed = logic.any({isListed, logic.equal(model.contract().symbol("arch"), logic.number(arch))});
  logic.assume(isListed);
  for (const Clause& clause : model.contract().clauses) {
    if (isOwn(clause.predicate)) logic.assume(model.expand(definedAndTrue(logic.terms, clause.holds)));
  }
  return check(logic.terms, logic.complete({})) != Answer::Impossible;
}

void checkRequest(KernelModel& model, CounterexampleFinder& finder) {
  Logic& logic = model.logic();
  // A grid that cannot be computed is the fault of the operation in it, which checkOps reports.
  Term isComputed = logic.yes();
  for (const Obligation& obligation : model.obligations) {
    if (!llvm::is_contained(logic.symbolsOf(obligation.path), model.symbols().thread())) {
      isComputed = logic.all({isComputed, logic.implies(obligation.path, obligation.holds)});
    }
  }
  for (const Clause& clause : model.contract().clauses) {
    const Stated& predicate = clause.predicate;
    if (isOwn(predicate) || (predicate.rule == Rule::LaunchLimit && isAlone(model))) continue;
    ++model.obligationCount;
    const Term holds = model.expand(definedAndTrue(logic.terms, clause.holds));
    const std::string name =
        model.kernel()->getAttrOfType<mlir::StringAttr>(ir::kInstanceAttr).getValue().split('<').first.str();
    Violation violation{logic.negate(holds), isComputed,
                        predicate.rule == Rule::LaunchLimit
                            ? Diagnostic{predicate.rule, predicate.location, "a launch can break " + predicate.text}
                            : mismatch(concat(name, " accepts shapes that ", predicate.owner, " does not"), predicate),
                        clause.values};
    // The dispatcher refuses such a request, so nothing after this need consider it.
    if (!finder.rulesOut(violation)) logic.assume(logic.implies(isComputed, holds));
  }
}

Term checkOps(KernelModel& model, CounterexampleFinder& finder) {
  Logic& logic = model.logic();
  Term isSafe = logic.yes();
  for (const Obligation& obligation : model.obligations) {
    Violation violation{logic.negate(obligation.holds), logic.all({obligation.path, isSafe}), describe(obligation)};
    if (obligation.rule != Rule::Assertion) violation.values = obligation.values;
    // A thread stops at its first fault, so one fault does not show as many.
    if (!finder.rulesOut(violation)) isSafe = logic.all({isSafe, logic.implies(obligation.path, obligation.holds)});
  }
  return isSafe;
}

}  // namespace tenon::prover
