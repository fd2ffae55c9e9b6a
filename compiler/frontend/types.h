// The language's types. Each exists once in its table, so that pointers compare them.
#pragma once

#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "compiler/frontend/ast.h"

namespace tenon::frontend {

inline constexpr int kMaxVectorLength = 128;
inline constexpr int kMaxTileColumns = 2 * kMaxVectorLength;
// How many scalars and vectors one array or struct may hold.
inline constexpr int kMaxRegisters = 1024;

struct Type;

// A name that is part of a type: a generic struct's parameter, or what a motif sees of the body around it.
struct Bound {
  enum class Kind : uint8_t {
    Type,
    Constant,
    Value,     // the next of the type's `fields`
    Writable,  // likewise, and it is a view that may be written
    Variable,  // a `var`, which is out of the motif's reach
  };

  Kind kind;
  std::string name;
  const Type* type;
  int64_t constant = 0;
  std::vector<std::optional<int64_t>> extents = {};  // of a view, where they are constants
};

struct Type {
  enum class Kind : uint8_t {
    Void,
    Int,
    Bool,
    Scalar,
    Vector,
    Format,
    View,
    Array,
    Struct,
    Motif,
    Tile,        // `inner` is the vector that each thread holds of it
    Transposed,  // the view `inner`, as an operand of a product
    Pipeline,    // of slots whose elements are `inner`
  };

  Kind kind = Kind::Void;
  std::string name;
  Element element = Element::F32;     // of a scalar or a vector; a format's unit
  int count = 1;                      // a vector's or an array's length; a view's rank
  const Type* inner = nullptr;        // the scalar of a vector; the elements of a view or an array
  const ast::Codec* codec = nullptr;  // of a format
  std::vector<std::pair<std::string, const Type*>> fields = {};  // a struct's; the views of a tiled format's planes
  int registers = 1;
  Storage storage = {};  // of an element type or a format
  bool isSlice = false;  // a view that is a part of another
  // Of a motif: its declaration, or else the built-in that has its name. `inner` is the type whose codec has it.
  const ast::Function* motif = nullptr;
  std::vector<Bound> bounds = {};
  std::vector<int> shape = {};  // a tile's rows and columns; the extents of a pipeline's slot

  bool is(Kind other) const { return kind == other; }
  bool isPacket() const { return is(Kind::Scalar) || is(Kind::Vector); }
  bool isFloat() const { return isPacket() && tenon::isFloat(element); }
  bool isAggregate() const { return is(Kind::Array) || is(Kind::Struct); }
  // Whether a variable can hold it in registers.
  bool isData() const { return is(Kind::Int) || is(Kind::Bool) || isPacket() || isAggregate() || is(Kind::Tile); }
  // What comparing vectors gives.
  bool isMask() const { return is(Kind::Array) && inner->is(Kind::Bool); }
  // Of a scalar or a vector.
  int bytes() const { return count * sizeOf(element); }
  const Type* scalar() const { return is(Kind::Vector) ? inner : this; }
  bool isTiledView() const { return is(Kind::View) && inner->storage.isTiled(); }
};

inline std::ostream& operator<<(std::ostream& out, const Type* type) { return out << type->name; }

class Types {
 public:
  const Type* none() { return intern({.kind = Type::Kind::Void, .name = "no value"}); }
  const Type* integer() const { return integer_; }
  const Type* boolean() const { return boolean_; }
  const Type* scalar(Element element);
  const Type* vector(Element element, int count);
  const Type* format(const std::string& name, const ast::Codec& codec, Storage storage);
  // Null for a type that is not made yet.
  const Type* find(const std::string& name) const;
  const Type* view(const Type* elements, int rank, bool isSlice = false);
  const Type* array(const Type* elements, int count);
  const Type* tile(Element element, int rows, int columns);
  const Type* transposed(const Type* view);
  const Type* pipeline(const Type* elements, std::vector<int> shape);
  const Type* record(std::string name, std::vector<std::pair<std::string, const Type*>> fields,
                     std::vector<Bound> bounds);
  const Type* motif(const std::string& name, const ast::Function* declaration, const Type* self,
                    std::vector<Bound> bounds);

 private:
  const Type* intern(Type type);

  std::map<std::string, Type> types_;
  std::map<std::string, const Type*> motifs_;  // by all that tells them apart
  const Type* integer_ = intern({.kind = Type::Kind::Int, .name = "int"});
  const Type* boolean_ = intern({.kind = Type::Kind::Bool, .name = "bool"});
};

}  // namespace tenon::frontend
