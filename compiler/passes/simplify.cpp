// Canonicalizes, merges common subexpressions, and contracts f32 products and sums.
#include <mlir/IR/Dominance.h>
#include <mlir/Transforms/CSE.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

namespace arith = mlir::arith;

// `a && b` and `c ? x : y` are branches because their sides may fault. Where they cannot, they become selects.
mlir::LogicalResult speculate(mlir::scf::IfOp branch, mlir::PatternRewriter& rewriter) {
  constexpr size_t kMostOps = 8;
  constexpr int64_t kLongestVector = 8;
  llvm::SmallVector<mlir::Operation*> ops;
  for (mlir::Region& side : branch->getRegions()) {
    for (mlir::Operation& op : side.getOps()) {
      if (mlir::isa<mlir::scf::YieldOp>(op)) continue;
      if (ops.size() == kMostOps || op.getNumRegions() > 0 || !mlir::isPure(&op)) return mlir::failure();
      if (llvm::any_of(op.getResultTypes(), [](mlir::Type type) { return ir::lengthOf(type) > kLongestVector; }))
        return mlir::failure();
      ops.push_back(&op);
    }
  }
  if (ops.empty()) return mlir::failure();
  for (mlir::Operation* op : ops) rewriter.moveOpBefore(op, branch);
  // The branch's own patterns must see it again.
  rewriter.modifyOpInPlace(branch, [] {});
  return mlir::success();
}

bool nestsDeeperThan(mlir::Operation* op, int levels) {
  const auto isDeep = [&](mlir::Operation& inner) { return levels == 0 || nestsDeeperThan(&inner, levels - 1); };
  return llvm::any_of(op->getRegions(), [&](mlir::Region& region) { return llvm::any_of(region.getOps(), isDeep); });
}

// After each change the greedy driver visits all ops around it again, and each visit walks all that is inside. That is
// cubic in the depth, which grows with each early return. Within one region it stays linear, and leaves little to do.
void simplifyEachRegion(mlir::Region& region, const mlir::FrozenRewritePatternSet& patterns) {
  const llvm::SmallVector<mlir::Operation*> ops(llvm::make_pointer_range(region.getOps()));
  (void)mlir::applyOpPatternsGreedily(
      ops, patterns,
      mlir::GreedyRewriteConfig().setScope(&region).setStrictness(mlir::GreedyRewriteStrictness::ExistingAndNewOps));
  for (mlir::Operation& op : region.getOps()) {
    for (mlir::Region& inner : op.getRegions()) simplifyEachRegion(inner, patterns);
  }
}

// Contraction happens here and not in NVRTC, so that the simulator rounds as the GPU does.
void contract(arith::AddFOp sum, mlir::RewriterBase& rewriter) {
  if (!mlir::getElementTypeOrSelf(sum.getType()).isF32()) return;
  for (const unsigned side : {1, 0}) {
    auto product = sum->getOperand(side).getDefiningOp<arith::MulFOp>();
    if (!product || !product->hasOneUse() || product->getBlock() != sum->getBlock()) continue;
    rewriter.setInsertionPoint(sum);
    rewriter.replaceOpWithNewOp<mlir::math::FmaOp>(sum, product.getLhs(), product.getRhs(), sum->getOperand(1 - side));
    rewriter.eraseOp(product);
    return;
  }
}

struct SimplifyPass : KernelPass<SimplifyPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SimplifyPass)
  static constexpr const char* kArgument = "tenon-simplify";
  static constexpr const char* kDescription = "Canonicalize within the ops that the back ends know";

  void run(mlir::func::FuncOp kernel) {
    mlir::MLIRContext* context = &getContext();
    // The vector ops only fold: their patterns would bring in shuffles, slices and shape casts.
    mlir::RewritePatternSet patterns(context);
    for (const mlir::RegisteredOperationName op : context->getRegisteredOperations()) {
      // Its patterns join an integer's two roundings, to f32 and then to bf16, into one that can give another value.
      if (op.getTypeID() == mlir::TypeID::get<arith::TruncFOp>()) continue;
      if (llvm::is_contained({"arith", "scf", "tenon"}, op.getDialectNamespace()))
        op.getCanonicalizationPatterns(patterns, context);
    }
    patterns.add(speculate);
    mlir::IRRewriter rewriter(context);
    const auto merge = [&] {
      mlir::DominanceInfo dominance;
      mlir::eliminateCommonSubExpressions(rewriter, dominance, kernel);
    };
    const mlir::FrozenRewritePatternSet frozen(std::move(patterns));
    constexpr int kShallow = 16;
    if (nestsDeeperThan(kernel, kShallow)) simplifyEachRegion(kernel.getBody(), frozen);
    merge();
    // It may stop short of a fixed point; the IR is right at every step.
    (void)mlir::applyPatternsGreedily(kernel, frozen,
                                      mlir::GreedyRewriteConfig().setUseTopDownTraversal().setMaxIterations(2));
    merge();
    llvm::SmallVector<arith::AddFOp> sums;
    kernel.walk([&](arith::AddFOp sum) { sums.push_back(sum); });
    for (const arith::AddFOp sum : sums) contract(sum, rewriter);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createSimplifyPass() { return std::make_unique<SimplifyPass>(); }

}  // namespace tenon
