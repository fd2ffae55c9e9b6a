// Views: making, indexing, reading and writing them.
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/builder.h"
#include "dialect/queries.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

void checkAccess(const Builder& builder, const Value& row, const Type* packet) {
  const Type* elements = row.type->inner;
  if (elements->is(Kind::Format)) {
    builder.failType(concat("a view of ", elements, " has no elements to access; read it through its codec's motifs"));
  }
  if (packet->is(Kind::Vector) && !llvm::is_contained({2, 4, 8, 16}, packet->bytes())) {
    builder.failType(concat("one access has 2, 4, 8 or 16 bytes, and ", packet, " has ", packet->bytes()));
  }
}

}  // namespace

Value Builder::decoded(const Value& view) {
  const int rank = view.type->count;
  Value result{.type = types_.view(types_.scalar(Element::F32), rank, view.type->isSlice), .parts = view.parts};
  result.parts.resize((view.type->isSlice ? 3 : 2) * rank - 1);
  result.ir = create<ir::DecodedOp>(typeOf(result.type), view.ir);
  return result;
}

Value Builder::subview(const Value& view, const Value& index) {
  if (view.type->isTiledView() && view.type->count == 2 && mode_ == Mode::Reference)
    return subview(decoded(view), index);
  if (view.type->isTiledView() && view.type->count == 2)
    failType(concat(view.type->inner, " is tiled, so its view has no rows to index; index one of its planes"));
  Value result = view;
  result.type = types_.view(view.type->inner, view.type->count - 1, view.type->isSlice);
  if (view.type->isSlice) result.parts.erase(result.parts.begin() + 2 * view.type->count - 1);
  result.parts.erase(result.parts.begin() + view.type->count);
  result.parts.erase(result.parts.begin());
  if (view.type->isTiledView()) {
    const auto planes = std::span(result.parts).last(view.type->inner->fields.size());
    for (Value& plane : planes) plane = subview(plane, index);
    result.ir = planes.front().ir;
  } else {
    result.ir = create<ir::SubviewOp>(typeOf(result.type), view.ir, locate(view, index, 1));
  }
  return result;
}

Value Builder::slice(const Value& view, int axis, const Value& first, const Value& length) {
  if (view.type->isTiledView())
    failType(concat(view.type->inner, " is tiled, so its view has no slices; slice one of its planes"));
  require(Rule::OutOfBounds, "a slice must lie inside its view, and cannot end before it starts",
          "first >= 0 && length >= 0 && first <= extent - length",
          {{"first", first}, {"length", length}, {"extent", view.extent(axis)}});
  if (const int block = view.type->inner->storage.blockValues; block > 1 && axis + 1 == view.type->count) {
    require(Rule::Misaligned, "a slice of a format has whole blocks", "first % block == 0 && length % block == 0",
            {{"first", first}, {"length", length}, {"block", integer(block)}});
  }
  const llvm::SaveAndRestore inside(unchecked, true);
  Value result = view;
  result.type = types_.view(view.type->inner, view.type->count, /*isSlice=*/true);
  result.parts.resize(3 * view.type->count - 1, integer(0));
  result.parts[axis] = length;
  result.start(axis) = result.start(axis).constant == 0 ? first : binary("+", result.start(axis), first);
  return result;
}

mlir::Value Builder::locate(const Value& view, const Value& index, int64_t count) {
  if (!view.type->isSlice) return materialize(index);
  require(Rule::OutOfBounds, "this access leaves its slice", "index >= 0 && index <= extent - count",
          {{"index", index}, {"count", integer(count)}, {"extent", view.extent(0)}});
  const llvm::SaveAndRestore inside(unchecked, true);
  return materialize(binary("+", view.start(0), index));
}

Value Builder::load(const Value& row, const Value& index, const Type* packet) {
  if (packet->is(Kind::Format) && mode_ == Mode::Reference)
    return load(decoded(row), index, types_.scalar(Element::F32));
  checkAccess(*this, row, packet);
  return {packet, create<ir::LoadOp>(typeOf(packet), row.ir, locate(row, index, packet->count))};
}

ir::StoreOp Builder::store(const Value& row, const Value& index, const Value& packet) {
  checkAccess(*this, row, packet.type);
  if (!row.isWritable) failType("this view is read-only; declare it 'out' or 'inout' to write it");
  return create<ir::StoreOp>(materialize(packet), row.ir, locate(row, index, packet.type->count));
}

Value Builder::alignment(const Value& view) {
  if (mode_ != Mode::Kernel) return integer(kPlaneAlignment);
  Value whole{types_.integer(), create<ir::AlignmentOp>(ops_.getIndexType(), view.ir)};
  if (!view.type->isSlice) return whole;
  // That of a slice is a power of two, up to the most that an access can need.
  const Value start = plane(view).start(view.type->count - 1);
  const auto divides = [&](int divisor, const Value& value) {
    return binary("==", binary("%", value, integer(divisor)), integer(0));
  };
  const int size = sizeOf(view.type->element);
  Value result = integer(size);
  for (int bytes = 2 * size; bytes <= ir::kBulkAlignment; bytes *= 2) {
    const Value isWhole = divides(bytes, whole);
    result = select(binary("&", isWhole, divides(bytes / size, start)), integer(bytes), result);
  }
  return result;
}

