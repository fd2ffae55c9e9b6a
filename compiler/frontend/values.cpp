// Turns the language's values into SSA values and back.
#include <cmath>

#include <mlir/IR/TypeUtilities.h>

#include "compiler/frontend/builder.h"
#include "dialect/queries.h"

namespace tenon::frontend {

namespace arith = mlir::arith;
using Kind = Type::Kind;

namespace {

// The types of a value's `parts`.
std::vector<const Type*> partsOf(const Type* type, Types& types) {
  if (type->is(Kind::Transposed)) return partsOf(type->inner, types);
  std::vector<const Type*> parts;
  if (type->is(Kind::Array)) parts.assign(type->count, type->inner);
  if (type->is(Kind::View)) parts.assign((type->isSlice ? 3 : 2) * type->count - 1, types.integer());
  for (const auto& field : type->fields) parts.push_back(field.second);
  if (!type->isTiledView()) return parts;
  for (const auto& plane : type->inner->fields) parts.push_back(types.view(plane.second->inner, type->count));
  return parts;
}

bool hasOwnValue(const Type* type) { return !type->isAggregate() && !type->is(Kind::Void) && !type->is(Kind::Motif); }

}  // namespace

std::string describe(const Value& value) { return (value.isType ? "the type " : "") + value.type->name; }

std::vector<std::optional<int64_t>> Value::constantExtents() const {
  std::vector<std::optional<int64_t>> constants;
  for (int axis = 0; is(Kind::View) && axis < type->count; ++axis) constants.push_back(extent(axis).constant);
  return constants;
}

void Value::fixExtents(llvm::ArrayRef<std::optional<int64_t>> constants) {
  for (auto [part, known] : llvm::zip(parts, constants)) {
    if (known) part = {.type = part.type, .constant = known};
  }
}

Builder::Builder(mlir::MLIRContext& context, Types& types, mlir::Block& entry, Mode mode)
    : ops_(&context), types_(types), entry_(entry), mode_(mode) {
  ops_.setInsertionPointToEnd(&entry);
}

Builder& Builder::at(const Location& location) {
  location_ = location;
  cachedLocation_ = {};
  return *this;
}

mlir::Location Builder::mlirLocation() {
  if (!cachedLocation_) cachedLocation_ = ir::toMlir(ops_.getContext(), location_);
  return cachedLocation_;
}

Value Builder::adapt(const Value& value, const Type* type) {
  if (!value.literal || !type->isPacket() || value.type == type->scalar()) return value;
  if (value.type->isFloat() && !type->isFloat()) return value;
  const double wanted = *value.literal;
  const double held = decodeElement(type->element, encodeElement(type->element, wanted));
  if (!holds(type->element, wanted) || (held == 0 && wanted != 0))
    failType(concat("this number is outside the range of ", type->scalar(), "; to let it wrap or round, write a cast"));
  // The other side of a choice may have given the type.
  const mlir::OpBuilder::InsertionGuard guard(ops_);
  ops_.setInsertionPointToStart(&entry_);
  return value.constant && !type->isFloat() ? cast(value, type->scalar()) : number(type->scalar(), wanted);
}

Value Builder::expect(const Value& value, const Type* type, std::string_view role) {
  Value adapted = type->is(Kind::Scalar) ? adapt(value, type) : value;
  adapted.literal.reset();
  if (!adapted.isType && adapted.type == type) return adapted;
  const bool converts = value.isPacket() || value.is(Kind::Int);
  const bool castable = converts && (type->isPacket() || type->is(Kind::Int)) && value.type->count == type->count;
  failType(concat(role, " must be ", type, ", not ", describe(value),
                  castable ? concat("; convert it with cast<", type->scalar(), ">") : ""));
}

mlir::Type Builder::typeIn(Mode mode, const Type* type) {
  if (type->is(Kind::Int)) return ops_.getIndexType();
  if (type->is(Kind::Bool)) return ops_.getI1Type();
  if (type->is(Kind::Tile) || type->is(Kind::Transposed)) return typeIn(mode, type->inner);
  mlir::Type element = ops_.getIntegerType(8 * sizeOf(type->element));
  if (type->element == Element::F32) element = ops_.getF32Type();
  if (type->element == Element::F16) element = ops_.getF16Type();
  if (type->element == Element::BF16) element = ops_.getBF16Type();
  if (type->element == Element::E4M3) element = mlir::Float8E4M3FNType::get(ops_.getContext());
  if (type->element == Element::E5M2) element = mlir::Float8E5M2Type::get(ops_.getContext());
  if (type->is(Kind::View) || type->is(Kind::Pipeline))
    return ir::ViewType::get(ops_.getContext(), element, type->count);
  if (mode == Mode::Reference && type->isFloat()) element = ops_.getF64Type();
  return type->is(Kind::Vector) ? mlir::VectorType::get({type->count}, element) : element;
}

Value Builder::number(const Type* type, double value) {
  const mlir::Type scalar = typeOf(type->scalar());
  mlir::TypedAttr attribute;
  if (type->isFloat()) {
    attribute = ops_.getFloatAttr(scalar, isByteFloat(type->element) && !scalar.isF64()
                                              ? decodeElement(type->element, encodeElement(type->element, value))
                                              : value);
  } else {
    attribute =
        ops_.getIntegerAttr(scalar, llvm::APInt(8 * sizeOf(type->element), encodeElement(type->element, value)));
  }
  if (type->is(Kind::Vector)) {
    attribute = mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(typeOf(type)), mlir::Attribute(attribute));
  }
  return {type, create<arith::ConstantOp>(attribute)};
}

