// Turns the products and copies of tiles into what an architecture has: Hopper's engines, or else `mma` and small
// copies.
#include <numeric>

#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/ImplicitLocOpBuilder.h>

#include "compiler/passes/await_products.h"
#include "compiler/passes/kernel_pass.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"
#include "dialect/tiles.h"

namespace tenon {
namespace {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

// Builds ops in front of one that they replace.
class Expansion {
 public:
  explicit Expansion(mlir::Operation* op)
      : ops_(op->getLoc(), op), thread_(ir::ThreadOp::create(ops_, ops_.getIndexType())) {}

  mlir::Value multiply(ir::TileProductOp product) {
    const int64_t columns = 2 * ir::lengthOf(product.getType());
    const mlir::Value warpRow = times(quotient(remainder(thread_, product.getRows() * 2), 32), 16);
    llvm::SmallVector<mlir::Value> sums;
    for (int64_t first = 0; first < columns / 2; first += 4) sums.push_back(part(product.getSums(), first, 4));
    const int64_t step = product.getKind().depth();
    for (int64_t k = 0; k < product.getDepth(); k += step) {
      const mlir::Value a = mlir::isa<ir::ViewType>(product.getA().getType())
                                ? matrices(product.getA(), product.getARow(), product.getAColumn(), warpRow, k,
                                           /*rowsCountK=*/product.getATransposed(), /*halvesKFirst=*/false, 16)
                                : part(product.getA(), k / 2, step / 2);
      for (int64_t n = 0; n < columns; n += 16) {
        const int64_t width = std::min<int64_t>(16, columns - n);
        const mlir::Value b = ops_.createOrFold<mlir::vector::BitCastOp>(
            a.getType(), matrices(product.getB(), product.getBRow(), product.getBColumn(), number(n), k,
                                  /*rowsCountK=*/!product.getBTransposed(), /*halvesKFirst=*/true, width));
        for (int64_t half = 0; half < width / 8; ++half) {
          mlir::Value& sum = sums[n / 8 + half];
          sum = ir::MmaOp::create(ops_, sum.getType(), a, part(b, step / 4 * half, step / 4), sum);
        }
      }
    }
    llvm::SmallVector<mlir::Value> all;
    for (const mlir::Value sum : sums) llvm::append_range(all, elements(sum, 0, 4));
    return mlir::vector::FromElementsOp::create(ops_, product.getType(), all);
  }

  void copyByTensorMap(ir::CopyTileOp copy) {
    const mlir::Value leads =
        arith::CmpIOp::create(ops_, arith::CmpIPredicate::eq, remainder(thread_, ir::teamOf(copy)), number(0));
    ops_.setInsertionPointToStart(scf::IfOp::create(ops_, leads).thenBlock());
    ir::TensorCopyOp::create(ops_, copy.getTarget(), copy.getTargetRow(), copy.getTargetColumn(), copy.getSource(),
                             copy.getSourceRow(), copy.getSourceColumn(), copy.getRowsLeft(), copy.getColumnsLeft(),
                             copy.getRows(), copy.getColumns());
  }

  // Neighbouring threads take neighbouring pieces of a row, and each keeps its columns for all rows.
  void copyByPieces(ir::CopyTileOp copy) {
    const mlir::Type element = copy.getTarget().getType().getElement();
    const int64_t piece = ir::kBulkAlignment / ir::bytesOf(element);
    const int64_t across = std::gcd<int64_t>(copy.getColumns() / piece, 32);
    const mlir::Value member = remainder(thread_, ir::teamOf(copy));
    const mlir::Value first = times(remainder(member, across), piece);
    const mlir::Value zeros =
        arith::ConstantOp::create(ops_, ops_.getZeroAttr(mlir::VectorType::get({piece}, element)));
    auto loop =
        scf::ForOp::create(ops_, quotient(member, across), number(copy.getRows()), number(ir::teamOf(copy) / across));
    const mlir::Value row = loop.getInductionVar();
    for (int64_t offset = 0; offset < copy.getColumns(); offset += across * piece) {
      ops_.setInsertionPoint(loop.getBody()->getTerminator());
      const mlir::Value column = plus(first, number(offset));
      const mlir::Value target = rowOf(copy.getTarget(), plus(copy.getTargetRow(), row));
      const mlir::Value place = plus(copy.getTargetColumn(), column);
      const mlir::Value isInside =
          arith::AndIOp::create(ops_, less(row, copy.getRowsLeft()), less(column, copy.getColumnsLeft()));
      auto branch = scf::IfOp::create(ops_, isInside, /*withElseRegion=*/true);
      ops_.setInsertionPointToStart(branch.thenBlock());
      const mlir::Value source = rowOf(copy.getSource(), plus(copy.getSourceRow(), row));
      ir::CopyAsyncOp::create(ops_, piece, target, place, source, plus(copy.getSourceColumn(), column),
                              /*wanted=*/nullptr);
      ops_.setInsertionPointToStart(branch.elseBlock());
      ir::StoreOp::create(ops_, zeros, target, place);
    }
  }

