// Lists what is known, so that an op which is added to the dialect is not taken to be harmless.
#include "prover/kernels/effects.h"

#include "dialect/queries.h"

namespace tenon::prover {

void expectModelled(mlir::Operation& op) {
  const bool isModelled = mlir::isa<ir::Instruction, mlir::scf::IfOp, mlir::scf::ForOp, ir::RequireOp, ir::LaunchOp,
                                    ir::OperandOp, ir::SharedOp, ir::SubviewOp>(op);
  // The rounds that the second skips do nothing.
  const bool isHarmless = mlir::isa<ir::PrintOp, ir::StopIfOp>(op);
  if (isModelled || isHarmless || (op.getNumRegions() == 0 && mlir::isMemoryEffectFree(&op))) return;
  throw Error(ir::diagnose(Rule::Unproved, op.getLoc(),
                           concat("the prover does not know what '", op.getName().getStringRef().str(), "' does")));
}

bool isFunctionOfOperands(mlir::Operation& op) {
  return llvm::is_contained({"arith", "math", "vector"}, op.getName().getDialectNamespace()) ||
         mlir::isa<ir::ArgumentOp, ir::OperandOp, ir::SharedOp, ir::SubviewOp, ir::AlignmentOp, ir::GridSizeOp,
                   ir::ModOp, ir::SaturateOp, ir::PermuteBytesOp, ir::SelectBitsOp, ir::LookUpOp>(op);
}

}  // namespace tenon::prover
