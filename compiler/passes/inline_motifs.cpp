// Inlines every call, innermost first. MLIR's own inliner searches the attributes of all ops for symbols after each
// step, which would be half of the time that a contract takes.
#include <mlir/Transforms/Inliner.h>
#include <mlir/Transforms/InliningUtils.h>

#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

using mlir::func::CallOp;
using mlir::func::FuncOp;

class Inliner {
 public:
  explicit Inliner(mlir::ModuleOp module) : symbols_(module), interface_(module.getContext()) {
    module.walk([&](CallOp call) { ++callsLeft_[calleeOf(call)]; });
  }

  // False for a recursion, which only hand-written IR can have.
  bool expand(FuncOp function) {
    const auto [state, isNew] = isExpanded_.try_emplace(function, false);
    if (!isNew) return state->second;
    llvm::SmallVector<CallOp> calls;
    function.walk([&](CallOp call) { calls.push_back(call); });
    for (CallOp call : calls) {
      FuncOp callee = calleeOf(call);
      const bool isNeededAgain = --callsLeft_[callee] > 0 || callee.isPublic();
      if (!expand(callee) || mlir::failed(mlir::inlineCall(interface_, config_.getCloneCallback(), call, callee,
                                                           &callee.getBody(), isNeededAgain)))
        return false;
      call.erase();
    }
    return isExpanded_[function] = true;
  }

 private:
  FuncOp calleeOf(CallOp call) const { return symbols_.lookup<FuncOp>(call.getCalleeAttr().getAttr()); }

  mlir::SymbolTable symbols_;
  mlir::InlinerInterface interface_;
  mlir::InlinerConfig config_;
  llvm::DenseMap<mlir::Operation*, int> callsLeft_;
  llvm::DenseMap<mlir::Operation*, bool> isExpanded_;
};

struct InlineMotifsPass : mlir::PassWrapper<InlineMotifsPass, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InlineMotifsPass)

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    Inliner inliner(module);
    for (FuncOp function : module.getOps<FuncOp>()) {
      if (!function.isPublic() || inliner.expand(function)) continue;
      function.emitError("has a call that cannot be inlined");
      return signalPassFailure();
    }
    for (FuncOp function : llvm::make_early_inc_range(module.getOps<FuncOp>())) {
      if (!function.isPublic()) function.erase();
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createInlineMotifsPass() { return std::make_unique<InlineMotifsPass>(); }

}  // namespace tenon
