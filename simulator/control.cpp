// Turns branches and loops into jumps.
#include "simulator/control.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/TypeUtilities.h>

namespace tenon::simulator {

namespace scf = mlir::scf;

namespace {

// In rounds of one thread. Where threads meet in the loop, they all run that long before one can give up.
constexpr int64_t kMostWhileRounds = int64_t{1} << 26;

}  // namespace

Site siteOf(mlir::Operation* op) { return ir::diagnose(Rule::Usage, op->getLoc(), ""); }

bool holdsFloats(mlir::Value value) { return mlir::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(value.getType())); }

void ControlTranslator::translateBlock(mlir::Block& block) {
  for (mlir::Operation& op : block.without_terminator()) {
    if (translatePure(&op, assembler_)) continue;
    llvm::TypeSwitch<mlir::Operation*>(&op)
        .Case<scf::IfOp, ir::StopIfOp, ir::RequireOp, ir::PrintOp>([&](auto known) { translate(known); })
        .Case([&](scf::ForOp loop) { translateLoop(loop); })
        .Default([&](mlir::Operation* other) {
          if (!translateOther(other)) reject(other->getLoc(), "the op '", other->getName().getStringRef().str(), "'");
        });
  }
}

// Assigns all values at once: a loop may yield one carried value, or a part of it, in the place of another. The
// targets' registers are consecutive.
void ControlTranslator::assign(mlir::ValueRange targets, mlir::ValueRange values) {
  std::vector<Register> sources = assembler_.registersOf(values);
  for (auto [source, target] : llvm::zip(sources, targets)) {
    const bool overwritten = source >= assembler_[targets.front()] && source < assembler_[target];
    if (!overwritten) continue;
    const Register saved = assembler_.allocate(lengthOf(target));
    assembler_.move(saved, source, lengthOf(target));
    source = saved;
  }
  for (auto [source, target] : llvm::zip(sources, targets)) {
    assembler_.move(assembler_[target], source, lengthOf(target));
  }
}

void ControlTranslator::translateRegion(mlir::Block& block, mlir::ValueRange results) {
  translateBlock(block);
  assign(results, block.getTerminator()->getOperands());
}

int32_t ControlTranslator::jumpForward(Opcode opcode, Register condition) {
  return append(program_.code, {.opcode = opcode, .a = condition});
}
void ControlTranslator::land(int32_t jump) { program_.code[jump].detail = assembler_.here(); }

void ControlTranslator::translate(scf::IfOp op) {
  for (const mlir::Value result : op.getResults()) assembler_.define(result);
  int32_t jump = jumpForward(Opcode::JumpUnless, assembler_[op.getCondition()]);
  translateRegion(*op.thenBlock(), op.getResults());
  if (op.elseBlock() != nullptr) {
    land(std::exchange(jump, jumpForward(Opcode::Jump)));
    translateRegion(*op.elseBlock(), op.getResults());
  }
  land(jump);
}

void ControlTranslator::translateLoop(scf::ForOp op) {
  if (op.getUnsignedCmp()) reject(op.getLoc(), "a loop with unsigned bounds");
  for (auto [result, carried] : llvm::zip(op.getResults(), op.getRegionIterArgs())) {
    assembler_.alias(carried, assembler_.define(result));
  }
  assign(op.getResults(), op.getInitArgs());
  const Register round = assembler_.allocate(1);
  const int32_t loop = append(program_.loops, {.induction = assembler_.define(op.getInductionVar()),
                                               .round = round,
                                               .lower = assembler_[op.getLowerBound()],
                                               .upper = assembler_[op.getUpperBound()],
                                               .step = assembler_[op.getStep()],
                                               .body = assembler_.here() + 1,
                                               .exit = 0,
                                               .site = siteOf(op)});
  assembler_.emit({.opcode = Opcode::EnterLoop, .detail = loop});
  const std::vector<int32_t> outerStops = std::exchange(stops_, {});
  const size_t meetings = program_.meetings.size();
  rounds_.push_back(round);
  translateRegion(*op.getBody(), op.getResults());
  rounds_.pop_back();
  assembler_.emit({.opcode = Opcode::RepeatLoop, .detail = loop});
  program_.loops[loop].exit = assembler_.here();
  if (ir::isUnbounded(op))
    program_.loops[loop].mostRounds = kMostWhileRounds / (program_.meetings.size() > meetings ? program_.threads : 1);
  for (const int32_t stop : std::exchange(stops_, outerStops)) land(stop);
}

void ControlTranslator::translate(ir::StopIfOp op) {
  if (op.stopsLoop()) stops_.push_back(jumpForward(Opcode::JumpIf, assembler_[op.getCondition()]));
}

void ControlTranslator::translate(ir::RequireOp op) {
  const auto diagnose = [wording = ir::wordingOf(op)](std::span<const int64_t> values) {
    return ir::diagnose(wording, {values.data(), values.size()});
  };
  const int32_t requirement = append(
      program_.requirements, {op.getPredicate().getFormula().vec(), assembler_.registersOf(op.getValues()), diagnose});
  assembler_.emit({.opcode = Opcode::Require, .detail = requirement});
}

void ControlTranslator::translate(ir::PrintOp op) {
  Printout printout{.texts = {}, .items = {}, .explains = op.getExplains()};
  for (const llvm::StringRef text : op.getTexts().getAsValueRange<mlir::StringAttr>())
    printout.texts.push_back(text.str());
  for (const auto& [value, isUnsigned] : llvm::zip_equal(op.getValues(), op.getAreUnsigned())) {
    printout.items.push_back({assembler_[value], lengthOf(value), scalarOf(value), holdsFloats(value), isUnsigned,
                              mlir::isa<mlir::VectorType>(value.getType())});
  }
  assembler_.emit({.opcode = Opcode::Print, .detail = append(program_.printouts, std::move(printout))});
}

}  // namespace tenon::simulator
