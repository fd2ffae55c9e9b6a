// The declarations and statements of a `.tn` file, as they are written.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "contracts/element.h"
#include "contracts/predicate.h"
#include "contracts/signature.h"

namespace tenon::ast {

struct Stmt {
  enum class Kind : uint8_t {
    Let,     // let name = exprs[0]
    Var,     // var name = exprs[0]
    Zeros,   // var name: exprs[0]
    Shared,  // shared name: exprs[0] swizzle exprs[1]
    Assign,  // exprs[0] name exprs[1], where `name` is the operator
    Call,    // exprs[0]
    Return,  // return exprs[0], if there is one
    If,      // if exprs[0] body else orElse
    For,     // for name in exprs[0] .. exprs[1] step exprs[2] body
  };

  Kind kind = Kind::Call;
  Location location;
  std::string name = {};
  std::vector<Expr> exprs = {};
  std::vector<Stmt> body = {};
  std::vector<Stmt> orElse = {};
  bool compileTime = false;  // `const if` and `unroll`
};

// A parameter, or a field of a struct.
struct Field {
  std::string name;
  Location location;
  Expr type = {};
  Access access = Access::In;
  bool isConstant = false;
  bool isStable = false;
};

// `types name = {members};` and a type parameter's `name in {members}`. A member names a type or another set.
struct TypeSet {
  std::string name;
  Location location;
  std::vector<Expr> members = {};
};

struct Function {
  std::string name;
  Location location;
  bool isKernel = false;
  std::vector<TypeSet> typeParameters = {};
  std::vector<Field> parameters = {};
  std::optional<Expr> result = {};
  Location where = {};
  std::vector<Expr> contract = {};
  std::vector<Expr> specialized = {};
  std::vector<Tuning> tunings = {};
  Location launch = {};
  std::vector<Expr> grid = {};
  Expr threads = {};
  std::optional<Expr> resident = {};
  std::vector<Stmt> body = {};
};

struct Constant {
  std::string name;
  Location location;
  Expr value;
};

struct Struct {
  std::string name;
  Location location;
  std::vector<Field> fields = {};
};

using Member = std::variant<Function, Constant, Struct>;

// `plane name unit[units] per rows, values;`. `per tensor` makes a tile as large as any matrix.
struct Plane {
  std::string name;
  Location location;
  Element unit = Element::U8;
  Expr units = {};
  int rows = kMaxExtent;
  int values = kMaxExtent;
};

// With planes, a new format. Else it gives members to the element types of `extended`, and `name` stands for each.
// With both it is a layout: a format for each type of `extended`, for which `base` stands.
struct Codec {
  std::string name;
  Location location;
  std::vector<Plane> planes = {};
  bool isTiled = false;
  std::string base = {};
  std::vector<Expr> extended = {};
  std::vector<Member> members = {};

  bool isLayout() const { return !base.empty(); }
  // Null if it has no such member.
  const Member* find(const std::string& member) const;
};

struct Use {
  std::string name;
  Location location;
};

using Declaration = std::variant<Use, NamedContract, TypeSet, Function, Constant, Struct, Codec>;

template <class... Kinds>
const std::string& nameOf(const std::variant<Kinds...>& declaration) {
  return std::visit([](const auto& each) -> const std::string& { return each.name; }, declaration);
}

template <class... Kinds>
const Location& locationOf(const std::variant<Kinds...>& declaration) {
  return std::visit([](const auto& each) -> const Location& { return each.location; }, declaration);
}

// The declarations of a file. Throws at the first syntax error.
std::vector<Declaration> parse(std::string_view text, const std::string& path);

}  // namespace tenon::ast
