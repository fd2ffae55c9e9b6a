// Declarations, assignments and returns.
#include "compiler/frontend/elaborator.h"
#include "dialect/clusters.h"
#include "dialect/queries.h"

namespace tenon::frontend {

using Kind = Type::Kind;
using Stmt = ast::Stmt;

namespace {

// The `+` of `+=`.
std::string operatorOf(const Stmt& assignment) { return assignment.name.substr(0, assignment.name.size() - 1); }

}  // namespace

void Elaborator::block(const std::vector<Stmt>& list) {
  const Scope scope(*this);
  statements(list);
}

void Elaborator::statements(std::span<const Stmt> list) {
  for (size_t i = 0; i < list.size(); ++i) {
    const Step step(*this, list[i].location);
    const std::optional<int64_t> isSkipped = bindings_[skipFlag()].value.constant;
    if (isSkipped == 0) {
      statement(list[i]);
      continue;
    }
    builder_.at(list[i].location);
    const size_t declared = bindings_.size();
    if (isSkipped) {
      std::vector<std::pair<size_t, Value>> saved{{skipFlag(), builder_.boolean(true)}};
      for (const size_t position : assignedIn(list.subspan(i))) saved.emplace_back(position, bindings_[position].value);
      bindings_[skipFlag()].value = builder_.boolean(false);
      checkDead([&] { statements(list.subspan(i)); });
      for (auto& [position, value] : saved) bindings_[position].value = std::move(value);
    } else {
      unlessSkipped(list.subspan(i));
    }
    // The list may be half of a block, and these values do not exist in the other half.
    forgetFrom(declared);
    return;
  }
}

void Elaborator::statement(const Stmt& stmt) {
  switch (stmt.kind) {
    case Stmt::Kind::Let:
    case Stmt::Kind::Var:
      declareVariable(stmt);
      return;
    case Stmt::Kind::Motif:
      declare(stmt.name, stmt.location, capture(stmt));
      return;
    case Stmt::Kind::Shared:
      declareShared(stmt);
      return;
    case Stmt::Kind::Pipeline:
      declarePipeline(stmt);
      return;
    case Stmt::Kind::Produce:
      produce(stmt);
      return;
    case Stmt::Kind::Assign:
      assign(stmt);
      return;
    case Stmt::Kind::Call:
      eval(stmt.exprs[0]);
      return;
    case Stmt::Kind::Return:
      returnFrom(stmt);
      return;
    case Stmt::Kind::If:
      ifStatement(stmt);
      return;
    case Stmt::Kind::Break:
    case Stmt::Kind::Continue:
      jump(stmt);
      return;
    case Stmt::Kind::For:
    case Stmt::Kind::While:
      loopStatement(stmt);
  }
}

void Elaborator::declareVariable(const Stmt& stmt) {
  if (declareArray(stmt)) return;
  Value value;
  if (stmt.type) {
    const Type* type = evalType(*stmt.type);
    if (!type->isData()) fail(Rule::Type, stmt.type->location, "a variable cannot hold ", type);
    value = stmt.exprs.empty() ? builder_.at(stmt.location).zeros(type)
                               : evalAs(stmt.exprs[0], type, "'" + stmt.name + "'");
  } else {
    value = eval(stmt.exprs[0]);
    if (value.is(Kind::Void)) fail(Rule::Type, stmt.exprs[0].location, "this call gives no value");
  }
  const bool isMutable = stmt.kind == Stmt::Kind::Var && value.isData();
  declare(stmt.name, stmt.location, std::move(value), isMutable);
}

void Elaborator::declareShared(const Stmt& stmt) {
  builder_.at(stmt.location);
  expectKernel("shared");
  ++arrays_;
  const Expr& type = stmt.type.value();  // NOLINT(bugprone-unchecked-optional-access): the parser requires it
  if (type.kind != Expr::Kind::Index || type.operands.size() > kMaxRank + 1) {
    fail(Rule::Type, type.location, "a shared array's type is element[extents], with at most ", kMaxRank, " axes");
  }
  const Type* elements = evalType(type.operands[0]);
  if (!elements->is(Kind::Scalar) && !elements->is(Kind::Format)) {
    fail(Rule::Type, type.location, "a shared array cannot hold ", elements);
  }
  std::vector<Value> extents;
  for (const Expr& extent : llvm::drop_begin(type.operands))
    extents.push_back(evalAs(extent, types().integer(), "an extent"));
  const int64_t swizzle = stmt.exprs.empty() ? 0 : evalConstant(stmt.exprs[0], "a swizzle", 16, 64);
  if (swizzle != 0 && !llvm::isPowerOf2_64(swizzle))
    failIfLive(stmt.exprs[0].location, "a swizzle is 16, 32 or 64 bytes");
  const Value array = builder_.at(stmt.location).shared(stmt.name, elements, std::move(extents));
  if (swizzle != 0) array.ir.getDefiningOp()->setAttr(ir::kSwizzleAttr, builder_.ops().getI64IntegerAttr(swizzle));
  if (stmt.spansCluster) array.ir.getDefiningOp()->setAttr(ir::kDistributedAttr, builder_.ops().getUnitAttr());
  declare(stmt.name, stmt.location, array);
}

void Elaborator::assign(const Stmt& stmt) {
  const Expr& place = stmt.exprs[0];
  const Expr* root = &place;
  while (root->kind == Expr::Kind::Index || root->kind == Expr::Kind::Member) root = root->operands.data();
  const Binding* binding = root->isName() ? findBinding(root->text) : nullptr;
  if (binding != nullptr && binding->isMutable) {
    if (stmt.exprs.size() > 2) fail(Rule::Type, stmt.exprs[2].location, "only an element of an output has a limit");
    assignRegister(stmt, eval(stmt.exprs[1]));
    return;
  }
  Value row = eval(place.kind == Expr::Kind::Index ? place.operands[0] : place);
  if (place.kind != Expr::Kind::Index && (row.isType || row.is(Kind::View))) {
    fail(Rule::Type, place.location, "cannot assign to '", print(place), "': the name of a ",
         row.isType ? "type" : "view", " keeps its meaning, even after 'var'; give the new one a name of its own");
  }
  if (place.kind != Expr::Kind::Index || !row.is(Kind::View)) {
    fail(Rule::Type, place.location, "cannot assign to '", print(place),
         "': only a 'var' or an element of a view can change");
  }
  if (static_cast<size_t>(row.type->count) != place.operands.size() - 1) {
    fail(Rule::Type, place.location, "an element of this view needs ", row.type->count,
         row.type->count == 1 ? " index, not " : " indices, not ", place.operands.size() - 1);
  }
  Value position;
  for (const Expr& each : llvm::drop_begin(place.operands)) {
    if (position.type != nullptr) row = builder_.at(place.location).subview(row, position);
    position = evalAs(each, types().integer(), "an index");
  }
  Value value = eval(stmt.exprs[1]);
  if (stmt.name != "=") {
    const Value old = builder_.at(place.location).load(row, position, row.type->inner);
    value = builder_.at(stmt.location).binary(operatorOf(stmt), old, value);
  }
  value = builder_.at(stmt.location).expect(value, row.type->inner, "the assigned value");
  builder_.at(place.location).store(row, position, value);
  if (stmt.exprs.size() > 2) limit(row, position, stmt.exprs[2]);
}

void Elaborator::assignRegister(const Stmt& stmt, const Value& value) {
  const Expr& place = stmt.exprs[0];
  // A vector is one SSA value, so to set one of its elements is to replace it.
  Expr whole = place;
  std::optional<int> element;
  Value storage;
  if (place.kind == Expr::Kind::Index) {
    whole.operands.pop_back();
    const Value& base = evalInPlace(whole, storage);
    if (base.is(Kind::Vector) && &base != &storage) element = registerIndex(base, place.operands.back());
  }
  // The place's root is a `var`, so this is that variable's own storage.
  auto& target = const_cast<Value&>(evalInPlace(element ? whole : place, storage));
  builder_.at(stmt.location);
  if (&target == &storage)
    builder_.failType(concat("cannot assign to '", print(place), "': it is no part of a variable"));
  const Value old = element ? builder_.extract(target, *element) : target;
  Value updated = stmt.name == "=" ? value : builder_.binary(operatorOf(stmt), old, value);
  updated = builder_.expect(updated, old.type, "the assigned value");
  if (element) {
    std::vector<Value> elements;
    elements.reserve(target.type->count);
    for (int i = 0; i < target.type->count; ++i)
      elements.push_back(i == *element ? updated : builder_.extract(target, i));
    updated = builder_.pack(elements);
  }
  target = std::move(updated);
}

void Elaborator::returnFrom(const Stmt& stmt) {
  if (stmt.exprs.empty() != resultType_->is(Kind::Void)) {
    fail(Rule::Type, stmt.location, function_->name, " returns ", resultType_);
  }
  if (!stmt.exprs.empty()) {
    if (resultType_->is(Kind::View) && &stmt != &function_->body.back()) {
      fail(Rule::Type, stmt.location, "a motif can return a view only in its last statement");
    }
    const Value value = eval(stmt.exprs[0]);
    const bool isSlice = value.type->isSlice && resultType_ == types().view(value.type->inner, value.type->count);
    bindings_[kResult].value =
        builder_.at(stmt.exprs[0].location).expect(value, isSlice ? value.type : resultType_, "the result");
  }
  leaveFunction();
}

}  // namespace tenon::frontend
