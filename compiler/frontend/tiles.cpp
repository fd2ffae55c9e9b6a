// Tiles as values. Each thread holds a vector of a tile's elements, so arithmetic on tiles is arithmetic on vectors.
#include "compiler/frontend/builder.h"
#include "contracts/text.h"

namespace tenon::frontend {

using Kind = Type::Kind;

// A thread has two rows and a pair of every eight columns. Four elements of a whole tile are one such pair in each row.
Value Builder::spread(const Value& value, int rows, int columns) {
  const Type* whole = types_.tile(value.type->element, rows, columns);
  if (value.is(Kind::Scalar)) return broadcast(value, whole->inner);
  Value held{value.type->inner, value.ir};
  if (value.type == whole) return held;
  std::vector<Value> own;
  own.reserve(held.type->count);
  for (int i = 0; i < held.type->count; ++i) own.push_back(extract(held, i));
  std::vector<Value> elements;
  elements.reserve(whole->count);
  for (int i = 0; i < whole->count; ++i)
    elements.push_back(own[value.type->shape[1] == 1 ? i / 2 % 2 : 2 * (i / 4) + i % 2]);
  return pack(elements);
}

Value Builder::onTiles(std::string_view operation, std::vector<Value> values,
                       llvm::function_ref<Value(std::vector<Value>&)> compute) {
  std::array shape{1, 1};
  const Type* model = nullptr;
  for (const Value& value : values) {
    if (!value.is(Kind::Tile)) continue;
    for (const auto& [extent, own, noun] : llvm::zip(shape, value.type->shape, std::array{"rows", "columns"})) {
      if (extent != 1 && own != 1 && extent != own) {
        failType(concat("'", operation, "' needs tiles with as many ", noun, ", or with only one, not ", model, " and ",
                        value.type));
      }
      extent = std::max(extent, own);
    }
    model = value.type;
  }
  for (Value& value : values) {
    if (value.literal) continue;
    if (!value.is(Kind::Tile) && !value.is(Kind::Scalar))
      failType(concat("'", operation, "' takes a tile with other tiles and with single elements, not with ",
                      describe(value)));
    value = spread(value, shape[0], shape[1]);
  }
  const Value result = compute(values);
  if (!result.is(Kind::Vector))
    failType(concat("'", operation, "' does not apply to tiles; use map, or a reduction of tiles.tn such as row_sum"));
  return {types_.tile(result.type->element, shape[0], shape[1]), result.ir};
}

Value Builder::makeTile(const Type* type, const Value& value) {
  const Value given = adapt(value, type->inner);
  const Type* element = type->inner->inner;
  if (given.isType) failType(concat("cannot make ", type, " of ", describe(value)));
  if (given.type == type->inner) return {type, given.ir};
  if (given.type == types_.array(element, type->count)) return {type, pack(given.parts).ir};
  const auto fits = [&](int axis) {
    return given.type->shape[axis] == 1 || given.type->shape[axis] == type->shape[axis];
  };
  if (given.type == element || (given.is(Kind::Tile) && given.type->element == type->element && fits(0) && fits(1)))
    return {type, spread(given, type->shape[0], type->shape[1]).ir};
  failType(concat("cannot make ", type, " of ", describe(value), "; it takes one ", element,
                  ", a row or a column to repeat, a motif, or a thread's ", type->count, " elements"));
}

}  // namespace tenon::frontend