 private:
  mlir::Value number(int64_t value) { return arith::ConstantIndexOp::create(ops_, value); }
  mlir::Value plus(mlir::Value a, mlir::Value b) { return arith::AddIOp::create(ops_, a, b); }
  mlir::Value times(mlir::Value a, int64_t b) { return arith::MulIOp::create(ops_, a, number(b)); }
  mlir::Value quotient(mlir::Value a, int64_t b) { return arith::FloorDivSIOp::create(ops_, a, number(b)); }
  mlir::Value remainder(mlir::Value a, int64_t b) { return ir::ModOp::create(ops_, a.getType(), a, number(b)); }
  mlir::Value less(mlir::Value a, mlir::Value b) {
    return arith::CmpIOp::create(ops_, arith::CmpIPredicate::slt, a, b);
  }

  mlir::Value rowOf(mlir::Value view, mlir::Value row) {
    const mlir::Type element = mlir::cast<ir::ViewType>(view.getType()).getElement();
    return ir::SubviewOp::create(ops_, ir::ViewType::get(ops_.getContext(), element, 1), view, row);
  }

  llvm::SmallVector<mlir::Value> elements(mlir::Value vector, int64_t first, int64_t count) {
    return llvm::map_to_vector(llvm::seq(first, first + count), [&](int64_t i) -> mlir::Value {
      return mlir::vector::ExtractOp::create(ops_, vector, i);
    });
  }

  mlir::Value part(mlir::Value vector, int64_t first, int64_t count) {
    return mlir::vector::FromElementsOp::create(
        ops_, mlir::VectorType::get({count}, mlir::getElementTypeOrSelf(vector)), elements(vector, first, count));
  }

  // An operand of `mma` has 32 bytes along K, and `width` along its other axis from `outer` on. Its four matrices halve
  // one axis first: K for B, and the other one for A. With a width of 8, the last two repeat the first two.
  mlir::Value matrices(mlir::Value view, mlir::Value firstRow, mlir::Value firstColumn, mlir::Value outer, int64_t k,
                       bool rowsCountK, bool halvesKFirst, int64_t width) {
    const mlir::Type element = mlir::cast<ir::ViewType>(view.getType()).getElement();
    const int64_t inRow = ir::kStepBytes / 2 / ir::bytesOf(element);
    const auto half = [&](bool isFirst) { return remainder(quotient(thread_, isFirst ? 8 : 16), 2); };
    const mlir::Value alongK = plus(times(half(halvesKFirst), inRow), number(k));
    const mlir::Value alongOuter = width == 8 ? outer : plus(times(half(!halvesKFirst), 8), outer);
    const mlir::Value row = plus(plus(firstRow, remainder(thread_, 8)), rowsCountK ? alongK : alongOuter);
    const auto type = mlir::VectorType::get({inRow}, element);
    const mlir::Value source = rowOf(view, row);
    return ir::LoadMatricesOp::create(ops_, type, source, plus(firstColumn, rowsCountK ? alongOuter : alongK),
                                      rowsCountK);
  }

