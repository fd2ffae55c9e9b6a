// An op's reference: what its clauses add to its body, and what only it can do.
#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/entry.h"
#include "dialect/queries.h"

namespace tenon::frontend {

using Kind = Type::Kind;

void Elaborator::expectReference(std::string_view what) const {
  if (builder_.mode() != Mode::Reference)
    builder_.failType(concat("only an op's body and a 'reference motif' can use ", what));
}

void Elaborator::expectKernel(std::string_view what) const {
  if (builder_.mode() != Mode::Kernel)
    builder_.failType(concat("a reference is one thread on no device, so it has no '", what, "'"));
}

void Elaborator::reference(const ast::Op& op, const TypeNames& types, ReferencePart part) {
  const Signature signature = signatureOf(unit_.program, op.function);
  bind({op.name, types});
  declareOperands(op.function, signature);
  const mlir::Value one = builder_.at(op.location).materialize(builder_.integer(1));
  builder_.create<ir::LaunchOp>(one, one, one, one);
  unit_.callers = {{&op.function, ""}};
  if (part == ReferencePart::Choice && op.choice) eval(*op.choice);
  if (part == ReferencePart::Check && op.accuracy) {
    const Expr& accuracy = *op.accuracy;
    const Type* real = this->types().scalar(Element::F32);
    const bool isExact =
        accuracy.isName() && accuracy.text == "exact" && findVariable(accuracy) == nullptr && !findGlobal(accuracy);
    const Value share = isExact ? builder_.zeros(real) : evalAs(accuracy, real, "the accuracy");
    for (const Parameter& output : signature.parameters) {
      if (output.access == Access::In) continue;
      const Value view = findBinding(output.name)->value;
      builder_.at(output.location);
      if (view.type->isTiledView())
        builder_.failType(
            concat("a reference cannot write '", output.name, "', since ", view.type->inner, " is tiled"));
      builder_.create<ir::LimitNormOp>(view.ir, share.ir, builder_.materialize(builder_.integer(-1)));
    }
    judge(op, signature);
    functionBody(op.function, this->types().none());
  }
  finishEntry("op." + op.name, op.location);
}

// In its call, the outputs are the kernel's.
void Elaborator::judge(const ast::Op& op, const Signature& signature) {
  if (!op.judge) return;
  const Expr& call = *op.judge;
  if (call.kind != Expr::Kind::Call) fail(Rule::Type, call.location, "a judge is the call of a motif");
  const Scope scope(*this);
  ast::forEachName({.location = call.location, .exprs = {call}}, [&](const std::string& name) {
    const Parameter* output = signature.findParameter(name);
    if (output == nullptr || !findBinding(name)->value.isWritable) return;
    Value view = findBinding(name)->value;
    view.ir.getDefiningOp()->setAttr(ir::kJudgedAttr, builder_.ops().getUnitAttr());
    view.ir = builder_.at(call.location).create<ir::ActualOp>(view.ir.getType(), view.ir);
    view.isWritable = false;
    declare(name, call.location, view);
  });
  const Value verdict = eval(call);
  builder_.at(call.location);
  if (verdict.is(Kind::Void)) return;
  builder_.require(
      Rule::Assertion, "the judge rejects the outputs", "accepts == 1",
      {{"accepts", builder_.cast(builder_.expect(verdict, types().boolean(), "a judge's result"), types().integer())}});
}

// `var scores: f32[S];` is a view of zeros where registers could not hold it.
bool Elaborator::declareArray(const ast::Stmt& stmt) {
  if (builder_.mode() != Mode::Reference || !stmt.exprs.empty() || !stmt.type || stmt.type->kind != Expr::Kind::Index)
    return false;
  const Type* elements = evalType(stmt.type->operands[0]);
  std::vector<Value> extents;
  double registers = 1;
  for (const Expr& extent : llvm::drop_begin(stmt.type->operands)) {
    const Value& length = extents.emplace_back(evalAs(extent, types().integer(), "an extent"));
    registers *= static_cast<double>(std::max<int64_t>(1, length.constant.value_or(kMaxRegisters + 1)));
  }
  if (registers <= kMaxRegisters) return false;
  builder_.at(stmt.location);
  if (!elements->isData() || elements->isAggregate() || elements->is(Kind::Vector) || extents.size() > kMaxRank)
    builder_.failType(concat("an array of run-time size holds numbers or bools, on at most ", kMaxRank, " axes"));
  for (const Value& extent : extents)
    builder_.require(Rule::OutOfBounds, "an array's extent runs from 0 to 2^31 - 1", "range(extent, 0, 2147483647)",
                     {{"extent", extent}});
  declare(stmt.name, stmt.location, builder_.shared(stmt.name, elements, std::move(extents)));
  return true;
}

void Elaborator::limit(const Value& row, const Value& position, const Expr& limit) {
  builder_.at(limit.location);
  expectReference("'within'");
  const Value most = evalAs(limit, types().scalar(Element::F32), "a limit");
  builder_.at(limit.location).create<ir::LimitOp>(row.ir, builder_.locate(row, position, 1), most.ir);
}

}  // namespace tenon::frontend