Value Builder::plane(const Value& view, int index) {
  const Type* format = view.type->inner;
  if (!format->is(Kind::Format)) return view;
  if (format->storage.isTiled()) {
    Value result = view.parts[view.parts.size() - format->fields.size() + index];
    result.isWritable = view.isWritable;
    return result;
  }
  const llvm::SaveAndRestore fits(unchecked, true);  // a block has no more units than values
  Value result = view;
  result.type = types_.view(types_.scalar(format->element), view.type->count, view.type->isSlice);
  const auto toUnits = [&](Value& values) {
    values =
        binary("*", binary("/", values, integer(format->storage.blockValues)), integer(format->storage.blockUnits));
  };
  toUnits(result.parts[view.type->count - 1]);
  if (view.type->isSlice) toUnits(result.start(view.type->count - 1));
  return result;
}

void Builder::tiledOperand(Value& view, const char* access, const std::string& name) {
  const llvm::SaveAndRestore fits(unchecked, true);  // by the limits on extents and tiles
  const Type* format = view.type->inner;
  const int outer = view.type->count - 2;
  if (outer > 0 && view.isWritable) failType(concat("a stack of matrices of ", format, " is read-only"));
  std::vector<Value> planes;
  for (const auto& [index, tiling, field] : llvm::enumerate(format->storage.planes, format->fields)) {
    const auto tiles = [&](int axis, int side) {
      if (side == kMaxExtent) return binary("min", view.extent(axis), integer(1));
      return side == 1 ? view.extent(axis) : binary("ceil_div", view.extent(axis), integer(side));
    };
    const Value rows = tiles(outer, tiling.rows);
    const Value units = binary("*", tiles(outer + 1, tiling.values), integer(tiling.units));
    const std::string own = index == 0 ? name : name + "." + tiling.name;
    this->name(units, concat(own, "_stride", outer));
    Value plane{.type = types_.view(field.second->inner, view.type->count), .parts = {rows, units, units}};
    if (outer > 0) {
      // In this form, the passes see that the matrices are as aligned as the first.
      const Value steps = binary("/", view.stride(0), integer(kMatrixAlignment / format->storage.unitBytes));
      const Value pitch = binary("*", steps, integer(kMatrixAlignment / tiling.unitBytes));
      plane.parts = {view.extent(0), rows, units, pitch, units};
    }
    const auto numbers = llvm::map_to_vector(plane.parts, [&](const Value& part) { return materialize(part); });
    auto op = create<ir::OperandOp>(typeOf(plane.type), access, own, llvm::ArrayRef(numbers).take_front(outer + 2),
                                    llvm::ArrayRef(numbers).drop_front(outer + 2));
    op->setAttr(ir::kPlaneAttr, ops_.getI64IntegerAttr(static_cast<int64_t>(index)));
    plane.ir = op;
    planes.push_back(std::move(plane));
  }
  view.ir = planes.front().ir;
  view.parts.push_back(planes.front().stride(outer));
  llvm::append_range(view.parts, planes);
}

llvm::SmallVector<mlir::Value> Builder::unitExtents(const Type* elements, llvm::ArrayRef<Value> extents) {
  const Value view = plane({.type = types_.view(elements, static_cast<int>(extents.size())), .parts = extents.vec()});
  return llvm::map_to_vector(view.parts, [&](const Value& extent) { return materialize(extent); });
}

Value Builder::shared(const std::string& name, const Type* elements, std::vector<Value> extents) {
  const int rank = static_cast<int>(extents.size());
  const Storage& storage = elements->storage;
  if (storage.isTiled())
    failType(concat(elements, " is tiled, so a shared array cannot hold it; declare one of its units"));
  if (extents.back().constant.value_or(1) % storage.blockValues != 0)
    failType(concat("a row of ", elements, " needs a constant multiple of ", storage.blockValues, " values"));
  Value result{.type = types_.view(elements, rank), .parts = std::move(extents), .isWritable = true};
  const llvm::SmallVector<mlir::Value> units = unitExtents(elements, result.parts);
  const Value dense = plane(result);
  const llvm::SaveAndRestore bounded(unchecked, true);  // by the launch limits
  llvm::SmallVector<mlir::Value> strides;
  Value stride = integer(1);
  for (int axis = rank - 1; axis > 0; --axis) {
    stride = binary("*", stride, dense.extent(axis));
    result.parts.insert(result.parts.begin() + rank, stride);
    strides.insert(strides.begin(), materialize(stride));
  }
  result.ir = create<ir::SharedOp>(typeOf(result.type), ops_.getStringAttr(name), units, strides, mlir::IntegerAttr());
  return result;
}

}  // namespace tenon::frontend
