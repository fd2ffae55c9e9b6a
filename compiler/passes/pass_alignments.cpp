// Makes an operand's alignment an argument of the launch, so that the body reads the number that the dispatcher read.
// The address that a block sees could give more: that of one slice of a batch, or of scratch in its workspace.
#include "compiler/passes/kernel_pass.h"
#include "contracts/predicate.h"

namespace tenon {
namespace {

struct PassAlignmentsPass : KernelPass<PassAlignmentsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PassAlignmentsPass)
  static constexpr const char* kArgument = "tenon-pass-alignments";
  static constexpr const char* kDescription = "Replace the alignments of whole operands with arguments";

  void run(mlir::func::FuncOp kernel) {
    mlir::IRRewriter rewriter(&getContext());
    const mlir::Type wide = rewriter.getI64Type();
    llvm::DenseMap<mlir::Operation*, mlir::Value> arguments;
    kernel.walk([&](ir::AlignmentOp alignment) {
      auto operand = alignment.getView().getDefiningOp<ir::OperandOp>();
      // The dispatcher knows only the first plane.
      if (!operand || ir::isLaterPlane(operand)) return;
      mlir::Value& argument = arguments[operand];
      if (!argument) {
        rewriter.setInsertionPoint(operand);
        const Variable variable{Variable::Kind::Alignment, operand.getName().str()};
        argument = ir::ArgumentOp::create(rewriter, operand.getLoc(), wide, variable.spelling());
      }
      rewriter.setInsertionPoint(alignment);
      if (alignment.getType() == wide) {
        rewriter.replaceOp(alignment, argument);
      } else {
        rewriter.replaceOpWithNewOp<mlir::arith::TruncIOp>(alignment, alignment.getType(), argument);
      }
    });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createPassAlignmentsPass() { return std::make_unique<PassAlignmentsPass>(); }

}  // namespace tenon
