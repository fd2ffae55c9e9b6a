// `print` and `assert`, which only the simulator runs.
#include <llvm/ADT/StringSet.h>

#include "compiler/frontend/builtins.h"

namespace tenon::frontend {
namespace {

using Kind = Type::Kind;

class Line {
 public:
  explicit Line(Builder& builder) : builder_(builder) {}

  void addText(std::string_view text) {
    texts_.back() += concat(last_ == Last::Nothing ? "" : " ", text);
    last_ = Last::Text;
  }

  // A value that follows no text gets its expression as one.
  void addValue(const Expr& expr, const Value& value) {
    if (!value.isData() && !value.isType) fail(Rule::Type, expr.location, "cannot print ", describe(value));
    texts_.back() += last_ == Last::Text ? " " : concat(last_ == Last::Value ? ", " : "", print(expr), " = ");
    spell(value);
    last_ = Last::Value;
  }

  bool isEmpty() const { return last_ == Last::Nothing; }

  Value emit(bool explains) {
    const llvm::SmallVector<llvm::StringRef> texts(texts_.begin(), texts_.end());
    builder_.create<ir::PrintOp>(builder_.ops().getStrArrayAttr(texts), values_, areUnsigned_, explains);
    return builder_.none();
  }

 private:
  enum class Last : uint8_t { Nothing, Text, Value };

  void spell(const Value& value) {
    if (value.isType) {
      texts_.back() += value.type->name;
    } else if (value.type->isAggregate()) {
      texts_.back() += value.is(Kind::Array) ? "[" : value.type->name + "(";
      for (const Value& part : value.parts) {
        if (&part != value.parts.data()) texts_.back() += ", ";
        spell(part);
      }
      texts_.back() += value.is(Kind::Array) ? "]" : ")";
    } else {
      values_.push_back(builder_.materialize(value));
      areUnsigned_.push_back(value.isPacket() && !isSigned(value.type->element));
      texts_.emplace_back();
    }
  }

  Builder& builder_;
  std::vector<std::string> texts_{""};
  llvm::SmallVector<mlir::Value> values_;
  llvm::SmallVector<bool> areUnsigned_;
  Last last_ = Last::Nothing;
};

void addArguments(Call& c, size_t first, Line& line) {
  for (const Expr& argument : llvm::drop_begin(c.expr.operands, first + 1)) {
    if (argument.kind == Expr::Kind::String) {
      line.addText(std::string_view(argument.text).substr(1, argument.text.size() - 2));
    } else {
      line.addValue(argument, c.elaborator.eval(argument));
    }
  }
  c.b.at(c.expr.location);
}

Value printLine(Call& c) {
  Line line(c.b);
  addArguments(c, 0, line);
  return line.emit(/*explains=*/false);
}

void addVariables(Call& c, const Expr& expr, Line& line, llvm::StringSet<>& seen) {
  const Value* value = c.elaborator.findVariable(expr);
  if (value != nullptr && value->isData() && !value->type->isAggregate() && seen.insert(expr.text).second)
    line.addValue(expr, *value);
  for (const Expr& inner : llvm::drop_begin(expr.operands, expr.kind == Expr::Kind::Call ? 1 : 0))
    addVariables(c, inner, line, seen);
}

// A failure shows the other arguments. Without any, it shows the two sides of a comparison, and the variables.
Value assertion(Call& c) {
  if (c.expr.operands.size() < 2)
    c.b.failType("this built-in is called as assert(p), or as assert(p, what to print...)");
  const bool hasWords = c.expr.operands.size() > 2;
  const Expr& claim = c.expr.operands[1];
  Line line(c.b);
  if (!hasWords && claim.kind == Expr::Kind::Binary &&
      llvm::is_contained({"==", "!=", "<", "<=", ">", ">="}, claim.text)) {
    std::vector<Value> sides;
    for (const Expr& side : claim.operands) {
      const Value& value = sides.emplace_back(c.elaborator.eval(side));
      if (!side.isName() && !value.literal && value.isData()) line.addValue(side, value);
    }
    c.values = {c.b.at(claim.location).binary(claim.text, sides[0], sides[1])};
  } else {
    c.values = {c.elaborator.eval(claim)};
  }
  c.b.at(c.expr.location);
  const Value holds = c.of(0, c.b.types().boolean());
  if (holds.constant == 1 && !hasWords) return c.b.none();
  llvm::StringSet<> seen;
  if (!hasWords) addVariables(c, claim, line, seen);
  const auto explain = [&] {
    addArguments(c, 1, line);
    return line.emit(/*explains=*/true);
  };
  if (hasWords || !line.isEmpty()) c.elaborator.lazily(holds, [&] { return c.b.none(); }, explain);

  Predicate predicate = parsePredicate("holds == 1");
  predicate.text = hasWords ? "an assertion does not hold" : "the assertion " + print(claim) + " does not hold";
  mlir::OpBuilder& ops = c.b.ops();
  c.b.create<ir::RequireOp>(ops.getStringAttr(nameOf(Rule::Assertion)), mlir::StringAttr(),
                            ir::PredicateAttr::get(ops.getContext(), predicate),
                            c.b.materialize(c.b.cast(holds, c.integer())));
  return c.b.none();
}

constexpr auto kBuiltins = std::to_array<Builtin>({{"print(...)", printLine}, {"assert(...)", assertion}});

}  // namespace

std::span<const Builtin> debugBuiltins() { return kBuiltins; }

}  // namespace tenon::frontend
