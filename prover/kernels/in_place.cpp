// The proof that an output may have an input's memory: no write to an element comes before a read of it, or beside one.
#include "dialect/queries.h"
#include "prover/kernels/checks.h"
#include "prover/kernels/ordering.h"
#include "prover/kernels/promises.h"
#include "prover/kernels/second_thread.h"

namespace tenon::prover {
namespace {

class InPlace {
 public:
  InPlace(KernelModel& model, CounterexampleFinder& finder, Term isSafe, ir::OperandOp input, ir::OperandOp output)
      : model_(model),
        logic_(model.logic()),
        finder_(finder),
        isSafe_(isSafe),
        input_(input),
        output_(output),
        ordering_(model) {}

  bool followsAllReads(const Touch& write, std::span<const Touch> reads) {
    ++model_.obligationCount;
    Substitution writer = makeSecondThread(model_, /*isInSameBlock=*/false);
    const Moment written{write.op, std::ref(writer)};
    const std::vector<Term> cell = makeCell(logic_, output_);
    const Term which = logic_.fresh(SymbolInfo::Kind::Helper);
    Term isLate = logic_.no();
    for (const auto& [number, read] : llvm::enumerate(reads)) {
      const Moment moment{read.op};
      isLate = logic_.any({isLate, logic_.all({logic_.equal(which, logic_.number(static_cast<int64_t>(number))),
                                               model_.guardOf(read.op), covers(logic_, read, moment.as, cell),
                                               logic_.negate(happensBefore(moment, written))})});
    }
    const Term runs = logic_.all({model_.isLaunched(), isSafe_});
    Violation violation{logic_.all({isLate, writer(model_.guardOf(write.op)), covers(logic_, write, written.as, cell)}),
                        logic_.all({runs, writer(runs), haveOneShape()}),
                        describe(reads.front(), write, input_.getName().str(), output_.getName().str())};
    if (followsInputs(logic_, reads) || followsInputs(logic_, {&write, 1}))
      violation.focus = logic_.all({violation.focus, logic_.inputsAgree(violation.focus)});
    if (restsOnPromise(model_, output_))
      violation.focus = logic_.all({violation.focus, promisesHold(model_, violation.focus)});
    violation.isExact = ordering_.isExact();
    violation.explain = [&](Diagnostic& diagnostic, const Reading& read) {
      diagnostic =
          describe(reads[read(which)], write, describeCell(input_, cell, read), describeCell(output_, cell, read));
    };
    return finder_.rulesOut(violation);
  }

 private:
  // The dispatcher lets the two share their memory only then.
  Term haveOneShape() {
    Term result = logic_.yes();
    for (const auto [one, other] : llvm::zip(input_.getExtents(), output_.getExtents()))
      result = logic_.all({result, logic_.equal(model_.termOf(one), model_.termOf(other))});
    return result;
  }

  Term happensBefore(const Moment& first, const Moment& second) {
    const Term isOwn = logic_.all({ordering_.isSameThread(first, second), ordering_.precedes(first, second)});
    const Term inBlock = logic_.any({ordering_.isFenced(first, second), isOwn});
    return logic_.any(
        {logic_.all({inBlock, ordering_.isSameBlock(first, second)}), ordering_.isFencedInCluster(first, second)});
  }

  static Diagnostic describe(const Touch& read, const Touch& write, const std::string& source,
                             const std::string& target) {
    Diagnostic diagnostic =
        ir::diagnose(Rule::DataRace, write.op->getLoc(),
                     concat("in place, this write of ", target, " can come before a read of ", source));
    diagnostic.notes.insert(diagnostic.notes.begin(), {ir::traceOf(read.op->getLoc()).front(), "the read is here"});
    return diagnostic;
  }

  KernelModel& model_;
  Logic& logic_;
  CounterexampleFinder& finder_;
  Term isSafe_;
  ir::OperandOp input_;
  ir::OperandOp output_;
  Ordering ordering_;
};

}  // namespace

bool checkInPlace(KernelModel& model, CounterexampleFinder& finder, Term isSafe) {
  bool holds = true;
  for (const ir::OperandOp input : model.operands) {
    const auto name = input->getAttrOfType<mlir::StringAttr>(ir::kOverwriterAttr);
    const std::vector<Touch> reads = model.accesses.lookup(input);
    for (ir::OperandOp output : model.operands) {
      if (reads.empty() || output.getNameAttr() != name) continue;
      InPlace pair(model, finder, isSafe, input, output);
      for (const Touch& access : model.accesses.lookup(output))
        holds &= access.kind == Touch::Kind::Read || pair.followsAllReads(access, reads);
    }
  }
  return holds;
}

}  // namespace tenon::prover
