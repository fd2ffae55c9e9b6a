// The verifiers and canonicalizers of the dialect's ops.
#include <mlir/IR/Matchers.h>
#include <mlir/IR/TypeUtilities.h>

#include "dialect/dialect.h"
#include "dialect/queries.h"

// Generated definitions.
#include "dialect/instruction.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/ops.cpp.inc"

namespace tenon::ir {
namespace {

template <class Op>
mlir::LogicalResult verifyShape(Op op) {
  const unsigned rank = op.getType().getRank();
  if (op.getExtents().size() == rank && op.getStrides().size() == rank - 1) return mlir::success();
  return op.emitOpError() << "needs " << rank << " extents and " << rank - 1 << " strides";
}

mlir::LogicalResult verifyAccess(mlir::Operation* op, ViewType view, mlir::Type packet) {
  if (view.getRank() != 1) return op->emitOpError("needs a view with one axis");
  if (mlir::getElementTypeOrSelf(packet) != view.getElement()) return op->emitOpError("mixes element types");
  const int64_t bytes = bytesOf(packet);
  if (bytes > 16 || !llvm::isPowerOf2_64(bytes)) return op->emitOpError() << "cannot access " << bytes << " bytes";
  return mlir::success();
}

// A view that a motif was given has no root until the motif is inlined.
bool isReadOnly(mlir::Operation* root) {
  auto operand = mlir::dyn_cast<OperandOp>(root);
  return operand && !operand.isWritten();
}

}  // namespace

mlir::LogicalResult RequireOp::verify() {
  if (!findRule(getRule())) return emitOpError() << "names the unknown rule '" << getRule() << "'";
  if (getValues().size() != getPredicate().getVariables().size()) return emitOpError("needs one value per variable");
  return mlir::success();
}

mlir::LogicalResult OperandOp::verify() {
  if (!llvm::is_contained({"in", "out", "inout"}, getAccess())) return emitOpError("must be in, out or inout");
  return verifyShape(*this);
}

mlir::LogicalResult SharedOp::verify() { return verifyShape(*this); }

mlir::LogicalResult SubviewOp::verify() {
  const ViewType from = getView().getType();
  if (from.getElement() == getType().getElement() && from.getRank() == getType().getRank() + 1) return mlir::success();
  return emitOpError("must drop exactly one axis");
}

mlir::LogicalResult LoadOp::verify() { return verifyAccess(*this, getView().getType(), getType()); }

mlir::LogicalResult StoreOp::verify() {
  mlir::Operation* root = shapeOf(getView()).root;
  if (root != nullptr && isReadOnly(root)) return emitOpError("writes a read-only view");
  return verifyAccess(*this, getView().getType(), getValue().getType());
}

mlir::LogicalResult AtomicOp::verify() {
  if (!llvm::is_contained({"add", "and", "or", "xor", "exchange", "min", "max"}, getCombiner()))
    return emitOpError() << "names the unknown operation '" << getCombiner() << "'";
  if (getExpected() && getCombiner() != "exchange") return emitOpError("expects a value only in an exchange");
  mlir::Operation* root = shapeOf(getView()).root;
  if (root != nullptr && isReadOnly(root)) return emitOpError("writes a read-only view");
  return verifyAccess(*this, getView().getType(), getType());
}

mlir::LogicalResult CopyAsyncOp::verify() {
  const ViewType type = getTarget().getType();
  if (type != getSource().getType() || type.getRank() != 1) return emitOpError("needs two rows of one element type");
  const int64_t bytes = getCount() * bytesOf(type.getElement());
  if (getBulk() ? !isBulkSize(bytes) : bytes != 4 && bytes != 8 && bytes != 16) {
    return emitOpError() << "cannot copy " << bytes << " bytes";
  }
  mlir::Operation* target = shapeOf(getTarget()).root;
  mlir::Operation* source = shapeOf(getSource()).root;
  if ((target != nullptr && !mlir::isa<SharedOp>(target)) || (source != nullptr && !isReadOnly(source))) {
    return emitOpError("copies from a read-only operand to shared memory");
  }
  return mlir::success();
}

mlir::LogicalResult PrefetchOp::verify() {
  const ViewType type = getView().getType();
  const int64_t bytes = getCount() * bytesOf(type.getElement());
  if (getCount() != 1 && !isBulkSize(bytes)) return emitOpError() << "cannot fetch " << bytes << " bytes";
  mlir::Operation* root = shapeOf(getView()).root;
  if (type.getRank() != 1 || (root != nullptr && !isReadOnly(root))) return emitOpError("needs a read-only row");
  return mlir::success();
}

mlir::LogicalResult MmaOp::verify() {
  const ProductKind& kind = getKind();
  const bool fits = kind.takes(getBElement()) && lengthOf(getA().getType()) == kind.depth() / 2 &&
                    lengthOf(getB().getType()) == kind.depth() / 4 &&
                    getC().getType().getElementType().isF32() == isFloat(kind.sums);
  return fits ? mlir::success() : emitOpError("needs operands of one kind");
}

mlir::LogicalResult WgmmaOp::verify() {
  if (getA().size() != 4 || !llvm::all_equal(getA().getTypes())) return emitOpError("needs four steps of one type");
  const ProductKind& kind = getKind();
  const int64_t sums = getSums().getType().getNumElements();
  if (!kind.takesColumns(2 * sums)) return emitOpError() << "cannot have " << sums << " sums";
  const ViewType type = getTile().getType();
  mlir::Operation* root = shapeOf(getTile()).root;
  if (type.getRank() != 1 || bytesOf(type.getElement()) != sizeOf(getAElement()) ||
      (root != nullptr && !mlir::isa<SharedOp>(root)))
    return emitOpError() << "needs a shared row of " << 8 * sizeOf(getAElement()) << "-bit elements";
  const bool fits = kind.takes(getBElement()) && lengthOf(getA().front().getType()) == kind.depth() / 2 &&
                    getSums().getType().getElementType().isF32() == isFloat(kind.sums);
  return fits ? mlir::success() : emitOpError("needs operands of one kind");
}

bool StopIfOp::stopsLoop() {
  auto carried = mlir::dyn_cast<mlir::BlockArgument>(getCondition());
  return carried && carried.getOwner() == (*this)->getBlock() && mlir::isa<mlir::scf::ForOp>((*this)->getParentOp());
}

mlir::LogicalResult StopIfOp::canonicalize(StopIfOp op, mlir::PatternRewriter& rewriter) {
  // What follows a `while` was proved for its having ended, so one that never ends must not become empty and go.
  auto loop = mlir::dyn_cast<mlir::scf::ForOp>(op->getParentOp());
  if (op.stopsLoop() || (loop && isUnbounded(loop))) return mlir::failure();
  rewriter.eraseOp(op);
  return mlir::success();
}

}  // namespace tenon::ir
