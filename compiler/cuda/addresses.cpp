// Puts an address in linear form. Only exact (nsw) arithmetic is taken apart.
#include "compiler/cuda/addresses.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "dialect/clusters.h"
#include "dialect/tiles.h"

namespace tenon::cuda {
namespace {

namespace arith = mlir::arith;

// Factors stay so small that no product or sum of them leaves 64 bits.
constexpr int64_t kMaxFactor = int64_t{1} << 24;
constexpr int kMaxDepth = 6;

std::optional<int64_t> smallConstant(mlir::Value value) {
  const std::optional<int64_t> constant = mlir::getConstantIntValue(value);
  return constant > -kMaxFactor && constant < kMaxFactor ? constant : std::nullopt;
}

void addSummand(Address& address, const Summand& summand) {
  const auto isFixed = [&](mlir::Value value) { return !value || address.loop.isDefinedOutsideOfLoop(value); };
  std::vector<Summand>& list = isFixed(summand.index) && isFixed(summand.stride) ? address.fixed : address.moving;
  for (Summand& other : list) {
    if (other.index != summand.index || other.stride != summand.stride) continue;
    other.bytes += summand.bytes;
    return;
  }
  list.push_back(summand);
}

void addScaled(Address& address, mlir::Value value, int64_t bytes, int depth) {
  mlir::Operation* op = value.getDefiningOp();
  auto flagged = mlir::dyn_cast_if_present<arith::ArithIntegerOverflowFlagsInterface>(op);
  const bool canSplit = depth < kMaxDepth && bytes > -kMaxFactor && bytes < kMaxFactor;
  const bool isExact = canSplit && flagged && flagged.hasNoSignedWrap();
  if (const std::optional<int64_t> constant = smallConstant(value); constant && canSplit) {
    address.bytes += *constant * bytes;
  } else if (canSplit && mlir::isa_and_present<arith::ExtSIOp>(op) && op->getOperand(0).getType().isInteger(32)) {
    addScaled(address, op->getOperand(0), bytes, depth + 1);
  } else if (isExact && mlir::isa<arith::AddIOp, arith::SubIOp>(op)) {
    addScaled(address, op->getOperand(0), bytes, depth + 1);
    addScaled(address, op->getOperand(1), mlir::isa<arith::AddIOp>(op) ? bytes : -bytes, depth + 1);
  } else if (isExact && mlir::isa<arith::MulIOp>(op) && smallConstant(op->getOperand(1))) {
    addScaled(address, op->getOperand(0), bytes * *smallConstant(op->getOperand(1)), depth + 1);
  } else {
    addSummand(address, {value, {}, bytes});
  }
}

}  // namespace

llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 2> placesOf(mlir::Operation* op) {
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>, 2> places;
  const ir::ViewAccesses accesses = ir::accessesOf(op);
  for (const ir::ViewAccess& access : llvm::reverse(accesses)) {
    if (access.index != nullptr) places.emplace_back(access.view, access.index->get());
  }
  return places;
}

ir::SubviewOp rowOfPanels(mlir::Value row) {
  return ir::panelBytesOf(ir::shapeOf(row).root) > 0 ? row.getDefiningOp<ir::SubviewOp>() : nullptr;
}

std::optional<Address> splitAddress(mlir::Operation* access, mlir::Value view, mlir::Value index) {
  if (rowOfPanels(view) || ir::isDistributed(ir::shapeOf(view).root)) return std::nullopt;
  Address address{ir::shapeOf(view).root, access->getParentOfType<mlir::scf::ForOp>()};
  auto shared = mlir::dyn_cast_if_present<ir::SharedOp>(address.root);
  auto load = mlir::dyn_cast<ir::LoadOp>(access);
  address.isCopied = mlir::isa<ir::CopyAsyncOp>(access);
  const bool isStream = address.isCopied || (load && mlir::isa<mlir::VectorType>(load.getType()));
  if (!address.loop || address.root == nullptr || (!shared && !isStream)) return std::nullopt;
  if (shared) address.bytes = static_cast<int64_t>(shared.getOffset().value_or(0));
  const int64_t size = ir::bytesOf(mlir::cast<ir::ViewType>(view.getType()).getElement());
  addScaled(address, index, size, 0);
  for (; auto subview = view.getDefiningOp<ir::SubviewOp>(); view = subview.getView()) {
    const mlir::Value stride = ir::shapeOf(subview.getView()).strides.front();
    if (const std::optional<int64_t> constant = smallConstant(stride)) {
      addScaled(address, subview.getIndex(), *constant * size, 0);
    } else {
      addSummand(address, {subview.getIndex(), stride, size});
    }
  }
  return address;
}

}  // namespace tenon::cuda
