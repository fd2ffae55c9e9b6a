// The language's values, and the operations on them that need no names: each checks its types and builds its IR.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/frontend/types.h"
#include "dialect/dialect.h"

namespace tenon::frontend {

struct Value {
  const Type* type = nullptr;
  mlir::Value ir = {};                   // none for constants, aggregates and types
  std::optional<int64_t> constant = {};  // of an int or a bool
  // An aggregate's members, or what a motif has captured. Of a view: its extents, its strides, and then a tiled
  // format's planes, or where a slice starts on each axis of `ir`.
  std::vector<Value> parts = {};
  bool isType = false;                 // it is `type` itself
  bool isWritable = false;             // of a view
  std::optional<double> literal = {};  // of a number as it was written, which may yet take another type

  bool is(Type::Kind kind) const { return !isType && type->is(kind); }
  bool isPacket() const { return !isType && type->isPacket(); }
  bool isData() const { return !isType && type->isData(); }
  const Value& extent(int axis) const { return parts[axis]; }
  const Value& stride(int axis) const { return parts[type->count + axis]; }
  // A call passes a view's extents as values. These carry the constants among them across it.
  std::vector<std::optional<int64_t>> constantExtents() const;
  void fixExtents(llvm::ArrayRef<std::optional<int64_t>> constants);
  Value& start(int axis) { return parts[2 * type->count - 1 + axis]; }
  const Value& start(int axis) const { return parts[2 * type->count - 1 + axis]; }
};

// What a message calls the value: `f16`, `the type f16`.
std::string describe(const Value& value);

// What a function is a part of.
enum class Mode : uint8_t {
  Kernel,
  Reference,  // every float is an f64
  Codec,      // that a reference calls; its floats are as declared
};

// Builds the ops of one function. Every op is placed at the location last given to `at`.
class Builder {
 public:
  Builder(mlir::MLIRContext& context, Types& types, mlir::Block& entry, Mode mode);

  Builder& at(const Location& location);
  const Location& location() const { return location_; }
  mlir::OpBuilder& ops() { return ops_; }
  Types& types() { return types_; }
  Mode mode() const { return mode_; }
  int64_t opCount() const { return opCount_; }

  template <class Op, class... Arguments>
  Op create(Arguments&&... arguments) {
    ++opCount_;
    return Op::create(ops_, mlirLocation(), std::forward<Arguments>(arguments)...);
  }

  // values.cpp: constants, and values as lists of SSA values.
  Value integer(int64_t value) const { return {.type = types_.integer(), .constant = value}; }
  Value boolean(bool value) const { return {.type = types_.boolean(), .constant = value}; }
  Value none() { return {.type = types_.none()}; }
  // Of a scalar or a vector type.
  Value number(const Type* type, double value);
  Value zeros(const Type* type);
  // A literal as an element of `type`, if it can be one; any other value as it is.
  Value adapt(const Value& value, const Type* type);
  // Adapts it, and fails unless it then has the type.
  Value expect(const Value& value, const Type* type, std::string_view role);
  mlir::Type typeOf(const Type* type) { return typeIn(mode_, type); }
  mlir::Type typeIn(Mode mode, const Type* type);
  mlir::Value materialize(const Value& value);
  void flatten(const Value& value, llvm::SmallVectorImpl<mlir::Value>& into);
  void flatten(const Type* type, llvm::SmallVectorImpl<mlir::Type>& into, Mode mode);
  // Rounds or extends a float to the same one's type in another mode.
  mlir::Value resize(mlir::Value value, mlir::Type type);
  // Takes its SSA values off the front of `from`.
  Value unflatten(const Type* type, mlir::ValueRange& from);
  Value extract(const Value& vector, int index);
  Value pack(llvm::ArrayRef<Value> scalars);
  // Records the variable that holds the value, for the emitter's sake.
  void name(const Value& value, const std::string& variable);
  [[noreturn]] void failType(const std::string& message) const { fail(Rule::Type, location(), message); }

  // A rule of the language: `formula` must hold of the values, which it knows by their names.
  void require(Rule rule, const char* message, const char* formula,
               std::initializer_list<std::pair<const char*, Value>> values);
  // While set, integer arithmetic is not checked: the dispatcher has already computed the same expression.
  bool unchecked = false;

  // arithmetic.cpp. `op` is an operator, or `min`, `max`, `ceil_div`.
  Value binary(std::string_view op, Value a, Value b);
  // Fails for a type that has none.
  void expectArithmetic(const Value& value) const;
  Value unary(std::string_view op, const Value& a);
  // With a mask as its condition, it chooses each element by itself.
  Value select(const Value& condition, const Value& a, const Value& b);
  Value cast(const Value& value, const Type* target);
  Value bitcast(const Value& value, const Type* target);

  // tiles.cpp
  static bool hasTile(llvm::ArrayRef<Value> values) {
    return llvm::any_of(values, [](const Value& each) { return each.is(Type::Kind::Tile); });
  }
  // Broadcasts the values to one shape, and computes the tile of that shape from what each thread holds of them.
  Value onTiles(std::string_view operation, std::vector<Value> values,
                llvm::function_ref<Value(std::vector<Value>&)> compute);
  // From one element, a tile to broadcast, or all of a thread's elements.
  Value makeTile(const Type* type, const Value& value);

  // views.cpp
  Value subview(const Value& view, const Value& index);
  Value slice(const Value& view, int axis, const Value& first, const Value& length);
  // The index into `view.ir` of `count` elements, or rows, at `index` of the view's first axis.
  mlir::Value locate(const Value& view, const Value& index, int64_t count);
  Value load(const Value& row, const Value& index, const Type* packet);
  ir::StoreOp store(const Value& row, const Value& index, const Value& packet);
  Value alignment(const Value& view);
  // In a reference: any view as one of f32.
  Value decoded(const Value& view);
  // A view of a format as a view of the units of one of its planes; any other view as it is.
  Value plane(const Value& view, int index = 0);
  // Completes a tiled view that has only its extents, with one operand for each plane.
  void tiledOperand(Value& view, const char* access, const std::string& name);
  // The IR's extents for a view of `elements`.
  llvm::SmallVector<mlir::Value> unitExtents(const Type* elements, llvm::ArrayRef<Value> extents);
  Value shared(const std::string& name, const Type* elements, std::vector<Value> extents);

 private:
  mlir::Location mlirLocation();
  template <class Op>
  Value apply(const Value& a, const Value& b);
  Value compare(std::string_view op, const Value& a, const Value& b);
  Value byElement(int count, llvm::function_ref<Value(int)> compute);
  Value elementOf(const Value& value, int index);
  Value integerBinary(std::string_view op, const Value& a, const Value& b);
  Value wrappingBinary(std::string_view op, const Value& a, const Value& b);
  Value wrappingShift(std::string_view op, const Value& a, Value count);
  Value floatBinary(std::string_view op, const Value& a, const Value& b);
  Value clampedFor(Element target, const Value& value);
  Value castScalars(const Value& value, const Type* target);
  Value broadcast(const Value& scalar, const Type* vector);
  Value spread(const Value& value, int rows, int columns);

  mlir::OpBuilder ops_;
  Types& types_;
  mlir::Block& entry_;
  Mode mode_;
  Location location_;
  mlir::LocationAttr cachedLocation_;
  std::map<std::pair<const Type*, int64_t>, mlir::Value> constants_;
  std::map<std::pair<const char*, const char*>, ir::PredicateAttr> rules_;
  int64_t opCount_ = 0;
};

}  // namespace tenon::frontend
