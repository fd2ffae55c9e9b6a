// Turns written predicates into formulas.
#include "contracts/predicate.h"

#include <utility>

#include "contracts/defined.h"
#include "contracts/device.h"

namespace tenon {
namespace {

using Kind = Expr::Kind;

void expectArguments(const Expr& call, size_t count) {
  if (call.operands.size() == count + 1) return;
  fail(Rule::Type, call.location, call.callee(), " takes ", count, count == 1 ? " argument" : " arguments", ", not ",
       call.operands.size() - 1);
}

void replaceNames(Expr& expr, const NamedContract& contract, const Expr& call) {
  if (expr.isName()) {
    const auto found = std::ranges::find(contract.parameters, expr.text);
    if (found != contract.parameters.end()) expr = call.operands[1 + (found - contract.parameters.begin())];
    return;
  }
  for (size_t i = expr.kind == Kind::Call ? 1 : 0; i < expr.operands.size(); ++i) {
    replaceNames(expr.operands[i], contract, call);
  }
}

int countNodes(const Expr& expr) {
  int count = 1;
  for (const Expr& operand : expr.operands) count += countNodes(operand);
  return count;
}

// Bounds the work that one contract can cause, however its named contracts call each other.
class Budget {
 public:
  void enter(const Expr& expr) {
    if (++nodes_ > kMaxContractSize) {
      fail(Rule::Type, expr.location, "written out, this contract passes the limit of ", kMaxContractSize, " terms");
    }
    if (++depth_ > kMaxNesting) {
      fail(Rule::Type, expr.location, "this contract names itself, or nests deeper than ", kMaxNesting, " levels");
    }
  }
  void leave() { --depth_; }

 private:
  int nodes_ = 0;
  int depth_ = 0;
};

class Resolver {
 public:
  Resolver(const PredicateScope& scope, Budget& budget) : scope_(scope), budget_(budget) {}

  Predicate resolve(const Expr& expr, bool isBool = true) {
    const Term root = expect(expr, isBool);
    return {print(expr), startOf(expr), std::move(variables_), terms_.extract(root), std::move(constants_)};
  }

  Term integer(const Expr& expr) { return expect(expr, false); }

 private:
  struct Typed {
    Term term;
    bool isBool;
  };

  Term boolean(const Expr& expr) { return expect(expr, true); }

  Term expect(const Expr& expr, bool isBool) {
    if (isBool && expr.kind == Kind::Member) {
      // Constants come as ints, so a codec's bool is asked for as `W.FLAG ? 1 : 0`.
      const auto number = [&](int64_t value) {
        return Expr{.kind = Kind::Integer, .location = expr.location, .text = std::to_string(value), .integer = value};
      };
      const Expr choice{Kind::Conditional, expr.location, "?", {expr, number(1), number(0)}};
      if (const std::optional<int64_t> value = scope_.findConstant(choice)) return named(expr, *value);
    }
    const Typed typed = lower(expr);
    if (typed.isBool != isBool) {
      fail(Rule::Type, expr.location, "'", print(expr), "' is ", isBool ? "an int, not a bool" : "a bool, not an int");
    }
    return typed.term;
  }

  Typed lower(const Expr& expr) {
    budget_.enter(expr);
    const Typed typed = lowerNode(expr);
    budget_.leave();
    return typed;
  }

  Typed lowerNode(const Expr& expr) {
    if (expr.isName() && (expr.text == "true" || expr.text == "false")) {
      return {terms_.constant(expr.text == "true"), true};
    }
    if (expr.isName() || expr.kind == Kind::Member || expr.callee() == "sizeof") {
      if (const std::optional<int64_t> value = scope_.findConstant(expr)) return {named(expr, *value), false};
    }
    if (expr.isName() && expr.text == "multiprocessors" && !scope_.declares(expr))
      return {variable({.name = kMultiprocessors, .location = expr.location}), false};
    if (expr.isName()) return {variable({.name = expr.text, .location = expr.location}), false};
    if (expr.kind == Kind::Integer) return {terms_.constant(expr.integer), false};
    if (expr.kind == Kind::Unary && expr.text != "~") return unary(expr);
    if (expr.kind == Kind::Binary) return binary(expr);
    if (expr.kind == Kind::Conditional) {
      const Term condition = boolean(expr.operands[0]);
      const Typed first = lower(expr.operands[1]);
      return {terms_.make(TermOp::Select, condition, first.term, expect(expr.operands[2], first.isBool)), first.isBool};
    }
    if (!expr.callee().empty() && expr.operands[0].isName()) return call(expr);
    fail(Rule::Type, expr.location, "'", print(expr),
         "' cannot stand in a contract, which reads only dimensions, strides, int parameters, tunings and arch");
  }

