// The built-in functions that are instructions: accesses, copies and collectives.
#include "compiler/frontend/builtins.h"

namespace tenon::frontend {
namespace {

using Kind = Type::Kind;

// The `n` of `load<n>`, for a row of `elements`.
int packetCount(Call& c, const Type* elements, std::initializer_list<int> sizes) {
  const int64_t n = c.elaborator.evalConstant(c.generic(), "the number of elements", 1, 16);
  if (const int64_t bytes = n * sizeOf(elements->element); !llvm::is_contained(sizes, bytes)) {
    c.elaborator.failIfLive(c.generic().location,
                            concat(c.name(), " moves ", join(sizes), " bytes at once, not ", bytes));
  }
  c.b.at(c.expr.location);
  return static_cast<int>(n);
}

// The `n` of `copy_bulk<n>` and `prefetch<n>`.
int bulkCount(Call& c, const Type* elements, bool mayBeOne = false) {
  const int64_t n = c.elaborator.evalConstant(c.generic(), "the number of elements", 1, ir::kMaxBulkBytes);
  if (const int64_t bytes = n * sizeOf(elements->element); !ir::isBulkSize(bytes) && (n != 1 || !mayBeOne)) {
    c.elaborator.failIfLive(c.generic().location, concat(c.name(), " moves a multiple of ", ir::kBulkAlignment,
                                                         " bytes, up to ", ir::kMaxBulkBytes, ", not ", bytes));
  }
  c.b.at(c.expr.location);
  return static_cast<int>(n);
}

// The index that follows the row at `position`.
mlir::Value indexInto(Call& c, size_t position, int count) {
  return c.b.locate(c.row(position), c.of(position + 1, c.integer()), count);
}

Value load(Call& c) {
  const Type* elements = c.row(0).type->inner;
  const Type* packet = c.b.types().vector(elements->element, packetCount(c, elements, {2, 4, 8, 16}));
  return c.b.load(c.row(0), c.of(1, c.integer()), packet);
}

Value store(Call& c) {
  const Type* elements = c.row(0).type->inner;
  c.values[2] = c.b.adapt(c.values[2], elements);
  if (!c.values[2].isPacket() || c.values[2].type->scalar() != elements) c.reject(2, "a vector of " + elements->name);
  c.b.store(c.row(0), c.of(1, c.integer()), c.values[2]);
  return c.b.none();
}

Value scatter(Call& c) {
  const Type* elements = c.row(0).type->inner;
  if (!elements->is(Kind::Scalar)) c.reject(0, "a row of elements");
  c.b.store(c.row(0), c.of(1, c.integer()), c.of(2, elements)).setScatter(true);
  return c.b.none();
}

// Only `atomic_compare_exchange` has four arguments.
Value atomic(Call& c) {
  const Type* elements = c.row(0).type->inner;
  const bool isWord = elements == c.scalar(Element::I32) || elements == c.scalar(Element::U32);
  if (!isWord || !c.row(0).isWritable) c.reject(0, "a row of i32 or u32 that may be written");
  const mlir::Value expected = c.values.size() == 4 ? c.of(2, elements).ir : nullptr;
  const mlir::Value value = c.of(c.values.size() - 1, elements).ir;
  return {elements, c.instruction<ir::AtomicOp>(value.getType(), c.name().substr(c.name().rfind('_') + 1), c.row(0).ir,
                                                indexInto(c, 0, 1), value, expected, !isSigned(elements->element))};
}

Value copy(Call& c) {
  const Type* elements = c.row(0).type->inner;
  if (!elements->is(Kind::Scalar) || !c.row(0).isWritable) c.reject(0, "a row of a shared array of elements");
  if (!c.values[2].is(Kind::View) || c.values[2].type->inner != elements || c.values[2].type->count != 1)
    c.reject(2, c.b.types().view(elements, 1)->name);
  const bool isBulk = c.name() == "copy_bulk";
  const int count = isBulk ? bulkCount(c, elements) : packetCount(c, elements, {4, 8, 16});
  const auto start = [&] {
    const mlir::Value target = indexInto(c, 0, count);
    const mlir::Value wanted = c.values.size() == 5 ? c.b.materialize(c.of(4, c.b.types().boolean())) : nullptr;
    c.instruction<ir::CopyAsyncOp>(count, c.row(0).ir, target, c.row(2).ir, indexInto(c, 2, count), wanted, isBulk);
    return c.b.none();
  };
  if (!isBulk) return start();
  const Value thread{c.integer(), c.b.create<ir::ThreadOp>(c.b.ops().getIndexType())};
  return c.elaborator.lazily(c.multipleOf(thread, c.b.integer(32)), start, [&] { return c.b.none(); });
}

Value prefetch(Call& c) {
  const Type* elements = c.row(0).type->inner;
  if (!elements->is(Kind::Scalar)) c.reject(0, "a row of elements");
  const int count = bulkCount(c, elements, /*mayBeOne=*/true);
  c.instruction<ir::PrefetchOp>(count, c.row(0).ir, indexInto(c, 0, count));
  return c.b.none();
}

template <class Op>
Value plain(Call& c) {
  c.instruction<Op>();
  return c.b.none();
}

Value barrier(Call& c) {
  c.instruction<ir::BarrierOp>(/*cluster=*/c.name() == "cluster_barrier");
  return c.b.none();
}

Value waitCopies(Call& c) {
  c.instruction<ir::WaitCopiesOp>(c.constant(0, 0, 63));
  return c.b.none();
}

template <class Op>
Value shuffle(Call& c) {
  const Value& x = c.values[0];
  if (!x.isData() || x.type->isAggregate()) c.reject(0, "a number, a bool or a vector");
  const Value& other = c.of(1, c.integer());
  if constexpr (std::is_same_v<Op, ir::ShuffleXorOp>) {
    c.b.require(Rule::OutOfBounds, "a shuffle's mask runs from 0 to 31", "range(mask, 0, 31)", {{"mask", other}});
  } else {
    c.b.require(Rule::OutOfBounds, "a shuffle's source runs from 0 to 31", "range(source, 0, 31)", {{"source", other}});
  }
  const mlir::Value value = c.b.materialize(x);
  return {x.type, c.instruction<Op>(value.getType(), value, c.b.materialize(other))};
}

Value vote(Call& c) {
  const Type* word = c.scalar(Element::U32);
  Value votes{word, c.instruction<ir::BallotOp>(c.b.typeOf(word), c.b.materialize(c.of(0, c.b.types().boolean())))};
  if (c.name() == "ballot") return votes;
  return c.name() == "warp_any" ? c.b.binary("!=", votes, c.b.zeros(word))
                                : c.b.binary("==", votes, c.b.number(word, UINT32_MAX));
}

// Integer elements are added as ints, and wrap at the end.
Value scan(Call& c) {
  const Value& x = c.values[0];
  const bool isInteger = x.is(Kind::Int) || (x.is(Kind::Scalar) && !x.type->isFloat());
  if (!isInteger && (x.isType || x.type != c.scalar(Element::F32))) c.reject(0, "an integer or an f32");
  const Value each = isInteger ? c.b.cast(x, c.integer()) : x;
  if (isInteger) c.b.require(Rule::Overflow, "32 times x does not fit 64 bits", "fits(32 * x)", {{"x", each}});
  const mlir::Value value = c.b.materialize(each);
  return c.b.cast({each.type, c.instruction<ir::WarpScanOp>(value.getType(), value)}, x.type);
}

Value blockAny(Call& c) {
  const Type* boolean = c.b.types().boolean();
  return {boolean, c.instruction<ir::BlockAnyOp>(c.b.typeOf(boolean), c.b.materialize(c.of(0, boolean)))};
}

const Type* matricesOf(Call& c) {
  const Type* elements = c.row(0).type->inner;
  if (!elements->is(Kind::Scalar) || elements->bytes() != 2) c.reject(0, "a row of 16-bit elements");
  return c.b.types().vector(elements->element, 8);
}

Value loadMatrices(Call& c) {
  const Type* type = matricesOf(c);
  return {type, c.instruction<ir::LoadMatricesOp>(c.b.typeOf(type), c.row(0).ir, indexInto(c, 0, 8),
                                                  c.name() == "load_transposed_matrices")};
}

Value storeMatrices(Call& c) {
  const Value& value = c.of(2, matricesOf(c));
  if (!c.row(0).isWritable) c.reject(0, "a row that may be written");
  c.instruction<ir::StoreMatricesOp>(value.ir, c.row(0).ir, indexInto(c, 0, 8));
  return c.b.none();
}

// The given type's element if that kind takes it, and else the one to ask for.
Element inputOf(const ir::ProductKind& kind, const Type* given) {
  return given->isPacket() && kind.takes(given->element) ? given->element : kind.inputs[0];
}

Value mma(Call& c) {
  Types& types = c.b.types();
  const ir::ProductKind& kind = ir::productKindOf(c.values[0].type->element);
  const Value& a = c.of(0, types.vector(inputOf(kind, c.values[0].type), kind.depth() / 2));
  const Value& b = c.of(1, types.vector(inputOf(kind, c.values[1].type), kind.depth() / 4));
  const Value& sums = c.of(2, types.vector(kind.sums, 4));
  return {sums.type, c.instruction<ir::MmaOp>(sums.ir.getType(), a.ir, b.ir, sums.ir, a.type->element == Element::U8,
                                              b.type->element == Element::U8)};
}

Value wgmma(Call& c) {
  Types& types = c.b.types();
  const Type* given = c.values[0].is(Kind::Array) ? c.values[0].type->inner : c.values[0].type;
  const ir::ProductKind& kind = ir::productKindOf(given->element);
  const Type* step = types.vector(inputOf(kind, given), kind.depth() / 2);
  llvm::SmallVector<mlir::Value> steps;
  c.b.flatten(c.of(0, types.array(step, 4)), steps);
  const Element other = sizeOf(step->element) == 2 ? Element::U16 : kind.inputs[1];
  const Type* elements = c.row(1).type->inner;
  if (elements != c.scalar(kind.inputs[0]) && elements != c.scalar(other))
    c.reject(1, concat("a row of ", nameOf(kind.inputs[0]), " or ", nameOf(other)));
  const Value& sums = c.values[2];
  if (!sums.is(Kind::Vector) || sums.type->element != kind.sums || !kind.takesColumns(int64_t{2} * sums.type->count)) {
    c.reject(2, concat("a vector of ", nameOf(kind.sums), " whose length is a multiple of 4",
                       kind.wgmmaColumnStep > 8 ? ", and of 8 from 16 on" : ""));
  }
  if (c.row(1).type->isSlice) c.reject(1, "a whole row");
  return {sums.type, c.instruction<ir::WgmmaOp>(sums.ir.getType(), sums.ir, c.values[1].ir, steps,
                                                step->element == Element::U8, elements->element == Element::U8)};
}

Value warpMax(Call& c) {
  const Type* word = c.scalar(Element::U32);
  return {word, c.instruction<ir::WarpMaxOp>(c.b.typeOf(word), c.of(0, word).ir)};
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"load<n>(row, k)", load},
    {"store(row, k, x)", store},
    {"scatter(row, k, x)", scatter},
    {"copy_async<n>(target, i, source, k)", copy},
    {"copy_async<n>(target, i, source, k, wanted)", copy},
    {"copy_bulk<n>(target, i, source, k)", copy},
    {"prefetch<n>(row, k)", prefetch},
    {"release_next()", plain<ir::ReleaseNextOp>},
    {"await_previous()", plain<ir::AwaitPreviousOp>},
    {"commit_copies()", plain<ir::CommitCopiesOp>},
    {"wait_copies(pending)", waitCopies},
    {"atomic_add(row, k, x)", atomic},
    {"atomic_min(row, k, x)", atomic},
    {"atomic_max(row, k, x)", atomic},
    {"atomic_and(row, k, x)", atomic},
    {"atomic_or(row, k, x)", atomic},
    {"atomic_xor(row, k, x)", atomic},
    {"atomic_exchange(row, k, x)", atomic},
    {"atomic_compare_exchange(row, k, expected, x)", atomic},
    {"barrier()", barrier},
    {"cluster_barrier()", barrier},
    {"block_any(p)", blockAny},
    {"warp_barrier()", plain<ir::WarpBarrierOp>},
    {"shuffle(x, source)", shuffle<ir::ShuffleOp>},
    {"shuffle_xor(x, mask)", shuffle<ir::ShuffleXorOp>},
    {"ballot(p)", vote},
    {"warp_any(p)", vote},
    {"warp_all(p)", vote},
    {"warp_scan(x)", scan},
    {"warp_max(x)", warpMax},
    {"load_matrices(row, k)", loadMatrices},
    {"load_transposed_matrices(row, k)", loadMatrices},
    {"store_matrices(row, k, x)", storeMatrices},
    {"mma(a, b, c)", mma},
    {"wgmma(a, tile, sums)", wgmma},
});

}  // namespace

std::span<const Builtin> hardwareBuiltins() { return kBuiltins; }

}  // namespace tenon::frontend