Value Builder::zeros(const Type* type) {
  if (type->isPacket()) return number(type, 0);
  if (type->is(Kind::Tile)) return {type, number(type->inner, 0).ir};
  if (type->is(Kind::Int) || type->is(Kind::Bool)) return {.type = type, .constant = 0};
  Value result{type};
  for (const Type* part : partsOf(type, types_)) {
    result.parts.push_back(type->is(Kind::Array) && !result.parts.empty() ? result.parts[0] : zeros(part));
  }
  return result;
}

mlir::Value Builder::materialize(const Value& value) {
  if (!value.constant) return value.ir;
  mlir::Value& cached = constants_[{value.type, *value.constant}];
  if (!cached) {
    const mlir::OpBuilder::InsertionGuard guard(ops_);
    ops_.setInsertionPointToStart(&entry_);
    cached = create<arith::ConstantOp>(ops_.getIntegerAttr(typeOf(value.type), *value.constant));
  }
  return cached;
}

void Builder::flatten(const Value& value, llvm::SmallVectorImpl<mlir::Value>& into) {
  ++opCount_;  // an SSA value that is passed on costs about as much as an op
  if (hasOwnValue(value.type)) into.push_back(materialize(value));
  for (const Value& part : value.parts) flatten(part, into);
}

void Builder::flatten(const Type* type, llvm::SmallVectorImpl<mlir::Type>& into, Mode mode) {
  if (hasOwnValue(type)) into.push_back(typeIn(mode, type));
  for (const Type* part : partsOf(type, types_)) flatten(part, into, mode);
}

mlir::Value Builder::resize(mlir::Value value, mlir::Type type) {
  if (value.getType() == type) return value;
  if (mlir::getElementTypeOrSelf(type).isF64()) return create<arith::ExtFOp>(type, value);
  return create<arith::TruncFOp>(type, value);
}

Value Builder::unflatten(const Type* type, mlir::ValueRange& from) {
  Value result{type};
  if (hasOwnValue(type)) {
    result.ir = from.front();
    from = from.drop_front();
  }
  for (const Type* part : partsOf(type, types_)) result.parts.push_back(unflatten(part, from));
  return result;
}

Value Builder::extract(const Value& vector, int index) {
  return {vector.type->inner, create<mlir::vector::ExtractOp>(vector.ir, int64_t{index})};
}

Value Builder::pack(llvm::ArrayRef<Value> scalars) {
  const Type* type = types_.vector(scalars[0].type->element, static_cast<int>(scalars.size()));
  return {type,
          create<mlir::vector::FromElementsOp>(typeOf(type), llvm::map_to_vector(scalars, std::mem_fn(&Value::ir)))};
}

Value Builder::broadcast(const Value& scalar, const Type* vector) {
  return {vector, create<mlir::vector::BroadcastOp>(typeOf(vector), scalar.ir)};
}

void Builder::name(const Value& value, const std::string& variable) {
  if (mlir::Value ssa = value.ir; ssa && !mlir::isa<mlir::NameLoc>(ssa.getLoc())) {
    mlir::Operation* op = ssa.getDefiningOp();
    const bool namesOneValue = op == nullptr || (op->getNumResults() == 1 && !mlir::isa<mlir::func::CallOp>(op));
    if (namesOneValue) ssa.setLoc(mlir::NameLoc::get(ops_.getStringAttr(variable), ssa.getLoc()));
  }
  if (!value.type->isAggregate()) return;
  for (const Value& part : value.parts) name(part, variable);
}

void Builder::require(Rule rule, const char* message, const char* formula,
                      std::initializer_list<std::pair<const char*, Value>> values) {
  if (unchecked) return;
  ir::PredicateAttr& attribute = rules_[{message, formula}];
  if (!attribute) {
    std::vector<std::string> names;
    for (const auto& named : values) names.emplace_back(named.first);
    Predicate predicate = parsePredicate(formula, names);
    predicate.text = message;
    attribute = ir::PredicateAttr::get(ops_.getContext(), predicate);
  }
  std::vector<std::optional<int64_t>> known;
  for (const auto& named : values) known.push_back(named.second.constant);
  if (evaluateAll(attribute.getFormula(), known).back() == 1) return;
  llvm::SmallVector<mlir::Value> operands;
  for (const auto& named : values) operands.push_back(materialize(named.second));
  create<ir::RequireOp>(ops_.getStringAttr(nameOf(rule)), mlir::StringAttr(), attribute, operands);
}

}  // namespace tenon::frontend
