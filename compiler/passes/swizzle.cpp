// Permutes the 16-byte pieces within each row of a swizzled shared array, so that the same column of neighbouring rows
// lies in different banks. Padding would do that too, but an asynchronous copy into a row that starts inside a
// 128-byte line takes up to four times as long.
//
// Piece p of row r moves to p ^ twist(r). The twist is below a power of two that divides the row's length in pieces,
// so each row maps onto itself, and no access crosses a piece. Sources and proofs therefore never see it.
#include <numeric>

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

namespace arith = mlir::arith;

constexpr int64_t kPieceBytes = 16;
constexpr int64_t kPiecesPerLine = 8;

// Rows that are a multiple of 8 apart have one twist, and so share a base register.
bool isWholePeriods(mlir::Value value) {
  const auto isWhole = [](mlir::Value each) {
    return mlir::getConstantIntValue(each).value_or(1) % kPiecesPerLine == 0;
  };
  auto product = value.getDefiningOp<arith::MulIOp>();
  return product ? llvm::any_of(product->getOperands(), isWhole) : isWhole(value);
}

mlir::Value withoutWholePeriods(mlir::Value row) {
  while (auto sum = row.getDefiningOp<arith::AddIOp>()) {
    if (!isWholePeriods(sum.getLhs()) && !isWholePeriods(sum.getRhs())) break;
    row = isWholePeriods(sum.getLhs()) ? sum.getRhs() : sum.getLhs();
  }
  return row;
}

void swizzle(mlir::Value view, mlir::OpOperand& column) {
  auto array = mlir::dyn_cast_if_present<ir::SharedOp>(ir::shapeOf(view).root);
  auto row = view.getDefiningOp<ir::SubviewOp>();
  const auto bytes = array ? array->getAttrOfType<mlir::IntegerAttr>(ir::kSwizzleAttr) : nullptr;
  if (!bytes || !row) return;
  const int64_t size = ir::bytesOf(array.getType().getElement());
  const int64_t rowBytes = mlir::getConstantIntValue(array.getExtents().back()).value_or(1) * size;
  // Rows that are kPiecesPerLine / period apart start in the same bank.
  const int64_t period = rowBytes % kPieceBytes == 0 ? std::gcd(rowBytes / kPieceBytes, kPiecesPerLine) : 1;
  const int64_t granule = bytes.getInt() / kPieceBytes;
  if (period <= granule) return;

  mlir::ImplicitLocOpBuilder ops(column.getOwner()->getLoc(), column.getOwner());
  const mlir::Type type = column.get().getType();
  const auto constant = [&](int64_t value) { return arith::ConstantOp::create(ops, ops.getIntegerAttr(type, value)); };
  mlir::Value twist = withoutWholePeriods(row.getIndex());
  if (twist.getType() != type) {
    twist = type.isInteger(32) ? mlir::Value(arith::TruncIOp::create(ops, type, twist))
                               : arith::ExtSIOp::create(ops, type, twist);
  }
  twist = arith::ShRUIOp::create(ops, twist, constant(llvm::Log2_64(kPiecesPerLine / period)));
  twist = arith::AndIOp::create(ops, twist, constant(period / granule - 1));
  twist = arith::ShLIOp::create(ops, twist, constant(llvm::Log2_64(granule * kPieceBytes / size)));
  column.set(arith::XOrIOp::create(ops, column.get(), twist));
}

struct SwizzlePass : KernelPass<SwizzlePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SwizzlePass)
  static constexpr const char* kArgument = "tenon-swizzle";
  static constexpr const char* kDescription = "Spread the rows of swizzled shared arrays over the banks";

  void run(mlir::func::FuncOp kernel) {
    kernel.walk([](mlir::Operation* op) {
      for (const ir::ViewAccess& access : ir::accessesOf(op)) {
        if (access.index != nullptr) swizzle(access.view, *access.index);
      }
    });
    kernel.walk([](ir::SharedOp array) { array->removeAttr(ir::kSwizzleAttr); });
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> createSwizzlePass() { return std::make_unique<SwizzlePass>(); }

}  // namespace tenon
