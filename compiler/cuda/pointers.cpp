// Spells pointers, and keeps the bases of the addresses that loops split.
#include "compiler/cuda/pointers.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "dialect/clusters.h"
#include "dialect/tiles.h"

namespace tenon::cuda {
namespace {

bool isReadOnly(mlir::Value view) {
  auto operand = mlir::dyn_cast_if_present<ir::OperandOp>(ir::shapeOf(view).root);
  return operand && !operand.isWritten();
}

std::string pointerTo(std::string_view type, mlir::Value view) {
  return concat(isReadOnly(view) ? "const " : "", type, "*");
}

Code advance(const Code& pointer, const Code& offset) {
  return offset.constant == 0 ? pointer : binary(CType::Pointer, pointer, "+", offset);
}

// Indices and strides are never negative, so either signedness serves.
Code rowOffset(Code index, Code stride, bool isShared) {
  const CType type = isShared ? CType::Int : CType::Long;
  if (index.constant == 0) return index;
  if (index.constant && stride.constant) return literal(type, *index.constant * *stride.constant);
  if (isShared) {
    if (bitsOf(index.type) == 64) index = convert(index, type);
    if (bitsOf(stride.type) == 64) stride = convert(stride, type);
  }
  if (index.constant == 1) return stride;
  if (stride.constant == 1) return index;
  if (!isShared && bitsOf(index.type) < 64 && bitsOf(stride.type) < 64) index = convert(index, type);
  return binary(type, index, "*", stride);
}

}  // namespace

std::string pointerTypeOf(mlir::Value view) {
  return pointerTo(spellingOf(elementTypeOf(mlir::cast<ir::ViewType>(view.getType()).getElement())), view);
}

std::string packetTypeOf(mlir::Type type) {
  const int64_t bytes = ir::bytesOf(type);
  const CType word = registerTypeOf(type);
  if (word == CType::Long) return bytes == 8 ? "long long" : "longlong2";
  if (bytes > 4) return concat(word == CType::Float ? "float" : "uint", bytes / 4);
  return std::string(spellingOf(bytes == 1 ? CType::U8 : bytes == 2 ? CType::U16 : word));
}

std::string layoutOf(mlir::Value tile) {
  const ir::ViewShape shape = ir::shapeOf(tile);
  return concat(ir::panelBytesOf(shape.root), ", ", mlir::getConstantIntValue(shape.extents.front()).value_or(0));
}

Code Pointers::startOf(ir::SharedOp array) {
  if (!array.getOffset()) failUsage("the shared array ", array.getName().str(), " has not been laid out");
  const Code start = advance({"arena", CType::Pointer}, literal(CType::Int, *array.getOffset()));
  return {"(" + pointerTypeOf(array) + ")" + textWithin(start, Precedence::Unary), CType::Pointer, Precedence::Unary};
}

Code Pointers::rowOf(ir::SubviewOp op) const {
  const ir::ViewShape shape = ir::shapeOf(op.getView());
  if (ir::isDistributed(op.getView().getDefiningOp())) {
    if (op->hasAttr(ir::kOwnPartAttr)) return scalarOf(op.getView());
    return call(CType::Pointer, "in_block", {scalarOf(op.getView()), scalarOf(op.getIndex())});
  }
  const bool isShared = mlir::isa<ir::SharedOp>(shape.root);
  return advance(scalarOf(op.getView()), rowOffset(scalarOf(op.getIndex()), scalarOf(shape.strides.front()), isShared));
}

Code Pointers::alignmentOf(ir::AlignmentOp op) const {
  const ir::ViewShape shape = ir::shapeOf(op.getView());
  const auto wide = [&](mlir::Value value) { return convert(scalarOf(value), CType::Long); };
  const Code size = literal(CType::Long, ir::bytesOf(mlir::cast<ir::ViewType>(op.getView().getType()).getElement()));
  Code divisor = call(CType::Long, "(long long)", {scalarOf(op.getView())});
  if (mlir::isa<ir::SharedOp>(shape.root))
    divisor = call(CType::Long, "common_divisor", {divisor, literal(CType::Long, 16)});
  std::vector<Code> extents;
  for (const auto& [extent, stride] : llvm::zip(llvm::drop_end(shape.extents), shape.strides)) {
    const Code hasRows = binary(CType::Bool, extents.emplace_back(wide(extent)), ">", literal(CType::Long, 1));
    const Code step = binary(CType::Long, binary(CType::Long, wide(stride), "*", size), "*", hasRows);
    divisor = call(CType::Long, "common_divisor", {divisor, step});
  }
  // Every number divides the addresses of no rows.
  for (const Code& extent : extents)
    divisor = binary(CType::Long, divisor, "*", binary(CType::Bool, extent, ">", literal(CType::Long, 0)));
  return convert(divisor, elementTypeOf(op.getType()));
}

// In bytes: 32 bits of them in shared memory, else 64.
Code Pointers::sumOf(const std::vector<Summand>& summands, bool isShared) const {
  const CType type = isShared ? CType::Unsigned : CType::Long;
  const auto widened = [&](mlir::Value value) {
    return convert(isShared ? scalarOf(value) : convert(scalarOf(value), elementTypeOf(value.getType())), type);
  };
  Code sum = literal(type, 0);
  for (const Summand& summand : summands) {
    Code term = widened(summand.index);
    if (summand.stride) term = binary(type, term, "*", widened(summand.stride));
    if (summand.bytes != 1) term = binary(type, term, "*", literal(type, summand.bytes));
    sum = sum.constant == 0 ? term : binary(type, sum, "+", term);
  }
  return sum;
}

std::string Pointers::baseOf(const Address& address) const {
  if (mlir::isa<ir::SharedOp>(address.root)) return "shared_base(" + sumOf(address.fixed, true).text + ")";
  const std::string operand = scalarOf(address.root->getResult(0)).text;
  const Code offset = sumOf(address.fixed, false);
  // A pointer that is pinned to a register loses its address space, and with it a load's read-only path.
  if (!address.isCopied) return advance({"(const char*)" + operand, CType::Pointer, Precedence::Unary}, offset).text;
  return "global_base(" + operand + ", " + offset.text + ")";
}

void Pointers::declareBases(mlir::scf::ForOp loop) {
  loop.walk([&](mlir::Operation* op) {
    for (const auto& [view, index] : uses_.isLive(op) ? placesOf(op) : decltype(placesOf(op))()) {
      const std::optional<Address> address = splitAddress(op, view, index);
      if (!address || address->loop != loop) continue;
      const auto [entry, isNew] = bases_.try_emplace({loop, baseOf(*address)});
      const char* type = mlir::isa<ir::SharedOp>(address->root) ? "const unsigned" : "const char* const";
      if (isNew) entry->second = body_.declare(type, ir::shapeOf(view).name.str() + "_base", entry->first.second);
    }
  });
}

Code Pointers::addressOf(mlir::Operation* access, mlir::Value view, mlir::Value index) const {
  const std::optional<Address> address = splitAddress(access, view, index);
  if (ir::SubviewOp row = rowOfPanels(view)) {
    return call(CType::Pointer, concat("in_panels<", layoutOf(row.getView()), ">"),
                {scalarOf(row.getView()), scalarOf(row.getIndex()), scalarOf(index)});
  }
  if (!address) return advance(scalarOf(view), scalarOf(index));
  const bool isShared = mlir::isa<ir::SharedOp>(address->root);
  const Code base{bases_.at({address->loop, baseOf(*address)}), CType::Pointer};
  const Code moved = advance(base, sumOf(address->moving, isShared));
  if (!isShared) return advance(moved, literal(CType::Long, address->bytes));
  // The constant joins before the conversion: the sum without it may lie outside the arena.
  return call(CType::Pointer, "shared_at", {advance(moved, literal(CType::Unsigned, address->bytes))});
}

std::string Pointers::placeOf(mlir::Operation* access, mlir::Value view, mlir::Value index, mlir::Type type) const {
  const bool isVector = mlir::isa<mlir::VectorType>(type);
  if (!isVector && !splitAddress(access, view, index) && !rowOfPanels(view)) {
    return textWithin(scalarOf(view), Precedence::Primary) + "[" + scalarOf(index).text + "]";
  }
  return "*(" + (isVector ? pointerTo(packetTypeOf(type), view) : pointerTypeOf(view)) + ")" +
         textWithin(addressOf(access, view, index), Precedence::Unary);
}

}  // namespace tenon::cuda
