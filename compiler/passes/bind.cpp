// Makes constants of the specialized dimensions and of `arch`.
#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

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
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createBindPass(const Values& constants) {
  auto pass = std::make_unique<BindPass>();
  for (const auto& [name, value] : constants) pass->values.push_back(concat(name, "=", value));
  return pass;
}

}  // namespace tenon