  Term named(const Expr& constant, int64_t value) {
    constants_[print(constant)] = value;
    return terms_.constant(value);
  }

  Term variable(Variable wanted) {
    const auto [entry, added] = numbers_.try_emplace(wanted.spelling(), variables_.size());
    if (added) variables_.push_back(std::move(wanted));
    return terms_.symbol(static_cast<int64_t>(entry->second));
  }

  Term viewVariable(Variable::Kind kind, const Expr& view, const Expr* axis) {
    if (!view.isName()) fail(Rule::Type, view.location, "expected the name of a view, found '", print(view), "'");
    const int64_t number = axis != nullptr ? terms_.constantOf(integer(*axis)).value_or(-1) : 0;
    if (number < 0 || number > kMaxNesting) fail(Rule::Type, axis->location, "an axis is a constant, from 0 up");
    return variable({kind, view.text, static_cast<int>(number), view.location});
  }

  Typed unary(const Expr& expr) {
    if (expr.text == "!") return {terms_.make(TermOp::Not, boolean(expr.operands[0])), true};
    const Term operand = integer(expr.operands[0]);
    return {expr.text == "-" ? terms_.make(TermOp::Sub, terms_.constant(0), operand) : operand, false};
  }

  Typed binary(const Expr& expr) {
    const std::string& op = expr.text;
    if (op == "==" || op == "!=") {
      const Typed left = lower(expr.operands[0]);
      const Term equal = terms_.make(TermOp::Equal, left.term, expect(expr.operands[1], left.isBool));
      return {op == "==" ? equal : terms_.make(TermOp::Not, equal), true};
    }
    const bool logical = op == "&&" || op == "||";
    const Term a = expect(expr.operands[0], logical);
    const Term b = expect(expr.operands[1], logical);
    if (op == ">" || op == ">=") return {terms_.make(op == ">" ? TermOp::Less : TermOp::LessEqual, b, a), true};
    return {terms_.make(findTermOp(op).value_or(TermOp::Add), a, b), logical || op == "<" || op == "<="};
  }

  Term multipleOf(Term value, Term divisor) {
    return terms_.make(TermOp::Equal, terms_.make(TermOp::Mod, value, divisor), terms_.constant(0));
  }

  std::vector<Term> integers(const Expr& call, size_t count) {
    expectArguments(call, count);
    std::vector<Term> arguments;
    for (size_t i = 1; i <= count; ++i) arguments.push_back(integer(call.operands[i]));
    return arguments;
  }

  std::optional<Term> predicateCall(const Expr& expr, const std::string& name) {
    if (const NamedContract* contract = scope_.findContract(expr.operands[0])) {
      Term all = terms_.constant(1);
      for (const Expr& part : substitute(*contract, expr)) all = terms_.make(TermOp::And, all, boolean(part));
      return all;
    }
    if (name == "range") {
      const std::vector<Term> x = integers(expr, 3);
      const Term above = terms_.make(TermOp::LessEqual, x[1], x[0]);
      return terms_.make(TermOp::And, above, terms_.make(TermOp::LessEqual, x[0], x[2]));
    }
    if (name == "multiple_of") {
      const std::vector<Term> x = integers(expr, 2);
      return multipleOf(x[0], x[1]);
    }
    if (name == "pow2") {
      const Term x = integers(expr, 1)[0];
      const Term positive = terms_.make(TermOp::Less, terms_.constant(0), x);
      const Term rest = terms_.make(TermOp::BitAnd, x, terms_.make(TermOp::Sub, x, terms_.constant(1)));
      return terms_.make(TermOp::And, positive, terms_.make(TermOp::Equal, rest, terms_.constant(0)));
    }
    if (name == "aligned") {
      expectArguments(expr, 2);
      const Term alignment = viewVariable(Variable::Kind::Alignment, expr.operands[1], nullptr);
      return multipleOf(alignment, integer(expr.operands[2]));
    }
    if (std::ranges::count(kClauses, name) > 0)
      fail(Rule::Type, expr.location, name,
           " is no condition on the request, so it can only stand by itself in the 'where' of a kernel or an op");
    if (name == "fits") return hasValue(terms_, integers(expr, 1)[0]);
    return std::nullopt;
  }

