// States a promise for each pair of loads.
#include "prover/kernels/promises.h"

#include "dialect/queries.h"

namespace tenon::prover {

bool restsOnPromise(KernelModel& model, mlir::Operation* root) {
  for (ir::OperandOp output : model.operands) {
    if (output.getNameAttr() == root->getAttr(ir::kOverwriterAttr)) return restsOnPromise(model, output);
  }
  const auto* found = model.accesses.find(root);
  if (found == model.accesses.end() || llvm::none_of(model.operands, ir::hasPromise)) return false;
  const auto isPromised = [](const SymbolInfo& info) {
    return info.operand != nullptr && ir::hasPromise(mlir::cast<ir::OperandOp>(info.operand));
  };
  return llvm::any_of(found->second, [&](const Touch& access) {
    return llvm::any_of(access.indices, [&](Term index) { return model.logic().reads(index, isPromised); });
  });
}

Term promisesHold(KernelModel& model, Term term) {
  Logic& logic = model.logic();
  const std::vector<Term> inputs = logic.inputsOf(term);
  Term result = logic.yes();
  for (const Term first : inputs) {
    auto operand = mlir::cast<ir::OperandOp>(logic.infoOf(first).operand);
    if (!ir::hasPromise(operand)) continue;
    // An input's symbol is its signed value.
    const auto valueOf = [&](Term input) {
      if (!operand->hasAttr(ir::kUnsignedAttr)) return input;
      const Term count = logic.number(int64_t{1} << operand.getType().getElement().getIntOrFloatBitWidth());
      return logic.terms.make(TermOp::Select, logic.less(input, logic.no()), logic.plus(input, count), input);
    };
    for (const Term second : inputs) {
      if (second == first || logic.infoOf(second).operand != operand) continue;
      const Term early = logic.infoOf(first).cell.front();
      const Term late = logic.infoOf(second).cell.front();
      const Term areInOrder = logic.all({logic.atMost(logic.no(), early), logic.less(early, late),
                                         logic.less(late, model.termOf(operand.getExtents().front()))});
      const Term differ = logic.any({logic.less(valueOf(first), logic.no()), logic.negate(logic.equal(first, second))});
      const Term promise =
          logic.all({operand->hasAttr(ir::kDistinctAttr) ? differ : logic.yes(),
                     operand->hasAttr(ir::kSortedAttr) ? logic.atMost(valueOf(first), valueOf(second)) : logic.yes()});
      result = logic.all({result, logic.implies(areInOrder, promise)});
    }
  }
  return result;
}

}  // namespace tenon::prover
