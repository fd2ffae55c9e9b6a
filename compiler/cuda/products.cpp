// Writes the PTX of wgmma, and the waits for it.
#include "compiler/cuda/products.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "dialect/queries.h"
#include "dialect/tiles.h"

namespace tenon::cuda {
namespace {

constexpr size_t kSteps = 4;
constexpr size_t kRegistersPerStep = 4;

std::string bindAll(const Registers& registers, std::string_view constraint) {
  return join(registers, ", ", [&](const Code& code) { return concat("\"", constraint, "\"(", code.text, ")"); });
}

// Sums are f32 or integers.
std::string bindSums(const Registers& sums, const char* mode) {
  return join(sums, ", ",
              [&](const Code& code) { return bindAll({code}, concat(mode, code.type == CType::Float ? "f" : "r")); });
}

// `{%first, ...}`
std::string operandList(size_t first, size_t count) {
  std::vector<std::string> operands;
  operands.reserve(count);
  for (size_t i = 0; i < count; ++i) operands.push_back(concat("%", first + i));
  return "{" + join(operands) + "}";
}

bool areZeros(const Registers& sums) {
  return llvm::all_of(sums, [](const Code& code) { return code.constant == 0; });
}

// Adds the descriptor of each step along K of a tile, whose rows may count K or else its other axis.
void describeSteps(Body& body, const Printed& values, const ir::ViewAccess& tile, bool rowsCountK,
                   Registers& descriptors) {
  const ir::ViewShape shape = ir::shapeOf(tile.view);
  const int64_t panel = ir::panelBytesOf(shape.root);
  const int64_t rows = mlir::getConstantIntValue(shape.extents.front()).value_or(0);
  const auto text = [&](mlir::Value value) { return values.at(value).front().text; };
  const std::string corner = body.declare("const unsigned", shape.name.str() + "_corner",
                                          concat("corner_of<", layoutOf(tile.view), ">(", text(tile.view), ", ",
                                                 text(tile.firstRow), ", ", text(tile.firstColumn), ")"));
  const int64_t size = ir::bytesOf(mlir::cast<ir::ViewType>(tile.view.getType()).getElement());
  for (int64_t k = 0; k < (rowsCountK ? tile.rows : tile.count); k += ir::kStepBytes / size) {
    const int64_t bytes = rowsCountK ? k * panel : size * k / panel * panel * rows + size * k % panel;
    descriptors.push_back(
        {concat("describe_step<", panel, ", ", rowsCountK ? rows : 0, ">(", corner, ", ", bytes, ")")});
  }
}

}  // namespace

bool Products::continues(mlir::Operation* op) const {
  auto product = mlir::dyn_cast<ir::WgmmaOp>(op);
  return product && running_.contains(product.getSums()) && uses_.soleUserOf(product.getSums()) == op;
}

void Products::finishBefore(mlir::Operation* op) {
  if (running_.empty() || continues(op)) return;
  const auto stopIfNoticing = [&](mlir::Operation* inner) {
    const bool notices = mlir::isa<ir::BarrierOp, ir::BlockAnyOp, ir::StopIfOp, ir::ArriveOp>(inner) ||
                         (inner != op && mlir::isa<ir::WgmmaOp>(inner)) ||
                         llvm::any_of(inner->getOperands(), [&](mlir::Value each) { return running_.contains(each); });
    return notices ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  if (op->walk(stopIfNoticing).wasInterrupted()) finish();
}

void Products::finish() {
  if (running_.empty()) return;
  Registers all;
  for (const auto& [value, registers] : running_) llvm::append_range(all, registers);
  // Naming the sums keeps their uses below the wait.
  body_.line(concat(R"(asm volatile("wgmma.wait_group.sync.aligned 0;" : )", bindSums(all, "+"), R"( :: "memory");)"));
  running_.clear();
}

Registers Products::start(ir::WgmmaOp op, const Registers& steps, const Code& tile, const Registers& sums,
                          std::string_view wish) {
  const bool startsAtZero = areZeros(sums);
  Registers result =
      continues(op) ? sums : body_.declareVariables(op.getType(), wish, startsAtZero ? Registers() : sums);
  running_.erase(op.getSums());
  running_[op] = result;

  const size_t count = result.size();
  const ir::ProductKind& kind = op.getKind();
  Registers descriptors;
  body_.line(R"(asm volatile("wgmma.fence.sync.aligned;\n")");
  for (size_t step = 0; step < kSteps; ++step) {
    descriptors.push_back(call(CType::UnsignedLong, "describe_tile", {tile, literal(CType::Int, step)}));
    body_.line(concat("  \"wgmma.mma_async.sync.aligned.m64n", 2 * count, "k", kind.depth(), ".",
                      kind.typesInPtx(op.getAElement(), op.getBElement()), " ", operandList(0, count), ", ",
                      operandList(count + kRegistersPerStep * step, kRegistersPerStep), ", %",
                      count + steps.size() + step, ", ", startsAtZero && step == 0 ? 0 : 1, kind.wgmmaModifiers,
                      R"(;\n")"));
  }
  // Waiting for the product before this one frees the registers of its `a`.
  body_.line(R"(  "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 1;")");
  body_.line("  : " + bindSums(result, startsAtZero ? "=" : "+"));
  Registers words;
  for (const Code& code : steps) words.push_back(convert(code, CType::Unsigned));
  body_.line(concat("  : ", bindAll(words, "r"), ","));
  body_.line(concat("    ", bindAll(descriptors, "l"), R"( : "memory");)"));
  return result;
}

Registers Products::start(ir::TileProductOp op, const Printed& values, std::string_view wish) {
  const Registers& sums = values.at(op.getSums());
  const bool startsAtZero = areZeros(sums);
  Registers result = op.getSums().getDefiningOp<ir::TileProductOp>()
                         ? sums
                         : body_.declareVariables(op.getType(), wish, startsAtZero ? Registers() : sums);
  started_.push_back(op);

  const ir::ViewAccesses tiles = op.getViewAccesses();
  const bool isShared = tiles.size() == 2;
  Registers words;
  Registers descriptors;
  describeSteps(body_, values, tiles.back(), !op.getBTransposed(), descriptors);
  const size_t steps = descriptors.size();
  if (isShared) describeSteps(body_, values, tiles.front(), op.getATransposed(), descriptors);
  for (const Code& code : isShared ? Registers() : values.at(op.getA()))
    words.push_back(convert(code, CType::Unsigned));

  const size_t count = result.size();
  const ir::ProductKind& kind = op.getKind();
  const Element input = ir::productInputOf(ir::inputOf(op));
  const std::string transposes = sizeOf(input) == 1 ? ""
                                                    : concat(isShared ? concat(", ", op.getATransposed() ? 1 : 0) : "",
                                                             ", ", op.getBTransposed() ? 0 : 1);
  body_.line(R"(asm volatile("wgmma.fence.sync.aligned;\n")");
  for (size_t step = 0; step < steps; ++step) {
    const std::string a = isShared ? concat("%", count + steps + step)
                                   : operandList(count + steps + kRegistersPerStep * step, kRegistersPerStep);
    body_.line(concat("  \"wgmma.mma_async.sync.aligned.m64n", 2 * count, "k", kind.depth(), ".",
                      kind.typesInPtx(input, input), " ", operandList(0, count), ", ", a, ", %", count + step, ", ",
                      startsAtZero && step == 0 ? 0 : 1, ", 1, 1", transposes, R"(;\n")"));
  }
  body_.line(R"(  "wgmma.commit_group.sync.aligned;")");
  if (op.getIsPaced()) body_.line(R"(  "\nwgmma.wait_group.sync.aligned 1;")");
  body_.line("  : " + bindAll(result, startsAtZero ? "=f" : "+f"));
  body_.line(
      concat("  : ", bindAll(descriptors, "l"), words.empty() ? "" : ", ", bindAll(words, "r"), R"( : "memory");)"));
  return result;
}

void Products::await(ir::AwaitProductOp op, const Registers& sums) {
  if (op.getStaysBehind()) body_.line("end_basic_block();");
  const auto newer = started_.end() - llvm::find(started_, op.getValue()) - 1;
  body_.line(concat(R"(asm volatile("wgmma.wait_group.sync.aligned )", newer, R"(;" : )", bindAll(sums, "+f"),
                    R"( :: "memory");)"));
}

}  // namespace tenon::cuda
