// The built-in functions. The table at the end declares each one's name and arguments, once.
#include <llvm/ADT/StringMap.h>

#include "compiler/frontend/elaborator.h"
#include "dialect/queries.h"

namespace tenon::frontend {
namespace {

using Kind = Type::Kind;

// One call of a built-in, with its arguments evaluated and the builder at its place.
struct Call {
  Elaborator& elaborator;
  Builder& b;
  const Expr& expr;
  std::vector<Value> values;

  std::string_view name() const { return expr.callee(); }
  const Expr& generic() const { return expr.operands[0].generics[0]; }
  const Type* integer() const { return b.types().integer(); }
  const Type* scalar(Element element) const { return b.types().scalar(element); }

  [[noreturn]] void reject(size_t index, std::string_view wanted) const {
    fail(Rule::Type, expr.operands[index + 1].location, "argument ", index + 1, " of ", name(), " must be ", wanted,
         ", not ", describe(values[index]));
  }
  const Value& of(size_t index, const Type* type) const {
    if (values[index].isType || values[index].type != type) reject(index, type->name);
    return values[index];
  }
  const Value& view(size_t index) const {
    if (!values[index].is(Kind::View)) reject(index, "a view");
    return values[index];
  }
  const Value& row(size_t index) const {
    if (view(index).type->count != 1) reject(index, "a view with one axis");
    return values[index];
  }
  const Value& floats(size_t index) const {
    if (values[index].isType || !values[index].type->isFloat()) reject(index, "a float or a vector of floats");
    return values[index];
  }
  int constant(size_t index, int64_t least, int64_t most) const {
    const std::optional<int64_t> value = of(index, integer()).constant;
    if (!value || *value < least || *value > most) {
      elaborator.failIfLive(
          expr.operands[index + 1].location,
          concat("argument ", index + 1, " of ", name(), " must be a constant from ", least, " to ", most));
    }
    return static_cast<int>(*value);
  }
  // The `n` of `load<n>`, for a row of `elements`.
  int count(const Type* elements, std::initializer_list<int> sizes) const {
    const int64_t n = elaborator.evalConstant(generic(), "the number of elements", 1, 16);
    if (const int64_t bytes = n * sizeOf(elements->element); !llvm::is_contained(sizes, bytes)) {
      elaborator.failIfLive(generic().location, concat(name(), " moves ", join(sizes), " bytes at once, not ", bytes));
    }
    b.at(expr.location);
    return static_cast<int>(n);
  }
  // The `n` of `copy_bulk<n>` and `prefetch<n>`.
  int bulkCount(const Type* elements, bool mayBeOne = false) const {
    const int64_t n = elaborator.evalConstant(generic(), "the number of elements", 1, ir::kMaxBulkBytes);
    if (const int64_t bytes = n * sizeOf(elements->element); !ir::isBulkSize(bytes) && (n != 1 || !mayBeOne)) {
      elaborator.failIfLive(generic().location, concat(name(), " moves a multiple of ", ir::kBulkAlignment,
                                                       " bytes, up to ", ir::kMaxBulkBytes, ", not ", bytes));
    }
    b.at(expr.location);
    return static_cast<int>(n);
  }
  // States the built-in's contract, which is a predicate on `arch`.
  void requireArch(std::string_view predicate) const {
    mlir::OpBuilder& ops = b.ops();
    const mlir::Value arch = b.create<ir::ArgumentOp>(ops.getIndexType(), "arch");
    mlir::Operation* op =
        b.create<ir::RequireOp>(ops.getStringAttr(nameOf(Rule::ContractMismatch)), ops.getStringAttr(name()),
                                ir::PredicateAttr::get(ops.getContext(), parsePredicate(predicate)), arch);
    // It stands inside a call, as a motif's would: the caller has to establish it, and may not assume it.
    op->setLoc(mlir::CallSiteLoc::get(op->getLoc(), op->getLoc()));
  }
  Value both(const Value& first, const std::function<Value()>& second) const {
    return elaborator.lazily(first, second, [this] { return b.boolean(false); });
  }
  Value multipleOf(const Value& value, const Value& divisor) const {
    return b.binary("==", b.binary("%", value, divisor), b.integer(0));
  }
};

Value convert(Call& c) {
  const Type* target = c.elaborator.evalType(c.generic());
  c.b.at(c.expr.location);
  return c.name() == "cast" ? c.b.cast(c.values[0], target) : c.b.bitcast(c.values[0], target);
}

Value load(Call& c) {
  const Type* elements = c.row(0).type->inner;
  const Type* packet = c.b.types().vector(elements->element, c.count(elements, {2, 4, 8, 16}));
  return c.b.load(c.row(0), c.of(1, c.integer()), packet);
}

Value store(Call& c) {
  const Type* elements = c.row(0).type->inner;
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

Value copy(Call& c) {
  const Type* elements = c.row(0).type->inner;
  if (!elements->is(Kind::Scalar) || !c.row(0).isWritable) c.reject(0, "a row of a shared array of elements");
  const bool isBulk = c.name() == "copy_bulk";
  const int count = isBulk ? c.bulkCount(elements) : c.count(elements, {4, 8, 16});
  const auto start = [&] {
    const mlir::Value target = c.b.materialize(c.of(1, c.integer()));
    c.b.create<ir::CopyAsyncOp>(count, c.row(0).ir, target, c.of(2, c.row(0).type).ir,
                                c.b.materialize(c.of(3, c.integer())), isBulk);
    return c.b.none();
  };
  if (!isBulk) return start();
  c.requireArch("arch >= 90");
  const Value thread{c.integer(), c.b.create<ir::ThreadOp>(c.b.ops().getIndexType())};
  return c.elaborator.lazily(c.multipleOf(thread, c.b.integer(32)), start, [&] { return c.b.none(); });
}

Value prefetch(Call& c) {
  const Type* elements = c.row(0).type->inner;
  if (!elements->is(Kind::Scalar)) c.reject(0, "a row of elements");
  const int count = c.bulkCount(elements, /*mayBeOne=*/true);
  c.b.create<ir::PrefetchOp>(count, c.row(0).ir, c.b.materialize(c.of(1, c.integer())));
  return c.b.none();
}

Value axisOf(Call& c) {
  const Value& view = c.view(0);
  const int axis = c.constant(1, 0, view.type->count - 1);
  if (c.name() == "extent") return view.extent(axis);
  return axis == view.type->count - 1 ? c.b.integer(1) : view.stride(axis);
}

Value plane(Call& c) {
  const int64_t count = std::max<int64_t>(1, std::ssize(c.view(0).type->inner->fields));
  if (c.values.size() == 1 && count > 1)
    c.b.failType(concat(c.view(0).type->inner, " has several planes; name one, as in plane(view, NAME)"));
  return c.b.plane(c.view(0), c.values.size() == 1 ? 0 : c.constant(1, 0, count - 1));
}

Value sizeOfType(Call& c) {
  if (!c.values[0].isType || !c.values[0].type->isPacket()) c.reject(0, "an element or vector type");
  return c.b.integer(c.values[0].type->bytes());
}

Value exactDiv(Call& c) {
  Value quotient = c.b.binary("/", c.of(0, c.integer()), c.of(1, c.integer()));
  c.b.require(Rule::InexactDivision, "exact_div(a, b) leaves a remainder", "a % b == 0",
              {{"a", c.values[0]}, {"b", c.values[1]}});
  return quotient;
}

Value absolute(Call& c) {
  const Value& x = c.values[0];
  if (x.isPacket() && x.type->isFloat()) return {x.type, c.b.create<mlir::math::AbsFOp>(x.ir)};
  if (!x.isPacket() && !x.is(Kind::Int)) c.reject(0, "a number");
  return x.isPacket() && !isSigned(x.type->element) ? x : c.b.binary("max", x, c.b.unary("-", x));
}

template <class Op>
Value mapFloats(Call& c) {
  return {c.floats(0).type, c.b.create<Op>(c.values[0].ir)};
}

Value fusedMultiplyAdd(Call& c) {
  const Type* type = c.floats(0).type;
  return {type, c.b.create<mlir::math::FmaOp>(c.values[0].ir, c.of(1, type).ir, c.of(2, type).ir)};
}

Value sum(Call& c) {
  if (!c.values[0].is(Kind::Vector)) c.reject(0, "a vector");
  Value total = c.b.extract(c.values[0], 0);
  for (int i = 1; i < c.values[0].type->count; ++i) total = c.b.binary("+", total, c.b.extract(c.values[0], i));
  return total;
}

Value assertion(Call& c) {
  const Value truth = c.b.cast(c.of(0, c.b.types().boolean()), c.integer());
  if (truth.constant == 1) return c.b.none();
  Predicate predicate = parsePredicate("holds == 1");
  predicate.text = "the assertion " + print(c.expr.operands[1]) + " does not hold";
  mlir::OpBuilder& ops = c.b.ops();
  c.b.create<ir::RequireOp>(ops.getStringAttr(nameOf(Rule::Assertion)), mlir::StringAttr(),
                            ir::PredicateAttr::get(ops.getContext(), predicate), c.b.materialize(truth));
  return c.b.none();
}

Value inRange(Call& c) {
  const Value above = c.b.binary("<=", c.of(1, c.integer()), c.of(0, c.integer()));
  return c.both(above, [&] { return c.b.binary("<=", c.values[0], c.of(2, c.integer())); });
}

Value powerOfTwo(Call& c) {
  const Value& x = c.of(0, c.integer());
  return c.both(c.b.binary(">", x, c.b.integer(0)), [&] {
    return c.b.binary("==", c.b.binary("&", x, c.b.binary("-", x, c.b.integer(1))), c.b.integer(0));
  });
}

template <class Op>
Value plain(Call& c) {
  c.b.create<Op>();
  return c.b.none();
}

Value waitCopies(Call& c) {
  c.b.create<ir::WaitCopiesOp>(c.constant(0, 0, 63));
  return c.b.none();
}

Value shuffle(Call& c) {
  const Value& x = c.values[0];
  if (!x.isData() || x.type->isAggregate()) c.reject(0, "a number, a bool or a vector");
  c.b.require(Rule::OutOfBounds, "a shuffle's mask runs from 0 to 31", "range(mask, 0, 31)",
              {{"mask", c.of(1, c.integer())}});
  const mlir::Value value = c.b.materialize(x);
  return {x.type, c.b.create<ir::ShuffleXorOp>(value.getType(), value, c.b.materialize(c.values[1]))};
}

Value mma(Call& c) {
  Types& types = c.b.types();
  const Element input = c.values[0].type->element == Element::BF16 ? Element::BF16 : Element::F16;
  const Value& a = c.of(0, types.vector(input, 8));
  const Value& b = c.of(1, types.vector(input, 4));
  const Value& sums = c.of(2, types.vector(Element::F32, 4));
  return {sums.type, c.b.create<ir::MmaOp>(sums.ir.getType(), a.ir, b.ir, sums.ir)};
}

Value wgmma(Call& c) {
  Types& types = c.b.types();
  const bool isBf16 = c.values[0].is(Kind::Array) && c.values[0].type->inner->element == Element::BF16;
  const Type* step = types.vector(isBf16 ? Element::BF16 : Element::F16, 8);
  llvm::SmallVector<mlir::Value> steps;
  c.b.flatten(c.of(0, types.array(step, 4)), steps);
  if (const Type* elements = c.row(1).type->inner; elements != step->inner && elements != c.scalar(Element::U16)) {
    c.reject(1, concat("a row of ", step->inner, " or u16"));
  }
  const Value& sums = c.values[2];
  if (!sums.is(Kind::Vector) || sums.type->element != Element::F32 || sums.type->count % 4 != 0) {
    c.reject(2, "a vector of f32 whose length is a multiple of 4");
  }
  c.requireArch("arch == 90");
  return {sums.type, c.b.create<ir::WgmmaOp>(sums.ir.getType(), sums.ir, c.values[1].ir, steps)};
}

Value warpMax(Call& c) {
  const Type* word = c.scalar(Element::U32);
  return {word, c.b.create<ir::WarpMaxOp>(c.b.typeOf(word), c.of(0, word).ir)};
}

template <class Op>
Value onWords(Call& c) {
  const Type* word = c.scalar(Element::U32);
  return {word, c.b.create<Op>(c.b.typeOf(word), c.of(0, word).ir, c.of(1, word).ir, c.of(2, word).ir)};
}

Value asOperator(Call& c) { return c.b.binary(c.name(), c.values[0], c.values[1]); }

struct Builtin {
  std::string_view signature;
  Value (*build)(Call&);
};

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"cast<T>(x)", convert},
    {"bitcast<T>(x)", convert},
    {"load<n>(row, k)", load},
    {"store(row, k, x)", store},
    {"scatter(row, k, x)", scatter},
    {"copy_async<n>(target, i, source, k)", copy},
    {"copy_bulk<n>(target, i, source, k)", copy},
    {"prefetch<n>(row, k)", prefetch},
    {"release_next()", plain<ir::ReleaseNextOp>},
    {"await_previous()", plain<ir::AwaitPreviousOp>},
    {"commit_copies()", plain<ir::CommitCopiesOp>},
    {"wait_copies(pending)", waitCopies},
    {"extent(view, axis)", axisOf},
    {"stride(view, axis)", axisOf},
    {"plane(view)", plane},
    {"plane(view, index)", plane},
    {"sizeof(T)", sizeOfType},
    {"min(a, b)", asOperator},
    {"max(a, b)", asOperator},
    {"ceil_div(a, b)", asOperator},
    {"exact_div(a, b)", exactDiv},
    {"abs(x)", absolute},
    {"exp(x)", mapFloats<mlir::math::ExpOp>},
    {"sqrt(x)", mapFloats<mlir::math::SqrtOp>},
    {"fma(a, b, c)", fusedMultiplyAdd},
    {"sum(x)", sum},
    {"assert(p)", assertion},
    {"range(x, lo, hi)", inRange},
    {"multiple_of(x, m)", [](Call& c) { return c.multipleOf(c.of(0, c.integer()), c.of(1, c.integer())); }},
    {"pow2(x)", powerOfTwo},
    {"aligned(view, bytes)", [](Call& c) { return c.multipleOf(c.b.alignment(c.view(0)), c.of(1, c.integer())); }},
    {"barrier()", plain<ir::BarrierOp>},
    {"warp_barrier()", plain<ir::WarpBarrierOp>},
    {"shuffle_xor(x, mask)", shuffle},
    {"mma(a, b, c)", mma},
    {"wgmma(a, tile, sums)", wgmma},
    {"warp_max(x)", warpMax},
    {"permute_bytes(low, high, selector)", onWords<ir::PermuteBytesOp>},
    {"select_bits(mask, ones, zeros)", onWords<ir::SelectBitsOp>},
});

}  // namespace

