// The declarations and statements of a `.tn` file, as they are written.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "contracts/element.h"
#include "contracts/op_declaration.h"
#include "contracts/predicate.h"
#include "contracts/signature.h"

namespace tenon::ast {

struct Function;

struct Stmt {
  enum class Kind : uint8_t {
    Let,       // let name: type = exprs[0]
    Var,       // var name: type = exprs[0], or zeros without that
    Shared,    // shared name: type swizzle exprs[0]
    Pipeline,  // pipeline name: type stages exprs[0]
    Produce,   // produce name from exprs[0] body
    Motif,     // motif, under its name
    Assign,    // exprs[0] name exprs[1] within exprs[2], where `name` is the operator
    Call,      // exprs[0]
    Return,    // return exprs[0], if there is one
    Break,     // of the innermost loop
    Continue,  // likewise
    If,        // if exprs[0] body else orElse
    For,       // for name in exprs[0] .. exprs[1] step exprs[2] body
    While,     // while exprs[0] body
  };

  Kind kind = Kind::Call;
  Location location;
  std::string name = {};
  std::vector<Expr> exprs = {};
  std::vector<Stmt> body = {};
  std::vector<Stmt> orElse = {};
  std::optional<Expr> type = {};
  std::shared_ptr<const Function> motif = {};
  bool compileTime = false;   // `const if` and `unroll`
  bool spansCluster = false;  // `distributed` and `multicast`

  bool declares() const { return kind <= Kind::Motif; }
  bool isLoop() const { return kind == Kind::For || kind == Kind::While; }
};

// A parameter, or a field of a struct.
struct Field {
  std::string name;
  Location location;
  Expr type = {};
  Access access = Access::In;
  bool isConstant = false;
  bool isStable = false;
  bool isOptional = false;
  std::optional<Expr> fallback = {};
};

// `types name = {members};` and a type parameter's `name in {members}`. A member names a type or another set. Among
// type parameters, one without members is `const name`: an int.
struct TypeSet {
  std::string name;
  Location location;
  std::vector<Expr> members = {};
  bool isAddition = false;  // `types name += {members};`

  bool isConstant() const { return members.empty(); }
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
  std::optional<Expr> cluster = {};
  std::optional<Expr> producers = {};
  std::optional<Expr> registers = {};  // that each producer keeps
  std::optional<Expr> resident = {};
  std::vector<Stmt> body = {};
  bool isForReferences = false;  // `reference motif`

  // Whether only a call can say what its instances are: it takes a constant or a motif.
  bool isOpen() const;
};

// Its function is a kernel without a launch, whose body is the reference.
struct Op {
  std::string name;
  Location location;
  Function function = {};
  bool hasBody = false;
  std::optional<Expr> accuracy = {};
  std::optional<Expr> tokens = {};
  std::optional<Expr> judge = {};
  std::optional<Expr> choice = {};
  std::vector<Expr> weights = {};
  std::vector<Expr> separable = {};
  std::vector<std::pair<Expr, Expr>> draws = {};
};

struct Constant {
  std::string name;
  Location location;
  Expr value;
};

struct Struct {
  std::string name;
  Location location;
  std::vector<TypeSet> typeParameters = {};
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

// With planes, a new format. Else it gives members to the element types of `extended`. With both it is a layout: a
// format for each type of `extended`, for which `base` stands. The parser makes one of these for each format of a
// family.
struct Codec {
  std::string name;
  Location location;
  std::string self = {};  // what its members call their type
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

using Declaration = std::variant<Use, NamedContract, TypeSet, Function, Op, Constant, Struct, Codec>;

template <class... Kinds>
const std::string& nameOf(const std::variant<Kinds...>& declaration) {
  return std::visit([](const auto& each) -> const std::string& { return each.name; }, declaration);
}

template <class... Kinds>
const Location& locationOf(const std::variant<Kinds...>& declaration) {
  return std::visit([](const auto& each) -> const Location& { return each.location; }, declaration);
}

// Each name that stands in it, whatever it means there.
void forEachName(const Expr& expr, const std::function<void(const std::string&)>& visit);
void forEachName(const Stmt& stmt, const std::function<void(const std::string&)>& visit);

// The declarations of a file. Throws at the first syntax error.
std::vector<Declaration> parse(std::string_view text, const std::string& path);

}  // namespace tenon::ast
