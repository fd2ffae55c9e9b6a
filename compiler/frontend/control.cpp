// Branches, and the statements that a jump skips, as structured control flow, with the variables that they assign as
// SSA values.
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/elaborator.h"

namespace tenon::frontend {

namespace scf = mlir::scf;
using Kind = Type::Kind;

namespace {

// Calls `visit` with each assignment and each jump out of the statements.
void forEachEffect(std::span<const ast::Stmt> list, llvm::function_ref<void(const ast::Stmt&)> visit,
                   bool isInLoop = false) {
  using enum ast::Stmt::Kind;
  for (const ast::Stmt& stmt : list) {
    if (stmt.kind == Assign || stmt.kind == Return || (!isInLoop && (stmt.kind == Break || stmt.kind == Continue)))
      visit(stmt);
    forEachEffect(stmt.body, visit, isInLoop || stmt.isLoop());
    forEachEffect(stmt.orElse, visit, isInLoop);
  }
}

// Each early return nests the statements after it, and the passes pay for depth. A long run of them is therefore built
// as two halves, one after the other. This gives the length of the first: it ends near the middle, where no variable
// that is declared behind a return is needed any more. Without such a place, it is the whole list.
size_t firstHalfOf(std::span<const ast::Stmt> list) {
  constexpr size_t kFewReturns = 16;
  std::vector<size_t> returns;
  for (size_t i = 0; i < list.size(); ++i) {
    bool mayReturn = false;
    forEachEffect(list.subspan(i, 1),
                  [&](const ast::Stmt& each) { mayReturn = mayReturn || each.kind != ast::Stmt::Kind::Assign; });
    if (mayReturn) returns.push_back(i);
  }
  if (returns.size() <= kFewReturns) return list.size();

  llvm::StringMap<size_t> lastMentions;
  for (size_t i = 0; i < list.size(); ++i)
    ast::forEachName(list[i], [&](const std::string& name) { lastMentions[name] = i; });
  const size_t middle = returns[returns.size() / 2];
  const auto offMiddle = [&](size_t length) { return std::max(length, middle) - std::min(length, middle); };
  std::optional<size_t> best;
  size_t lastNeed = 0;
  for (size_t i = returns.front() + 1; i < returns.back(); ++i) {
    if (list[i].declares()) lastNeed = std::max(lastNeed, lastMentions[list[i].name]);
    if (lastNeed <= i && (!best || offMiddle(i + 1) < offMiddle(*best))) best = i + 1;
  }
  return best.value_or(list.size());
}

bool isSame(const Value& a, const Value& b) {
  return a.ir == b.ir && a.constant == b.constant && std::ranges::equal(a.parts, b.parts, isSame);
}

// The scalars and vectors in which two values of one type differ.
void collectDifferences(Value& a, const Value& b, std::vector<std::pair<Value*, const Value*>>& differences) {
  if (!a.type->isAggregate()) {
    if (!isSame(a, b)) differences.emplace_back(&a, &b);
    return;
  }
  for (size_t i = 0; i < a.parts.size(); ++i) collectDifferences(a.parts[i], b.parts[i], differences);
}

}  // namespace

std::vector<size_t> Elaborator::assignedIn(std::span<const ast::Stmt> first, std::span<const ast::Stmt> second) {
  llvm::SetVector<size_t, std::vector<size_t>> assigned;
  const auto visit = [&](const ast::Stmt& stmt) {
    ++unit_.steps;
    if (stmt.kind == ast::Stmt::Kind::Assign) {
      const Expr* place = stmt.exprs.data();
      while (place->kind == Expr::Kind::Index || place->kind == Expr::Kind::Member) place = place->operands.data();
      const Binding* binding = place->isName() ? findBinding(place->text) : nullptr;
      if (binding != nullptr && binding->isMutable) assigned.insert(positions_[place->text].back());
    } else if (stmt.kind == ast::Stmt::Kind::Return) {
      assigned.insert_range(std::array{kReturned, kResult});
      for (const Exits& loop : exits_) assigned.insert_range(std::array{loop.hasStopped, loop.skipsRest});
    } else if (!exits_.empty()) {
      assigned.insert(exits_.back().skipsRest);
      if (stmt.kind == ast::Stmt::Kind::Break) assigned.insert(exits_.back().hasStopped);
    }
  };
  forEachEffect(first, visit);
  forEachEffect(second, visit);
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
      if (!value.isType && !other[i].isType && value.type->is(Kind::Scalar))
        other[i] = builder_.adapt(other[i], value.type);
      if (!value.isType && !other[i].isType && other[i].type->is(Kind::Scalar))
        value = builder_.adapt(value, other[i].type);
      if (value.is(Kind::Motif)) builder_.failType("only a constant condition can choose a motif");
      if (value.type != other[i].type || value.isType != other[i].isType) {
        builder_.failType(concat("the two sides give different types: ", describe(other[i]), " and ", describe(value)));
      }
      if (value.isType) builder_.failType("only a constant condition can choose a type");
      collectDifferences(value, other[i], differences);
    }
    std::array<llvm::SmallVector<mlir::Value>, 2> yields;
    for (const auto& [second, first] : differences) {
      if (!first->isData()) builder_.failType("only a constant condition can choose a view; choose an index instead");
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
      if (unused.is(Kind::Scalar)) value = builder_.at(location).adapt(value, unused.type);
      const bool areAlike = (value.isType && unused.isType) || (value.is(Kind::Motif) && unused.is(Kind::Motif));
      if (!areAlike) builder_.at(location).expect(unused, value.type, "the other side");
      if (!unused.literal) value.literal.reset();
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

void Elaborator::unlessSkipped(std::span<const ast::Stmt> rest) {
  const size_t flag = skipFlag();
  const Value isSkipped = bindings_[flag].value;
  std::vector<size_t> assigned = assignedIn(rest);
  if (!llvm::is_contained(assigned, flag)) assigned.push_back(flag);
  branch(
      isSkipped, assigned, [&] { bindings_[flag].value = builder_.boolean(true); },
      [&] {
        bindings_[flag].value = builder_.boolean(false);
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

}  // namespace tenon::frontend
