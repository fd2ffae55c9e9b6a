// Calls a motif for each of a thread's elements of a tile. The IR has a loop, which `tenon-lower-tiles` unrolls, so the
// prover reasons about one element in place of a hundred.
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/elaborator.h"
#include "contracts/text.h"
#include "dialect/tiles.h"

namespace tenon::frontend {
namespace {

namespace scf = mlir::scf;

// Where a thread's elements lie. It has two rows, and a pair of every eight columns.
class Places {
 public:
  Places(Builder& builder, const Type* tile)
      : b_(builder),
        rows_(tile->shape[0]),
        columns_(tile->shape[1]),
        thread_{b_.types().integer(), b_.create<ir::ThreadOp>(b_.ops().getIndexType())} {}

  Value with(const Value& value, const char* op, int64_t number) { return b_.binary(op, value, b_.integer(number)); }

  // Several threads hold each element of a single row or column. This is the first of them in its warp.
  Value isOwner() {
    if (rows_ > 1 && columns_ > 1) return b_.boolean(true);
    return with(with(lane(), rows_ == 1 ? "/" : "%", 4), "==", 0);
  }

  // Of the first element of a pair, or of a single column's element.
  Value row(const Value& pair) {
    if (rows_ == 1) return b_.integer(0);
    const Value inWarp = b_.binary("+", with(lane(), "/", 4), with(with(pair, "%", 2), "*", 8));
    return rows_ == 16 ? inWarp : b_.binary("+", with(with(with(thread_, "/", 32), "%", 4), "*", 16), inWarp);
  }

  Value column(const Value& pair) {
    if (columns_ == 1) return b_.integer(0);
    return b_.binary("+", with(with(lane(), "%", 4), "*", 2), with(rows_ == 1 ? pair : with(pair, "/", 2), "*", 8));
  }

 private:
  Value lane() { return with(thread_, "%", 32); }

  Builder& b_;
  int rows_;
  int columns_;
  Value thread_;
};

}  // namespace

Value Elaborator::overElements(const Type* type, const Value* tile, const Value& motif, const Location& location,
                               Visit visit) {
  const Location call = builder_.location();
  const Type* element = type->inner->inner;
  const int width = visit == Visit::EachPair ? 2 : 1;
  const int rounds = type->count / width;
  std::vector<mlir::Value> strands;  // the first elements of what each round takes, and the second ones
  for (int offset = 0; tile != nullptr && offset < width; ++offset) {
    std::vector<Value> elements;
    for (int i = offset; width > 1 && i < type->count; i += width)
      elements.push_back(builder_.extract({type->inner, tile->ir}, i));
    strands.push_back(width > 1 ? builder_.pack(elements).ir : tile->ir);
  }

  Value result = builder_.none();
  const auto loopOverElements = [&] {
    llvm::SmallVector<mlir::Value> initial;
    if (visit == Visit::Map) initial.push_back(builder_.zeros(type).ir);
    const auto number = [&](int64_t value) { return builder_.materialize(builder_.integer(value)); };
    auto loop = builder_.create<scf::ForOp>(number(0), number(rounds), number(1), initial, [](auto&&...) {});
    loop->setAttr(ir::kOverElementsAttr, builder_.ops().getUnitAttr());
    const mlir::OpBuilder::InsertionGuard guard(builder_.ops());
    builder_.ops().setInsertionPointToEnd(loop.getBody());

    Places places(builder_, type);
    const Value round{types().integer(), loop.getInductionVar()};
    std::vector<Value> arguments;
    arguments.reserve(strands.size() + 2);
    for (const mlir::Value strand : strands)
      arguments.push_back({element, builder_.create<mlir::vector::ExtractOp>(strand, mlir::OpFoldResult(round.ir))});
    if (width > 1) arguments = {builder_.pack(arguments)};
    {
      const llvm::SaveAndRestore small(builder_.unchecked, true);
      const bool isHalfOfPair = width == 1 && type->shape[1] > 1;
      const Value pair = isHalfOfPair ? places.with(round, "/", 2) : round;
      arguments.push_back(places.row(pair));
      arguments.push_back(places.column(pair));
      if (isHalfOfPair) arguments.back() = builder_.binary("+", arguments.back(), places.with(round, "%", 2));
    }
    const int64_t opsBefore = inlinedOps_;
    const int64_t arraysBefore = arrays_;
    const Value given = callWith(motif, arguments, location);
    inlinedOps_ += (inlinedOps_ - opsBefore) * (rounds - 1);
    if (arrays_ != arraysBefore) fail(Rule::Type, location, "a motif for each element cannot declare shared memory");

    llvm::SmallVector<mlir::Value> yields;
    if (visit == Visit::Map) {
      const mlir::Value value = builder_.at(location).expect(given, element, "the motif's result").ir;
      yields.push_back(
          builder_.create<mlir::vector::InsertOp>(value, loop.getRegionIterArg(0), mlir::OpFoldResult(round.ir)));
      result = {type, loop.getResult(0)};
    }
    builder_.at(call).create<scf::YieldOp>(yields);
  };
  if (const Value isOwner = visit == Visit::Map ? builder_.boolean(true) : Places(builder_, type).isOwner();
      isOwner.constant) {
    loopOverElements();
  } else {
    branch(isOwner, {}, loopOverElements, [] {});
  }
  return result;
}

}  // namespace tenon::frontend
