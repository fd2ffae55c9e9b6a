// Makes constants of the specialized dimensions and of the device, and drops the instructions that `arch` lacks.
#include "compiler/passes/kernel_pass.h"
#include "contracts/device.h"
#include "dialect/pipelines.h"

namespace tenon {
namespace {

// Each needs its architecture by contract, so no admitted request reaches one of these. The passes cannot always tell
// that its branch is dead, and ptxas rejects it even there.
void dropMissingInstructions(mlir::func::FuncOp kernel, int64_t arch, mlir::RewriterBase& rewriter) {
  kernel.walk([&](ir::Instruction op) {
    const llvm::StringRef predicate = op.getArchitectures();
    if (predicate.empty() || holds(parsePredicate(predicate).formula, {&arch, 1})) return;
    rewriter.setInsertionPoint(op);
    llvm::SmallVector<mlir::Value> zeros;
    for (const mlir::Type type : op->getResultTypes())
      zeros.push_back(mlir::arith::ConstantOp::create(rewriter, op.getLoc(), rewriter.getZeroAttr(type)));
    rewriter.replaceOp(op, zeros);
  });
}

void bindGridSizes(mlir::func::FuncOp kernel, mlir::RewriterBase& rewriter) {
  for (const ir::LaunchOp launch : kernel.getOps<ir::LaunchOp>()) {
    kernel.walk([&](ir::GridSizeOp size) {
      rewriter.setInsertionPoint(size);
      if (ir::countsProducers(size)) {
        rewriter.replaceOpWithNewOp<mlir::arith::ConstantIndexOp>(size, ir::producersOf(kernel));
      } else {
        rewriter.replaceOp(size, launch->getOperand(size.getAxis()));
      }
    });
  }
}

// The runtime takes this form of a kernel only for a grid that one launch can hold, which keeps many indices narrow.
void limitGrid(mlir::func::FuncOp kernel, mlir::RewriterBase& rewriter) {
  const auto predicate = ir::PredicateAttr::get(kernel.getContext(), parsePredicate(concat("blocks <= ", kMaxGridYZ)));
  for (ir::LaunchOp launch : kernel.getOps<ir::LaunchOp>()) {
    rewriter.setInsertionPoint(launch);
    for (const mlir::Value blocks : launch->getOperands().slice(1, 2)) {
      ir::RequireOp::create(rewriter, launch.getLoc(), rewriter.getStringAttr(nameOf(Rule::LaunchLimit)),
                            kernel.getNameAttr(), predicate, blocks);
    }
  }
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
    bindGridSizes(kernel, rewriter);
    if (constants.contains("arch")) dropMissingInstructions(kernel, constants.at("arch"), rewriter);
    if (constants.contains(kLongGrid)) kernel->setAttr(ir::kLongGridAttr, rewriter.getUnitAttr());
    if (constants.contains("arch") && !constants.contains(kLongGrid)) limitGrid(kernel, rewriter);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createBindPass(const Values& constants) {
  auto pass = std::make_unique<BindPass>();
  for (const auto& [name, value] : constants) pass->values.push_back(concat(name, "=", value));
  return pass;
}

}  // namespace tenon
