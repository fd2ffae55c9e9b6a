// Producers, pipelines, and the statement that fills a slot.
#include "dialect/pipelines.h"

#include <numeric>

#include "compiler/frontend/elaborator.h"
#include "contracts/contract.h"
#include "contracts/text.h"
#include "dialect/clusters.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

constexpr int64_t kMaxStages = 32;
constexpr int64_t kMaxSlotExtent = 1 << 16;

}  // namespace

// NOLINTBEGIN(bugprone-unchecked-optional-access): the caller and the parser see to them
void Elaborator::addProducers(const ast::Function& kernel, ir::LaunchOp launch, const Value& threads) {
  if (threads.constant.value_or(1) % 32 != 0)
    fail(Rule::Type, kernel.threads.location, "with producers, a block's size must be a constant multiple of 32");
  const int64_t count = evalConstant(*kernel.producers, "the number of producers", 32, kMaxThreads);
  if (count % 32 != 0 || count > *threads.constant || count + *threads.constant > kMaxThreads) {
    fail(Rule::Type, kernel.producers->location, "producers come in warps of 32, are no more than the block's own ",
         *threads.constant, " threads, and with them at most ", kMaxThreads, "; these are ", count);
  }
  launch->setAttr(ir::kProducersAttr, builder_.ops().getI64IntegerAttr(count));
  const int64_t registers = kernel.registers ? evalConstant(*kernel.registers, "a producer's registers", 0, 248) : 0;
  if (registers == 0) return;
  if (registers < 24 || registers % 8 != 0)
    fail(Rule::Type, kernel.registers->location, "a producer keeps a multiple of 8 registers, from 24 on, not ",
         registers);
  if (count % 128 != 0 || *threads.constant % 128 != 0) {
    fail(Rule::Type, kernel.registers->location,
         "only warp groups can trade registers, so the block and its producers must be multiples of 128");
  }
  launch->setAttr(ir::kProducerRegistersAttr, builder_.ops().getI64IntegerAttr(registers));
}

void Elaborator::declarePipeline(const ast::Stmt& stmt) {
  builder_.at(stmt.location);
  expectKernel("a pipeline");
  ++arrays_;
  const Expr& type = *stmt.type;
  if (type.kind != Expr::Kind::Index || type.operands.size() > kMaxRank)
    fail(Rule::Type, type.location, "a slot's type is element[extents], with at most ", kMaxRank - 1, " axes");
  const Type* elements = evalType(type.operands[0]);
  if (!elements->is(Kind::Scalar) && !elements->is(Kind::Format))
    fail(Rule::Type, type.location, "a slot cannot hold ", elements);
  std::vector<Value> extents{builder_.integer(evalConstant(stmt.exprs[0], "the number of stages", 1, kMaxStages))};
  std::vector<int> shape;
  int64_t bytes = sizeOf(elements->element);
  for (const Expr& each : llvm::drop_begin(type.operands)) {
    shape.push_back(static_cast<int>(evalConstant(each, "a slot's extent", 1, kMaxSlotExtent)));
    extents.push_back(builder_.integer(shape.back()));
    bytes *= shape.back();
  }
  const Value array = builder_.at(stmt.location).shared(stmt.name, elements, std::move(extents));
  bytes = bytes / elements->storage.blockValues * elements->storage.blockUnits;
  if (bytes % ir::kBulkAlignment != 0)
    failIfLive(type.location, concat("a slot has a multiple of ", ir::kBulkAlignment, " bytes, not ", bytes));
  array.ir.getDefiningOp()->setAttr(ir::kPipelineAttr, builder_.ops().getUnitAttr());
  if (stmt.spansCluster) array.ir.getDefiningOp()->setAttr(ir::kMulticastAttr, builder_.ops().getUnitAttr());
  declare(stmt.name, stmt.location, {types().pipeline(elements, std::move(shape)), array.ir});
}
// NOLINTEND(bugprone-unchecked-optional-access)

void Elaborator::produce(const ast::Stmt& stmt) {
  const Value pipeline = eval(stmt.exprs[0]);
  if (!pipeline.is(Kind::Pipeline))
    fail(Rule::Type, stmt.exprs[0].location, "a slot comes from a pipeline, not from ", describe(pipeline));
  mlir::OpBuilder& ops = builder_.at(stmt.location).ops();
  auto acquire = builder_.create<ir::AcquireOp>(ops.getIndexType(), ops.getI1Type(), pipeline.ir);

  const std::vector<int>& shape = pipeline.type->shape;
  Value slot{.type = types().view(pipeline.type->inner, static_cast<int>(shape.size())), .isWritable = true};
  for (const int extent : shape) slot.parts.push_back(builder_.integer(extent));
  const Storage& storage = pipeline.type->inner->storage;
  for (auto rest = std::next(shape.begin()); rest != shape.end(); ++rest) {
    const int64_t values = std::accumulate(rest, shape.end(), int64_t{1}, std::multiplies());
    slot.parts.push_back(builder_.integer(values / storage.blockValues * storage.blockUnits));
  }
  slot.ir = builder_.create<ir::SubviewOp>(builder_.typeOf(slot.type), pipeline.ir, acquire.getStage());

  const auto fill = [&] {
    const Scope scope(*this);
    declare(stmt.name, stmt.location, slot);
    block(stmt.body);
  };
  branch({types().boolean(), acquire.getFills()}, assignedIn(stmt.body), fill, [] {});
  auto filling = mlir::cast<mlir::scf::IfOp>(*acquire.getFills().user_begin());
  if (filling.getNumResults() > 0) {
    fail(Rule::Type, stmt.location,
         "only the producers run this block, so it cannot assign to a variable outside it, return, or leave a loop");
  }
  llvm::SetVector<mlir::Value> inputs;
  filling.getThenRegion().walk([&](mlir::Operation* op) {
    for (mlir::Value operand : op->getOperands()) {
      mlir::Operation* holder = operand.getParentBlock()->getParentOp();
      const bool isOwn = holder != nullptr && filling->isAncestor(holder);
      if (!isOwn && !mlir::isa<ir::ViewType>(operand.getType()) && !operand.getDefiningOp<mlir::arith::ConstantOp>())
        inputs.insert(operand);
    }
  });
  {
    const mlir::OpBuilder::InsertionGuard guard(ops);
    ops.setInsertionPoint(filling.thenYield());
    builder_.at(stmt.location).create<ir::PublishOp>(inputs.getArrayRef());
  }
  slot.isWritable = false;
  declare(stmt.name, stmt.location, slot);
}

}  // namespace tenon::frontend
