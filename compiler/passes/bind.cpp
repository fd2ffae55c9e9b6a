// Makes constants of the specialized dimensions and of `arch`, and drops the instructions that `arch` lacks.
#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

// Each needs its architecture by contract, so no admitted request reaches one of these. The passes cannot always tell
// that its branch is dead, and ptxas rejects it even there.
void dropMissingInstructions(mlir::func::FuncOp kernel, int64_t arch, mlir::RewriterBase& rewriter) {
  kernel.walk([&](mlir::Operation* op) {
    if (auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op); copy && copy.getBulk() && arch < 90) {
      rewriter.eraseOp(copy);
    } else if (auto product = mlir::dyn_cast<ir::WgmmaOp>(op); product && arch != 90) {
      rewriter.replaceOp(product, product.getSums());
    }
  });
}

struct BindPass : KernelPass<BindPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BindPass)
  static constexpr const char* kArgument = "tenon-bind";
  static constexpr const char* kDescription = "Replace arguments with constants";

  BindPass() = default;
  BindPass(const BindPass& other) : KernelPass(other) {}

  ListOption<std::string> values{*this, "values", llvm::cl::desc("NAME=NUMBER, ...")};

  void run(mlir::func::FuncOp kernel) {
    llvm::StringMap<int64_t> constants;
    for (const llvm::StringRef binding : values) {
      const auto [name, number] = binding.split('=');
      if (number.getAsInteger(10, constants[name])) {
        kernel.emitError() << "expected NAME=NUMBER, found '" << binding << "'";
        signalPassFailure();
        return;
      }
    }
    mlir::IRRewriter rewriter(&getContext());
    kernel.walk([&](ir::ArgumentOp argument) {
      const auto found = constants.find(argument.getName());
      if (found == constants.end() || !argument.getType().isIndex()) return;
      rewriter.setInsertionPoint(argument);
      rewriter.replaceOpWithNewOp<mlir::arith::ConstantIndexOp>(argument, found->second);
    });
    if (constants.contains("arch")) dropMissingInstructions(kernel, constants.at("arch"), rewriter);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createBindPass(const Values& constants) {
  auto pass = std::make_unique<BindPass>();
  for (const auto& [name, value] : constants) pass->values.push_back(concat(name, "=", value));
  return pass;
}

}  // namespace tenon