  mlir::ImplicitLocOpBuilder ops_;
  mlir::Value thread_;
};

void unrollOverElements(scf::ForOp loop) {
  if (!loop->hasAttr(ir::kOverElementsAttr)) return;
  mlir::IRRewriter rewriter(loop);
  const mlir::Value thread = ir::ThreadOp::create(rewriter, loop.getLoc(), rewriter.getIndexType());
  const mlir::Value pinned = ir::PinOp::create(rewriter, loop.getLoc(), thread.getType(), thread);
  for (ir::ThreadOp own : loop.getOps<ir::ThreadOp>()) own.replaceAllUsesWith(pinned);
  llvm::SmallVector<mlir::Value> elements;
  for (int64_t i = 0; i < mlir::getConstantIntValue(loop.getUpperBound()); ++i) {
    mlir::IRMapping copies;
    copies.map(loop.getInductionVar(), arith::ConstantIndexOp::create(rewriter, loop.getLoc(), i).getResult());
    for (mlir::Operation& op : loop.getBody()->without_terminator()) {
      if (auto pick = mlir::dyn_cast<mlir::vector::ExtractOp>(op); pick && pick.hasDynamicPosition()) {
        copies.map(pick.getResult(),
                   mlir::vector::ExtractOp::create(rewriter, op.getLoc(), pick.getSource(), i).getResult());
      } else if (auto set = mlir::dyn_cast<mlir::vector::InsertOp>(op)) {
        elements.push_back(copies.lookupOrDefault(set.getValueToStore()));
      } else {
        rewriter.clone(op, copies);
      }
    }
  }
  if (elements.empty()) {
    rewriter.eraseOp(loop);
  } else {
    rewriter.replaceOpWithNewOp<mlir::vector::FromElementsOp>(loop, loop.getResult(0).getType(), elements);
  }
}

// Each tile of an array must have whole panels.
void choosePanels(ir::Instruction op) {
  for (const ir::ViewAccess& access : op.getViewAccesses()) {
    auto array = access.isTile() ? mlir::dyn_cast<ir::SharedOp>(ir::shapeOf(access.view).root) : nullptr;
    if (!array) continue;
    const int64_t columns = std::gcd(mlir::getConstantIntValue(array.getExtents().back()).value_or(0), access.count);
    const int64_t bytes = std::gcd(columns * ir::bytesOf(array.getType().getElement()), ir::kWidestPanel);
    array->setAttr(ir::kPanelAttr, mlir::Builder(array).getI64IntegerAttr(std::gcd(bytes, ir::panelBytesOf(array))));
  }
}

struct LowerTilesPass : KernelPass<LowerTilesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerTilesPass)
  static constexpr const char* kArgument = "tenon-lower-tiles";
  static constexpr const char* kDescription = "Choose the instructions for products and copies of tiles";

  LowerTilesPass() = default;
  LowerTilesPass(const LowerTilesPass& other) : KernelPass(other) {}

  Option<int64_t> arch{*this, "arch", llvm::cl::desc("such as 90"), llvm::cl::init(0)};

  void run(mlir::func::FuncOp kernel) {
    kernel.walk(unrollOverElements);
    kernel.walk(choosePanels);
    kernel.walk([&](ir::TileProductOp product) {
      if (arch == 90 && product.getScope() == ir::Scope::WarpGroup) return;
      product.replaceAllUsesWith(Expansion(product).multiply(product));
      product.erase();
    });
    // The host makes a tensor map from a stride that it knows. Without one, each block copies all by itself.
    const auto hasMap = [&](ir::CopyTileOp copy) {
      return arch == 90 && ir::shapeOf(copy.getSource()).strides.front().getDefiningOp<ir::ArgumentOp>();
    };
    kernel.walk([&](ir::CopyTileOp copy) {
      if (!hasMap(copy)) ir::shapeOf(copy.getTarget()).root->removeAttr(ir::kMulticastAttr);
      hasMap(copy) ? Expansion(copy).copyByTensorMap(copy) : Expansion(copy).copyByPieces(copy);
      copy.erase();
    });
    awaitProducts(kernel);
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createLowerTilesPass(int64_t arch) {
  auto pass = std::make_unique<LowerTilesPass>();
  pass->arch = arch;
  return pass;
}

}  // namespace tenon