std::optional<Value> callBuiltin(Elaborator& elaborator, const Expr& call) {
  const auto isNamed = [&](const Builtin& each) {
    return each.signature.substr(0, each.signature.find_first_of("<(")) == call.callee();
  };
  const auto argumentsOf = [](const Builtin& each) {
    return static_cast<size_t>(each.signature.ends_with("()") ? 0 : llvm::count(each.signature, ',') + 1);
  };
  const auto* builtin = llvm::find_if(
      kBuiltins, [&](const Builtin& each) { return isNamed(each) && argumentsOf(each) + 1 == call.operands.size(); });
  if (builtin == kBuiltins.end()) builtin = llvm::find_if(kBuiltins, isNamed);
  if (builtin == kBuiltins.end()) return std::nullopt;
  const std::string_view signature = builtin->signature;
  const size_t arguments = argumentsOf(*builtin);
  const auto generics = static_cast<size_t>(llvm::count(signature, '<'));
  if (call.operands.size() != arguments + 1 || call.operands[0].generics.size() != generics) {
    fail(Rule::Type, call.location, "this built-in is called as ", signature);
  }
  Call evaluated{elaborator, elaborator.builder(), call, {}};
  for (const Expr& argument : llvm::drop_begin(call.operands)) evaluated.values.push_back(elaborator.eval(argument));
  elaborator.builder().at(call.location);
  return builtin->build(evaluated);
}

}  // namespace tenon::frontend
