// The built-in functions on tiles: products, transposes and copies.
#include <numeric>

#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/builtins.h"
#include "contracts/text.h"
#include "dialect/tensor_cores.h"
#include "dialect/tiles.h"

namespace tenon::frontend {
namespace {

using Kind = Type::Kind;

// The most rows that one tensor copy moves.
constexpr int64_t kMostCopiedRows = 256;

// An operand of a product or the target of a copy, as the source sees it.
struct Matrix {
  const Type* elements;
  int64_t rows;
  int64_t columns;
  mlir::Value ir;
  mlir::Value firstRow;
  mlir::Value firstColumn;
  bool isTransposed = false;
};

Value startOf(Call& c, const Value& view, int axis) { return view.type->isSlice ? view.start(axis) : c.b.integer(0); }

bool isMatrix(const Value& view) {
  return view.is(Kind::View) && view.type->count == 2 && view.type->inner->is(Kind::Scalar);
}

Matrix sharedMatrix(Call& c, size_t index) {
  Value view = c.values[index];
  const bool isTransposed = view.is(Kind::Transposed);
  if (isTransposed) view.type = view.type->inner;
  if (!isMatrix(view)) c.reject(index, "a view of elements with two axes");
  const Location& place = c.expr.operands[index + 1].location;
  const std::optional<int64_t> rows = view.extent(0).constant;
  const std::optional<int64_t> columns = view.extent(1).constant;
  if (!rows || !columns) {
    c.elaborator.failIfLive(place, concat(c.name(),
                                          " needs a view whose extents are constants; slice it, as in "
                                          "x[i .. i + 64, 0 .. 128], or state them in the parameter's type"));
  }
  const int64_t size = view.type->inner->bytes();
  if (*rows < 1 || *rows % ir::kPanelRows != 0 || *columns < 1 || *columns > kMaxExtent ||
      *columns * size % ir::kNarrowestPanel != 0) {
    c.elaborator.failIfLive(place, concat("a tile in shared memory has a multiple of ", ir::kPanelRows, " rows and of ",
                                          ir::kNarrowestPanel / size, " columns, not ", *rows, " x ", *columns));
  }
  c.b.at(place);
  c.b.require(Rule::Misaligned, "a tile in shared memory starts at a multiple of 8 rows", "row % 8 == 0",
              {{"row", startOf(c, view, 0)}});
  c.b.require(
      Rule::Misaligned, "a tile in shared memory starts at a multiple of its panel's columns", "column % panel == 0",
      {{"column", startOf(c, view, 1)}, {"panel", c.b.integer(std::gcd(*columns * size, ir::kWidestPanel) / size)}});
  c.b.at(c.expr.location);
  return {view.type->inner, isTransposed ? *columns : *rows,      isTransposed ? *rows : *columns,
          view.ir,          c.b.materialize(startOf(c, view, 0)), c.b.materialize(startOf(c, view, 1)),
          isTransposed};
}

// Only the sums tell whether such steps are those of a warp or of a warp group.
Matrix fromSteps(Call& c, mlir::Value zero) {
  const Value& steps = c.values[0];
  const Type* step = steps.type->inner;
  const int depth = ir::productKindOf(step->element).depth();
  if (!step->is(Kind::Vector) || step->count != depth / 2) c.reject(0, "an array of first operands of mma");
  if (c.values.size() < 3 || !c.values[2].is(Kind::Tile))
    c.elaborator.failIfLive(c.expr.location, "with an array of steps, dot needs a tile of sums as its third argument");
  llvm::SmallVector<mlir::Value> vectors;
  c.b.flatten(steps, vectors);
  std::vector<Value> elements;
  for (const mlir::Value vector : vectors) {
    for (int i = 0; i < step->count; ++i) elements.push_back(c.b.extract({step, vector}, i));
  }
  return {step->inner, c.values[2].type->shape[0], depth * std::ssize(vectors), c.b.pack(elements).ir, zero, zero};
}

Matrix leftMatrix(Call& c) {
  const Value& a = c.values[0];
  if (a.is(Kind::View) || a.is(Kind::Transposed)) return sharedMatrix(c, 0);
  const mlir::Value zero = c.b.materialize(c.b.integer(0));
  if (a.is(Kind::Array)) return fromSteps(c, zero);
  if (!a.is(Kind::Tile)) c.reject(0, "a tile, a view of a shared array, or an array of steps");
  return {a.type->inner->inner, a.type->shape[0], a.type->shape[1], a.ir, zero, zero};
}

Value dot(Call& c) {
  const bool isOfRows = c.values.size() == 2 && c.values[0].is(Kind::View) && c.values[0].type->count == 1;
  if (isOfRows || (c.values.size() == 2 && c.b.mode() != Mode::Kernel)) return dotOfRows(c);
  const Matrix a = leftMatrix(c);
  if (c.values[1].is(Kind::Tile)) c.reject(1, "a view of a shared array, which all threads can read");
  const Matrix b = sharedMatrix(c, 1);
  const auto refuse = [&](const auto&... why) {
    c.elaborator.failIfLive(
        c.expr.location, concat("cannot multiply ", a.rows, " x ", a.columns, " of ", a.elements, " by ", b.rows, " x ",
                                b.columns, " of ", b.elements, ": ", why...));
  };
  const bool standsIn = c.values[0].is(Kind::Array) && a.elements->bytes() == 2 && b.elements == c.scalar(Element::U16);
  if ((a.elements != b.elements && !standsIn) || !a.elements->isFloat() || a.elements->bytes() > 2)
    refuse("both must be the same float of 8 or 16 bits");
  if (a.elements->bytes() == 1 && (c.values[0].is(Kind::Tile) || a.isTransposed || !b.isTransposed))
    refuse("of 8-bit floats, the first is a view or an array of steps, and the second a transposed view");
  const int depth = ir::productKindOf(a.elements->element).depth();
  if (a.columns != b.rows)
    refuse("the first needs a column for each row of the second",
           a.columns == b.columns ? "; transpose the second" : "");
  if (a.rows != 16 && a.rows != 64) refuse("the first has 16 rows for a warp, or 64 for a warp group");
  if (a.columns % depth != 0) refuse("the first needs a multiple of ", depth, " columns");
  if (b.columns > kMaxTileColumns) refuse("the result can have at most ", kMaxTileColumns, " columns");

  const Type* result = c.b.types().tile(Element::F32, static_cast<int>(a.rows), static_cast<int>(b.columns));
  const Value sums = c.values.size() == 3 ? c.of(2, result) : c.b.zeros(result);
  return {result, c.instruction<ir::TileProductOp>(sums.ir.getType(), sums.ir, a.ir, a.firstRow, a.firstColumn, b.ir,
                                                   b.firstRow, b.firstColumn, a.rows, a.columns, a.isTransposed,
                                                   b.isTransposed, c.values[0].is(Kind::Array))};
}

Value wait(Call& c) {
  const Value& tile = c.values[0];
  if (!tile.is(Kind::Tile) || tile.type->element != Element::F32) c.reject(0, "a tile of f32");
  return {tile.type, c.instruction<ir::AwaitProductOp>(tile.ir.getType(), tile.ir)};
}

// Row g and column 2p + e of each 8 x 8 block come from lane 4 (2p + e) + g / 2, as its element g % 2.
Value transposeInWarp(Call& c) {
  Builder& b = c.b;
  const auto with = [&](const Value& value, const char* op, int64_t number) {
    return b.binary(op, value, b.integer(number));
  };
  const Value lane = with({c.integer(), b.create<ir::ThreadOp>(b.ops().getIndexType())}, "%", 32);
  const Value first = b.binary("+", with(with(lane, "%", 4), "*", 8), with(lane, "/", 8));
  const Value isEven = with(with(with(lane, "/", 4), "%", 2), "==", 0);
  const Value held{c.values[0].type->inner, c.values[0].ir};
  std::vector<Value> elements;
  for (int i = 0; i < held.type->count; ++i) {
    const int mirrored = 4 * (i / 2 % 2) + 2 * (i / 4);
    const Value pair = b.pack({b.extract(held, mirrored), b.extract(held, mirrored + 1)});
    const Value other{pair.type,
                      c.instruction<ir::ShuffleOp>(pair.ir.getType(), pair.ir, with(first, "+", 4 * (i % 2)).ir)};
    const Value even = b.extract(other, 0);
    elements.push_back(b.select(isEven, even, b.extract(other, 1)));
  }
  return {c.values[0].type, b.pack(elements).ir};
}

Value transpose(Call& c) {
  Value value = c.values[0];
  if (value.is(Kind::Tile) && value.type->shape == std::vector{16, 16}) return transposeInWarp(c);
  if (!isMatrix(value) && !value.is(Kind::Transposed))
    c.reject(0, "a view of elements with two axes, or a tile of 16 x 16");
  value.type = value.is(Kind::Transposed) ? value.type->inner : c.b.types().transposed(value.type);
  return value;
}

template <Elaborator::Visit Visit>
Value overElements(Call& c) {
  const Value& tile = c.values[0];
  if (!tile.is(Kind::Tile)) c.reject(0, "a tile");
  if (Visit == Elaborator::Visit::EachPair && tile.type->shape[1] == 1) c.reject(0, "a tile of several columns");
  return c.elaborator.overElements(tile.type, &tile, c.values[1], c.expr.operands[2].location, Visit);
}

Value copyTile(Call& c) {
  if (!c.view(0).isWritable) c.reject(0, "the slot that is being filled, or a slice of it");
  const Matrix target = sharedMatrix(c, 0);
  const Value& source = c.view(1);
  if (!isMatrix(source) || source.type->inner != target.elements)
    c.reject(1, c.b.types().view(target.elements, 2)->name);
  if (target.rows > kMostCopiedRows)
    c.elaborator.failIfLive(c.expr.location,
                            concat(c.name(), " moves at most ", kMostCopiedRows, " rows, not ", target.rows));

  Builder& b = c.b;
  const std::array corner{c.of(2, c.integer()), c.of(3, c.integer())};
  b.require(Rule::OutOfBounds, "a copied tile cannot start before its source", "row >= 0 && column >= 0",
            {{"row", corner[0]}, {"column", corner[1]}});
  const Value piece = b.integer(ir::kBulkAlignment / target.elements->bytes());
  b.require(Rule::Misaligned, "the rows of a copied tile's source must be aligned to 16 bytes", "alignment % 16 == 0",
            {{"alignment", b.alignment(source)}});
  b.require(Rule::Misaligned,
            "a copied tile must start, and the rows of its source must end, at a multiple of 16 bytes",
            "column % piece == 0 && extent % piece == 0",
            {{"column", corner[1]}, {"extent", source.extent(1)}, {"piece", piece}});

  const llvm::SaveAndRestore inside(b.unchecked, true);
  std::array<mlir::Value, 2> firsts;
  std::array<mlir::Value, 2> left;
  for (int axis = 0; axis < 2; ++axis) {
    const Value first = b.binary("min", corner[axis], source.extent(axis));
    firsts[axis] = b.materialize(b.binary("+", startOf(c, source, axis), first));
    left[axis] = b.materialize(b.binary("min", b.binary("-", source.extent(axis), first),
                                        b.integer(axis == 0 ? target.rows : target.columns)));
  }
  c.instruction<ir::CopyTileOp>(target.ir, target.firstRow, target.firstColumn, source.ir, firsts[0], firsts[1],
                                left[0], left[1], target.rows, target.columns, c.name() == "warp_copy_tile");
  return b.none();
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"dot(a, b)", dot},
    {"dot(a, b, sums)", dot},
    {"wait(tile)", wait},
    {"transpose(x)", transpose},
    {"map(tile, motif)", overElements<Elaborator::Visit::Map>},
    {"for_each(tile, motif)", overElements<Elaborator::Visit::Each>},
    {"for_each_pair(tile, motif)", overElements<Elaborator::Visit::EachPair>},
    {"copy_tile(slot, source, row, column)", copyTile},
    {"warp_copy_tile(slot, source, row, column)", copyTile},
});

}  // namespace

std::span<const Builtin> tileBuiltins() { return kBuiltins; }

}  // namespace tenon::frontend
