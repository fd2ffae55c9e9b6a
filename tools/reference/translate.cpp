// Turns each op on a view into a call of the host.
#include <llvm/ADT/TypeSwitch.h>

#include "simulator/control.h"
#include "tools/reference/independence.h"
#include "tools/reference/invariants.h"
#include "tools/reference/routine.h"

namespace tenon::reference {
namespace {

using namespace simulator;
using Kind = HostCall::Kind;

class Translator : public ControlTranslator {
 public:
  explicit Translator(Routine& routine) : ControlTranslator(routine.program), routine_(routine) {}

  void run(mlir::func::FuncOp function) {
    program_.threads = 1;
    translateBlock(function.front());
    assembler_.emit({.opcode = Opcode::End});
  }

 private:
  HostCall& call(Kind kind, mlir::Operation* op, mlir::ValueRange operands) {
    HostCall call{kind, assembler_.registersOf(operands), siteOf(op)};
    if (auto view = mlir::dyn_cast<ir::ViewType>(operands.front().getType()))
      call.rank = static_cast<int>(view.getRank());
    // Those of several results are consecutive.
    for (const mlir::Value result : op->getResults()) assembler_.define(result);
    if (op->getNumResults() > 0) call.result = assembler_[op->getResult(0)];
    assembler_.emit({.opcode = Opcode::Host, .detail = append(routine_.calls, std::move(call))});
    return routine_.calls.back();
  }

  void move(Kind kind, mlir::Operation* op, mlir::ValueRange operands, mlir::Value packet) {
    HostCall& access = call(kind, op, operands);
    access.count = lengthOf(packet);
    access.type = scalarOf(packet);
    access.isFloat = holdsFloats(packet);
  }

  void translate(ir::OperandOp op) {
    HostCall& operand = call(Kind::Operand, op, op.getExtents());
    operand.name = op.getName();
    operand.isUsed = !op->use_empty();
    operand.isJudged = op->hasAttr(ir::kJudgedAttr);
    operand.isFloat = mlir::isa<mlir::FloatType>(op.getType().getElement());
  }

  bool translateOther(mlir::Operation* op) override {
    bool isKnown = true;
    llvm::TypeSwitch<mlir::Operation*>(op)
        .Case([&](ir::ArgumentOp each) {
          routine_.arguments.push_back(
              {each.getName().str(), assembler_.define(each), scalarOf(each), holdsFloats(each)});
        })
        .Case([&](ir::LaunchOp) {})
        .Case([&](ir::OperandOp each) { translate(each); })
        .Case([&](ir::SharedOp each) { call(Kind::Allocate, op, each.getExtents()).name = each.getName(); })
        .Case([&](ir::SubviewOp) { call(Kind::Subview, op, op->getOperands()); })
        .Case([&](ir::LoadOp each) { move(Kind::Load, op, op->getOperands(), each); })
        .Case([&](ir::StoreOp each) {
          move(Kind::Store, op, {each.getView(), each.getIndex(), each.getValue()}, each.getValue());
        })
        .Case([&](ir::DecodedOp) { call(Kind::Decoded, op, op->getOperands()); })
        .Case([&](ir::ActualOp) { call(Kind::Actual, op, op->getOperands()); })
        .Case([&](ir::DotOp) { call(Kind::Dot, op, op->getOperands()); })
        .Case([&](ir::LimitOp) { call(Kind::Limit, op, op->getOperands()); })
        .Case([&](ir::LimitNormOp) { call(Kind::LimitNorm, op, op->getOperands()); })
        .Default([&](mlir::Operation*) { isKnown = false; });
    return isKnown;
  }

  void translateLoop(mlir::scf::ForOp loop) override {
    if (!hasIndependentRounds(loop)) {
      ControlTranslator::translateLoop(loop);
      return;
    }
    const size_t index = routine_.calls.size();
    call(Kind::ForAll, loop, loop->getOperands()).result = assembler_.define(loop.getInductionVar());
    translateBlock(*loop.getBody());
    assembler_.emit({.opcode = Opcode::End});
    routine_.calls[index].exit = assembler_.here();
    routine_.calls[index].hasInnerLoop = llvm::any_of(llvm::drop_begin(routine_.calls, index + 1),
                                                      [](const HostCall& each) { return each.kind == Kind::ForAll; });
  }

  Routine& routine_;
};

}  // namespace

Routine translate(const mlir::ModuleOp& module) {
  Routine routine;
  hoistInvariants(ir::kernelOf(module));
  Translator(routine).run(ir::kernelOf(module));
  return routine;
}

}  // namespace tenon::reference
