// Evaluates the sizes of a format's planes: constant expressions over ints, bools, types and their members.
#include "compiler/frontend/storage.h"

#include <algorithm>

namespace tenon {
namespace {

constexpr int64_t kMaxBlockValues = 65536;
constexpr int64_t kMaxTileUnits = int64_t{1} << 20;

class Evaluator {
 public:
  explicit Evaluator(const Program& program) : program_(program) {}

  Storage storageOf(const std::string& type) {
    const ast::Codec& codec = *program_.findFormat(type);
    const ast::Plane& first = codec.planes.front();
    Storage storage{sizeOf(first.unit), blockOf(type), unitsOf(first, type), {}, program_.baseOf(type)};
    if (!codec.isTiled) return storage;
    for (const ast::Plane& plane : codec.planes)
      storage.planes.push_back({plane.name, sizeOf(plane.unit), unitsOf(plane, type), plane.rows, plane.values});
    return storage;
  }

 private:
  // A number, with bools as 0 and 1, or a type's name.
  using Constant = std::variant<int64_t, std::string>;

  [[noreturn]] static void reject(const Expr& expr) {
    fail(Rule::Type, expr.location, "a format's size needs a constant, and '", print(expr), "' is none");
  }

  int unitsOf(const ast::Plane& plane, const std::string& type) {
    const int64_t units = number(plane.units, type);
    const int64_t most = std::min(kMaxTileUnits, int64_t{plane.rows} * plane.values);
    if (units < 1 || units > most)
      fail(Rule::Type, plane.location, "this plane of ", type, " may have from 1 to ", most, " units, and has ", units);
    return static_cast<int>(units);
  }

  // A tiled format pads its rows, so it asks only for the blocks that it states, or else for those of its base.
  int blockOf(std::string type) {
    for (; const ast::Codec* codec = program_.findFormat(type); type = program_.baseOf(type)) {
      if (!codec->isTiled) return codec->planes.front().values;
      const ast::Constant* stated = std::get_if<ast::Constant>(codec->find("BLOCK"));
      if (stated == nullptr) continue;
      const int64_t values = number(stated->value, type);
      if (values < 1 || values > kMaxBlockValues)
        fail(Rule::Type, stated->location, "a block has from 1 to ", kMaxBlockValues, " values, not ", values);
      return static_cast<int>(values);
    }
    return 1;
  }

  int64_t number(const Expr& expr, const std::string& self) {
    const Constant value = eval(expr, self);
    if (const auto* result = std::get_if<int64_t>(&value)) return *result;
    fail(Rule::Type, expr.location, "expected an int, found the type ", std::get<std::string>(value));
  }

  std::string typeOf(const Expr& expr, const std::string& self) {
    const Constant value = eval(expr, self);
    if (const auto* type = std::get_if<std::string>(&value)) return *type;
    fail(Rule::Type, expr.location, "expected a type, found a number");
  }

  // `self` is the type whose codec's members are in scope.
  Constant eval(const Expr& expr, const std::string& self) {
    if (const auto known = values_.find({&expr, self}); known != values_.end()) return known->second;
    if (++depth_ > kMaxNesting)
      fail(Rule::Type, expr.location, "this size depends on itself, or nests deeper than ", kMaxNesting, " levels");
    const Constant value = evalNode(expr, self);
    --depth_;
    return values_[{&expr, self}] = value;
  }

  Constant evalNode(const Expr& expr, const std::string& self) {
    const std::vector<Expr>& operands = expr.operands;
    if (expr.kind == Expr::Kind::Integer) return expr.integer;
    if (expr.isName()) return name(expr, self);
    if (expr.kind == Expr::Kind::Member) return member(expr, typeOf(operands[0], self));
    if (expr.kind == Expr::Kind::Conditional) return eval(operands[number(operands[0], self) != 0 ? 1 : 2], self);
    if (expr.kind == Expr::Kind::Binary) return binary(expr, expr.text, operands[0], operands[1], self);
    if (expr.kind == Expr::Kind::Unary && expr.text == "!") return number(operands[0], self) == 0 ? 1 : 0;
    if (expr.kind == Expr::Kind::Unary) return compute(expr, expr.text, 0, number(operands[0], self));
    if (operands.size() == 3 && !expr.callee().empty())
      return binary(expr, expr.callee(), operands[1], operands[2], self);
    if (operands.size() == 2 && expr.callee() == "sizeof") {
      if (const std::optional<Element> element = findElement(typeOf(operands[1], self))) return sizeOf(*element);
    }
    reject(expr);
  }

  Constant name(const Expr& expr, const std::string& self) {
    if (const ast::Codec* codec = program_.codecAround(self, expr.location)) {
      if (expr.text == codec->self) return self;
      if (expr.text == codec->base) return program_.baseOf(self);
      if (const auto* own = std::get_if<ast::Constant>(codec->find(expr.text))) return eval(own->value, self);
    }
    std::string full = program_.fullName(expr.text, expr.location);
    if (const auto* global = program_.find<ast::Constant>(full)) return eval(global->value, "");
    if (findElement(full) || program_.findFormat(full) != nullptr) return full;
    if (expr.text == "true" || expr.text == "false") return expr.text == "true" ? 1 : 0;
    reject(expr);
  }

  Constant member(const Expr& expr, const std::string& type) {
    if (const auto* constant = std::get_if<ast::Constant>(program_.findMember(type, expr.text, expr.location)))
      return eval(constant->value, type);
    const ast::Codec* format = program_.findFormat(type);
    if (expr.text == "BLOCK") return blockOf(type);
    if (expr.text == "UNITS") return format != nullptr ? unitsOf(format->planes.front(), type) : 1;
    if (expr.text == "Unit") return format != nullptr ? std::string(nameOf(format->planes.front().unit)) : type;
    if (expr.text == "Base" && format != nullptr && format->isLayout()) return program_.baseOf(type);
    fail(Rule::Type, expr.location, type, " has no constant named '", expr.text, "'");
  }

  Constant binary(const Expr& expr, std::string_view op, const Expr& left, const Expr& right, const std::string& self) {
    if (op == "==" || op == "!=") return (eval(left, self) == eval(right, self)) == (op == "==") ? 1 : 0;
    const int64_t a = number(left, self);
    if (op == "&&" || op == "||") return (a != 0) == (op == "&&") ? number(right, self) : a;
    const int64_t b = number(right, self);
    if (op == ">" || op == ">=") return compute(expr, op == ">" ? "<" : "<=", b, a);
    if (op != "exact_div") return compute(expr, op, a, b);
    if (compute(expr, "%", a, b) != 0) reject(expr);
    return a / b;
  }

  static int64_t compute(const Expr& expr, std::string_view spelling, int64_t a, int64_t b) {
    const std::optional<TermOp> op = findTermOp(spelling);
    int64_t result = 0;
    if (!op || arityOf(*op) != 2 || !apply(*op, a, b, 0, result)) reject(expr);
    return result;
  }

  const Program& program_;
  std::map<std::pair<const Expr*, std::string>, Constant> values_;
  int depth_ = 0;
};

}  // namespace

Storage storageOfFormat(const Program& program, const std::string& type) { return Evaluator(program).storageOf(type); }

}  // namespace tenon
