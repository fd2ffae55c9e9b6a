// Loops, and the jumps out of them. The IR's loop has no exit, so a jump sets flags that guard all that follows it.
#include <llvm/ADT/ScopeExit.h>

#include "compiler/frontend/elaborator.h"

namespace tenon::frontend {

namespace scf = mlir::scf;
using Stmt = ast::Stmt;

namespace {

// Whether a loop with this body is the one that some jump of that kind leaves.
bool hasJump(const std::vector<Stmt>& body, Stmt::Kind kind) {
  return llvm::any_of(body, [&](const Stmt& stmt) {
    return stmt.kind == kind || (!stmt.isLoop() && (hasJump(stmt.body, kind) || hasJump(stmt.orElse, kind)));
  });
}

}  // namespace

void Elaborator::jump(const Stmt& stmt) {
  const bool stops = stmt.kind == Stmt::Kind::Break;
  if (exits_.empty()) fail(Rule::Type, stmt.location, "this '", stops ? "break" : "continue", "' is in no loop");
  bindings_[exits_.back().skipsRest].value = builder_.boolean(true);
  if (stops) bindings_[exits_.back().hasStopped].value = builder_.boolean(true);
}

void Elaborator::leaveFunction() {
  bindings_[kReturned].value = builder_.boolean(true);
  for (const Exits& loop : exits_)
    bindings_[loop.hasStopped].value = bindings_[loop.skipsRest].value = builder_.boolean(true);
}

void Elaborator::loopStatement(const Stmt& stmt) {
  const Scope scope(*this);
  const bool isWhile = stmt.kind == Stmt::Kind::While;
  std::optional<size_t> hasStopped;
  if (isWhile || hasJump(stmt.body, Stmt::Kind::Break) || hasJump(stmt.body, Stmt::Kind::Continue)) {
    hasStopped = bindings_.size();
    declare("", stmt.location, builder_.boolean(false), /*isMutable=*/true);
  }
  if (stmt.compileTime) {
    unroll(stmt, hasStopped);
    return;
  }
  std::array range{builder_.integer(0), builder_.integer(INT64_MAX), builder_.integer(1)};
  for (size_t i = 0; !isWhile && i < stmt.exprs.size(); ++i)
    range[i] = evalAs(stmt.exprs[i], types().integer(), i < 2 ? "a loop's bound" : "a loop's step");
  builder_.at(stmt.location)
      .require(Rule::BadDivisor, "the loop's step is not positive", "step > 0", {{"step", range[2]}});
  buildLoop(stmt, range, hasStopped);

  const Expr& condition = stmt.exprs[0];
  if (!isWhile || !condition.isName() || condition.text != "true" || findVariable(condition) != nullptr) return;
  if (hasJump(stmt.body, Stmt::Kind::Break)) return;
  if (!llvm::is_contained(assignedIn({&stmt, 1}), kReturned))
    fail(Rule::Type, stmt.location, "this loop never ends: it has no 'break' and no 'return'");
  leaveFunction();
}

void Elaborator::round(const Stmt& stmt, std::optional<size_t> hasStopped) {
  if (!hasStopped) {
    block(stmt.body);
    return;
  }
  const Scope scope(*this);
  exits_.push_back({*hasStopped, bindings_.size()});
  const llvm::scope_exit leave([&] { exits_.pop_back(); });
  declare("", stmt.location, bindings_[*hasStopped].value, /*isMutable=*/true);
  if (stmt.kind == Stmt::Kind::While) {
    const Stmt stop{.kind = Stmt::Kind::Break, .location = stmt.location};
    const Stmt test{.kind = Stmt::Kind::If, .location = stmt.location, .exprs = stmt.exprs, .orElse = {stop}};
    statements({&test, 1});
  }
  block(stmt.body);
}

void Elaborator::buildLoop(const Stmt& stmt, const std::array<Value, 3>& range, std::optional<size_t> hasStopped) {
  const auto& [first, end, step] = range;
  std::vector<size_t> assigned = assignedIn({&stmt, 1});
  const bool mayReturn = llvm::is_contained(assigned, kReturned);
  const bool mayStop = mayReturn || stmt.kind == Stmt::Kind::While || hasJump(stmt.body, Stmt::Kind::Break);
  if (hasStopped && mayStop) assigned.push_back(*hasStopped);
  const auto gather = [&] {
    llvm::SmallVector<mlir::Value> values;
    for (const size_t position : assigned) builder_.flatten(bindings_[position].value, values);
    return values;
  };
  const auto scatter = [&](mlir::ValueRange values) {
    for (const size_t position : assigned) {
      Binding& binding = bindings_[position];
      binding.value = builder_.unflatten(binding.value.type, values);
      const char* hidden = position == kReturned ? "returned" : position == kResult ? "result" : "stopped";
      builder_.name(binding.value, binding.name.empty() ? hidden : binding.name);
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
    if (stmt.kind == Stmt::Kind::For) declare(stmt.name, stmt.location, {types().integer(), loop.getInductionVar()});
    if (mayStop) builder_.create<ir::StopIfOp>(bindings_[hasStopped.value_or(skipFlag())].value.ir);
    round(stmt, hasStopped);
    builder_.at(stmt.location).create<scf::YieldOp>(gather());
  }
  scatter(loop.getResults());
}

void Elaborator::unroll(const Stmt& stmt, std::optional<size_t> hasStopped) {
  constexpr std::string_view kRole = "an unrolled loop's bound";
  const int64_t first = evalConstant(stmt.exprs[0], kRole, INT32_MIN, INT32_MAX);
  const int64_t end = evalConstant(stmt.exprs[1], kRole, INT32_MIN, INT32_MAX);
  const int64_t by = stmt.exprs.size() > 2 ? evalConstant(stmt.exprs[2], "an unrolled loop's step", 1, INT32_MAX) : 1;
  for (int64_t i = first; i < end && bindings_[hasStopped.value_or(skipFlag())].value.constant != 1; i += by) {
    const Step step(*this, stmt.location);
    const Scope scope(*this);
    declare(stmt.name, stmt.location, builder_.integer(i));
    round(stmt, hasStopped);
  }
}

}  // namespace tenon::frontend
