// The tiles that products read.
#include "dialect/tiles.h"

namespace tenon::ir {

int64_t panelBytesOf(mlir::Operation* root) {
  const auto bytes = root != nullptr ? root->getAttrOfType<mlir::IntegerAttr>(kPanelAttr) : nullptr;
  return bytes ? bytes.getInt() : 0;
}

mlir::Type inputOf(TileProductOp product) {
  const mlir::Type b = product.getB().getType().getElement();
  const auto a = mlir::dyn_cast<mlir::VectorType>(product.getA().getType());
  return a && b.isInteger(16) ? a.getElementType() : b;
}

const ProductKind& TileProductOp::getKind() { return productKindOf(productInputOf(inputOf(*this))); }

ViewAccesses tilesOf(TileProductOp product) {
  ViewAccesses tiles;
  const auto add = [&](mlir::Value view, mlir::Value row, mlir::Value column, int64_t rows, int64_t columns,
                       bool isTransposed) {
    if (isTransposed) std::swap(rows, columns);
    tiles.push_back(ViewAccess::tile(ViewAccess::Kind::Read, view, row, column, rows, columns));
  };
  if (mlir::isa<ViewType>(product.getA().getType())) {
    add(product.getA(), product.getARow(), product.getAColumn(), product.getRows(), product.getDepth(),
        product.getATransposed());
  }
  add(product.getB(), product.getBRow(), product.getBColumn(), product.getDepth(), 2 * lengthOf(product.getType()),
      product.getBTransposed());
  return tiles;
}

ViewAccesses tilesOf(AwaitProductOp wait) {
  return wait.getIsPlaced() ? tilesOfChain(wait.getValue()) : ViewAccesses();
}

ViewAccesses tilesOfChain(mlir::Value sums) {
  ViewAccesses tiles;
  for (; auto product = sums.getDefiningOp<TileProductOp>(); sums = product.getSums())
    llvm::append_range(tiles, tilesOf(product));
  return tiles;
}

mlir::LogicalResult TileProductOp::verify() {
  if (getRows() != 16 && getRows() != 64) return emitOpError("needs 16 or 64 rows");
  if (getDepth() == 0 || getDepth() % getKind().depth() != 0)
    return emitOpError() << "needs a depth that is a multiple of " << getKind().depth();
  if (lengthOf(getType()) % 4 != 0) return emitOpError() << "cannot have " << lengthOf(getType()) << " sums";
  const ViewType b = getB().getType();
  const mlir::Type input = inputOf(*this);
  if (b.getRank() != 2 || !mlir::isa<mlir::FloatType>(input) || !getKind().takes(productInputOf(input)))
    return emitOpError("needs matrices of 8- or 16-bit floats");
  if (getA().getType() != b && getA().getType() != mlir::VectorType::get({getDepth() / 2}, input))
    return emitOpError("needs an A of B's elements, and of its depth");
  return mlir::success();
}

}  // namespace tenon::ir
