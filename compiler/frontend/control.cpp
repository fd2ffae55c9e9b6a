// Branches, loops and early returns as structured control flow, with the variables that they assign as SSA values.
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/elaborator.h"

namespace tenon::frontend {

namespace scf = mlir::scf;
using Kind = Type::Kind;

namespace {

// Calls `visit` with the name of each variable that the statements may assign; with an empty one for `return`.
void forEachAssigned(std::span<const ast::Stmt> list, const std::function<void(const std::string&)>& visit) {
  for (const ast::Stmt& stmt : list) {
    if (stmt.kind == ast::Stmt::Kind::Return) visit("");
    if (stmt.kind == ast::Stmt::Kind::Assign) {
      const Expr* place = stmt.exprs.data();
      while (place->kind == Expr::Kind::Index || place->kind == Expr::Kind::Member) place = place->operands.data();
      if (place->isName()) visit(place->text);
    }
    forEachAssigned(stmt.body, visit);
    forEachAssigned(stmt.orElse, visit);
  }
}

void forEachName(const Expr& expr, llvm::function_ref<void(llvm::StringRef)> visit) {
  if (expr.kind == Expr::Kind::Name) visit(expr.text);
  for (const Expr& inner : llvm::concat<const Expr>(expr.operands, expr.generics)) forEachName(inner, visit);
}

void forEachName(const ast::Stmt& stmt, llvm::function_ref<void(llvm::StringRef)> visit) {
  visit(stmt.name);
  for (const Expr& expr : stmt.exprs) forEachName(expr, visit);
  for (const ast::Stmt& inner : llvm::concat<const ast::Stmt>(stmt.body, stmt.orElse)) forEachName(inner, visit);
}

// Each early return nests the statements after it, and the passes pay for depth. A long run of them is therefore built
// as two halves, one after the other. This gives the length of the first: it ends near the middle, where no variable
// that is declared behind a return is needed any more. Without such a place, it is the whole list.
size_t firstHalfOf(std::span<const ast::Stmt> list) {
  constexpr size_t kFewReturns = 16;
  std::vector<size_t> returns;
  for (size_t i = 0; i < list.size(); ++i) {
    bool mayReturn = false;
    forEachAssigned(list.subspan(i, 1), [&](const std::string& name) { mayReturn = mayReturn || name.empty(); });
    if (mayReturn) returns.push_back(i);
  }
  if (returns.size() <= kFewReturns) return list.size();

  llvm::StringMap<size_t> lastMentions;
  for (size_t i = 0; i < list.size(); ++i) forEachName(list[i], [&](llvm::StringRef name) { lastMentions[name] = i; });
  const size_t middle = returns[returns.size() / 2];
  const auto offMiddle = [&](size_t length) { return std::max(length, middle) - std::min(length, middle); };
  std::optional<size_t> best;
  size_t lastNeed = 0;
  for (size_t i = returns.front() + 1; i < returns.back(); ++i) {
    using enum ast::Stmt::Kind;
    if (llvm::is_contained({Let, Var, Zeros, Shared}, list[i].kind))
      lastNeed = std::max(lastNeed, lastMentions[list[i].name]);
    if (lastNeed <= i && (!best || offMiddle(i + 1) < offMiddle(*best))) best = i + 1;
  }
  return best.value_or(list.size());
}

// The scalars and vectors in which two values of one type differ.
void collectDifferences(Value& a, const Value& b, std::vector<std::pair<Value*, const Value*>>& differences) {
  if (!a.type->isAggregate()) {
    if (a.ir != b.ir || a.constant != b.constant) differences.emplace_back(&a, &b);
    return;
  }
  for (size_t i = 0; i < a.parts.size(); ++i) collectDifferences(a.parts[i], b.parts[i], differences);
}

}  // namespace

std::vector<size_t> Elaborator::assignedIn(std::span<const ast::Stmt> first, std::span<const ast::Stmt> second) {
  llvm::SetVector<size_t, std::vector<size_t>> assigned;
  const auto visit = [&](const std::string& name) {
    ++unit_.steps;
    if (name.empty()) {
      assigned.insert(kReturned);
      assigned.insert(kResult);
    } else if (const Binding* binding = findBinding(name); binding != nullptr && binding->isMutable) {
      assigned.insert(positions_[name].back());
    }
  };
  forEachAssigned(first, visit);
  forEachAssigned(second, visit);
  return assigned.takeVector();
}

void Elaborator::branch(const Value& condition, const std::vector<size_t>& assigned,
                        const std::function<void()>& whenTrue, const std::function<void()>& whenFalse) {
  const Location location = builder_.location();
  mlir::OpBuilder& ops = builder_.ops();
  std::vector<Value> other;  // the variables before the branch, then after its first side
  for (const size_t position : assigned) {
    other.push_back(bindings_[position].value);
    unit_.steps += other.back().type->registers;
  }
  std::array sides{std::make_unique<mlir::Block>(), std::make_unique<mlir::Block>()};
  llvm::SmallVector<mlir::Type> types;
  std::vector<std::pair<Value*, const Value*>> differences;
  {
    const mlir::OpBuilder::InsertionGuard guard(ops);
    ops.setInsertionPointToEnd(sides[0].get());
    whenTrue();
    for (size_t i = 0; i < assigned.size(); ++i) std::swap(other[i], bindings_[assigned[i]].value);
    ops.setInsertionPointToEnd(sides[1].get());
    whenFalse();

    builder_.at(location);
    for (size_t i = 0; i < assigned.size(); ++i) {
      Value& value = bindings_[assigned[i]].value;
      if (value.type != other[i].type || value.isType != other[i].isType) {
        builder_.failType(concat("the two sides give different types: ", describe(other[i]), " and ", describe(value)));
      }
      if (value.isType) builder_.failType("only a constant condition can choose a type");
      collectDifferences(value, other[i], differences);
    }
    std::array<llvm::SmallVector<mlir::Value>, 2> yields;
    for (const auto& [second, first] : differences) {
      if (first->is(Kind::View))
        builder_.failType("only a constant condition can choose a view; choose an index instead");
      yields[0].push_back(builder_.materialize(*first));
      yields[1].push_back(builder_.materialize(*second));
      types.push_back(yields[0].back().getType());
    }
    for (size_t side = 0; side < 2; ++side) {
      ops.setInsertionPointToEnd(sides[side].get());
      builder_.create<scf::YieldOp>(yields[side]);
    }
  }
  auto op = builder_.create<scf::IfOp>(types, condition.ir, /*addThenBlock=*/false, /*addElseBlock=*/false);
  op.getThenRegion().push_back(sides[0].release());
  op.getElseRegion().push_back(sides[1].release());
  for (const auto& [difference, result] : llvm::zip(differences, op.getResults())) {
    *difference.first = {difference.first->type, result};
  }
  for (const size_t position : assigned) {
    if (!bindings_[position].name.empty()) builder_.name(bindings_[position].value, bindings_[position].name);
  }
}

// Code that a constant condition excludes is still checked, so that its errors do not wait for another tuning.
void Elaborator::checkDead(const std::function<void()>& code) {
  mlir::Block discarded;
  const mlir::OpBuilder::InsertionGuard guard(builder_.ops());
  const llvm::SaveAndRestore dead(isDead_, true);
  builder_.ops().setInsertionPointToEnd(&discarded);
  try {
    code();
  } catch (const DeadEnd&) {  // NOLINT(bugprone-empty-catch): the rest of it means nothing in this instance
  }
}

Value Elaborator::lazily(const Value& condition, const std::function<Value()>& whenTrue,
                         const std::function<Value()>& whenFalse) {
  const Location location = builder_.location();
  if (condition.constant) {
    const bool taken = *condition.constant != 0;
    Value value = taken ? whenTrue() : whenFalse();
    checkDead([&] {
      const Value unused = taken ? whenFalse() : whenTrue();
      if (!value.isType || !unused.isType) builder_.at(location).expect(unused, value.type, "the other side");
    });
    return value;
  }
  const Scope scope(*this);
  const size_t position = bindings_.size();
  declare("", location, builder_.none(), /*isMutable=*/true);
  branch(
      condition, {position}, [&] { bindings_[position].value = whenTrue(); },
      [&] { bindings_[position].value = whenFalse(); });
  return bindings_[position].value;
}

void Elaborator::unlessReturned(std::span<const ast::Stmt> rest) {
  const Value returned = bindings_[kReturned].value;
  std::vector<size_t> assigned = assignedIn(rest);
  if (!llvm::is_contained(assigned, kReturned)) assigned.push_back(kReturned);
  branch(
      returned, assigned, [&] { bindings_[kReturned].value = builder_.boolean(true); },
      [&] {
        bindings_[kReturned].value = builder_.boolean(false);
        const size_t half = firstHalfOf(rest);
        statements(rest.first(half));
        statements(rest.subspan(half));
      });
}

void Elaborator::ifStatement(const ast::Stmt& stmt) {
  const Value condition = evalAs(stmt.exprs[0], types().boolean(), "a condition");
  builder_.at(stmt.location);
  if (!condition.constant) {
    if (stmt.compileTime) failIfLive(stmt.exprs[0].location, "the condition of a 'const if' must be a constant");
    branch(condition, assignedIn(stmt.body, stmt.orElse), [&] { block(stmt.body); }, [&] { block(stmt.orElse); });
    return;
  }
  const bool taken = *condition.constant != 0;
  if (const auto& dead = taken ? stmt.orElse : stmt.body; !stmt.compileTime && !dead.empty()) {
    std::vector<std::pair<size_t, Value>> saved;
    for (const size_t position : assignedIn(dead)) saved.emplace_back(position, bindings_[position].value);
    checkDead([&] { block(dead); });
    for (auto& [position, value] : saved) bindings_[position].value = std::move(value);
  }
  block(taken ? stmt.body : stmt.orElse);
}

void Elaborator::forStatement(const ast::Stmt& stmt) {
  const Type* integer = types().integer();
  const Value first = evalAs(stmt.exprs[0], integer, "a loop's bound");
  const Value end = evalAs(stmt.exprs[1], integer, "a loop's bound");
  const Value step = stmt.exprs.size() > 2 ? evalAs(stmt.exprs[2], integer, "a loop's step") : builder_.integer(1);
  builder_.at(stmt.location).require(Rule::BadDivisor, "the loop's step is not positive", "step > 0", {{"step", step}});

  const std::vector<size_t> assigned = assignedIn(stmt.body);
  const auto gather = [&] {
    llvm::SmallVector<mlir::Value> values;
    for (const size_t position : assigned) builder_.flatten(bindings_[position].value, values);
    return values;
  };
  const auto scatter = [&](mlir::ValueRange values) {
    for (const size_t position : assigned) {
      Binding& binding = bindings_[position];
      binding.value = builder_.unflatten(binding.value.type, values);
      builder_.name(binding.value,
                    binding.name.empty() ? (position == kReturned ? "returned" : "result") : binding.name);
    }
  };
  const llvm::SmallVector<mlir::Value> initial = gather();
  const mlir::Value from = builder_.materialize(first);
  const mlir::Value to = builder_.materialize(end);
  // A constant step below 1 has just failed its check. The IR must still be valid.
  const mlir::Value by = builder_.materialize(step.constant.value_or(1) < 1 ? builder_.integer(1) : step);
  auto loop = builder_.create<scf::ForOp>(from, to, by, initial, [](auto&&...) {});
  {
    const mlir::OpBuilder::InsertionGuard guard(builder_.ops());
    const Scope scope(*this);
    builder_.ops().setInsertionPointToEnd(loop.getBody());
    for (mlir::BlockArgument carried : loop.getBody()->getArguments()) carried.setLoc(loop.getLoc());
    scatter(loop.getRegionIterArgs());
    declare(stmt.name, stmt.location, {integer, loop.getInductionVar()});
    if (llvm::is_contained(assigned, kReturned)) builder_.create<ir::StopIfOp>(bindings_[kReturned].value.ir);
    block(stmt.body);
    builder_.at(stmt.location).create<scf::YieldOp>(gather());
  }
  scatter(loop.getResults());
}

void Elaborator::unrollStatement(const ast::Stmt& stmt) {
  constexpr std::string_view kRole = "an unrolled loop's bound";
  const int64_t first = evalConstant(stmt.exprs[0], kRole, INT32_MIN, INT32_MAX);
  const int64_t end = evalConstant(stmt.exprs[1], kRole, INT32_MIN, INT32_MAX);
  const int64_t by = stmt.exprs.size() > 2 ? evalConstant(stmt.exprs[2], "an unrolled loop's step", 1, INT32_MAX) : 1;
  for (int64_t i = first; i < end && bindings_[kReturned].value.constant != 1; i += by) {
    const Step step(*this, stmt.location);
    const Scope scope(*this);
    declare(stmt.name, stmt.location, builder_.integer(i));
    block(stmt.body);
  }
}

}  // namespace tenon::frontend