  Typed call(const Expr& expr) {
    const std::string name(expr.callee());
    if (const std::optional<Term> predicate = predicateCall(expr, name)) return {*predicate, true};
    if (name == "stride" || name == "extent") {
      expectArguments(expr, 2);
      const auto kind = name == "stride" ? Variable::Kind::Stride : Variable::Kind::Extent;
      return {viewVariable(kind, expr.operands[1], &expr.operands[2]), false};
    }
    if (name == "alignment") {
      expectArguments(expr, 1);
      return {viewVariable(Variable::Kind::Alignment, expr.operands[1], nullptr), false};
    }
    if (name == "shared_limit") {
      const std::vector<Term> x = integers(expr, 2);
      return {sharedLimit(terms_, x[0], x[1]), false};
    }
    if (name == "abs") {
      const Term x = integers(expr, 1)[0];
      return {terms_.make(TermOp::Max, x, terms_.make(TermOp::Sub, terms_.constant(0), x)), false};
    }
    if (name == "exact_div") {
      const std::vector<Term> x = integers(expr, 2);
      // A remainder makes the divisor 0, and so the quotient undefined.
      const Term divisor = terms_.make(TermOp::Select, multipleOf(x[0], x[1]), x[1], terms_.constant(0));
      return {terms_.make(TermOp::Div, x[0], divisor), false};
    }
    const std::optional<TermOp> op = findTermOp(name);
    if (!op) fail(Rule::Type, expr.operands[0].location, "there is no predicate or contract named '", name, "'");
    const std::vector<Term> x = integers(expr, 2);
    return {terms_.make(*op, x[0], x[1]), false};
  }

  const PredicateScope& scope_;
  Budget& budget_;
  Terms terms_;
  std::vector<Variable> variables_;
  std::map<std::string, size_t> numbers_;
  std::map<std::string, int64_t> constants_;
};

// A predicate that starts with a parameter is reported at `start`, on its own line, and not at the argument.
void resolveInto(std::vector<Predicate>& predicates, const Expr& expr, const Location& start,
                 const PredicateScope& scope, Budget& budget) {
  const NamedContract* named = expr.callee().empty() ? nullptr : scope.findContract(expr.operands[0]);
  if (named == nullptr) {
    predicates.emplace_back(Resolver(scope, budget).resolve(expr)).location = start;
    return;
  }
  budget.enter(expr);
  const std::vector<Expr> parts = substitute(*named, expr);
  for (size_t i = 0; i < parts.size(); ++i)
    resolveInto(predicates, parts[i], startOf(named->predicates[i]), scope, budget);
  budget.leave();
}

}  // namespace

std::string Variable::spelling() const {
  if (kind == Kind::Value) return name;
  if (kind == Kind::Alignment) return "alignment(" + name + ")";
  return (kind == Kind::Extent ? "extent(" : "stride(") + name + ", " + std::to_string(axis) + ")";
}

std::vector<Expr> substitute(const NamedContract& contract, const Expr& call) {
  expectArguments(call, contract.parameters.size());
  int64_t size = 0;
  for (const Expr& predicate : contract.predicates) size += countNodes(predicate);
  if (size * countNodes(call) > int64_t{64} * kMaxContractSize) {
    fail(Rule::Type, call.location, "written out, this contract passes the limit of ", kMaxContractSize, " terms");
  }
  std::vector<Expr> predicates = contract.predicates;
  for (Expr& predicate : predicates) replaceNames(predicate, contract, call);
  return predicates;
}

std::vector<Predicate> resolveContract(std::span<const Expr> contract, const PredicateScope& scope) {
  std::vector<Predicate> predicates;
  Budget budget;
  for (const Expr& expr : contract) resolveInto(predicates, expr, startOf(expr), scope, budget);
  return predicates;
}

Predicate resolveInteger(const Expr& expr, const PredicateScope& scope) {
  Budget budget;
  return Resolver(scope, budget).resolve(expr, /*isBool=*/false);
}

Predicate parsePredicate(std::string_view text, std::span<const std::string> variables) {
  const PredicateScope scope;
  Budget budget;
  Resolver resolver(scope, budget);
  const Location origin{.file = {}, .line = 1, .column = 1};
  for (const std::string& variable : variables) resolver.integer(parseExprs(variable, origin)[0]);
  const std::vector<Expr> list = parseExprs(text, origin);
  if (list.size() > 1) fail(Rule::Syntax, list[1].location, "expected one predicate");
  return resolver.resolve(list[0]);
}

}  // namespace tenon
