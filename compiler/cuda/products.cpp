// Writes the PTX of wgmma, and the waits for it.
#include "compiler/cuda/products.h"

#include "dialect/queries.h"

namespace tenon::cuda {
namespace {

constexpr size_t kSteps = 4;
constexpr size_t kRegistersPerStep = 4;

std::string bindAll(const Registers& registers, std::string_view constraint) {
  return join(registers, ", ", [&](const Code& code) { return concat("\"", constraint, "\"(", code.text, ")"); });
}

// `{%first, ...}`
std::string operandList(size_t first, size_t count) {
  std::vector<std::string> operands;
  operands.reserve(count);
  for (size_t i = 0; i < count; ++i) operands.push_back(concat("%", first + i));
  return "{" + join(operands) + "}";
}

}  // namespace

bool Products::continues(mlir::Operation* op) const {
  auto product = mlir::dyn_cast<ir::WgmmaOp>(op);
  return product && running_.contains(product.getSums()) && uses_.soleUserOf(product.getSums()) == op;
}

void Products::finishBefore(mlir::Operation* op) {
  if (running_.empty() || continues(op)) return;
  const auto stopIfNoticing = [&](mlir::Operation* inner) {
    const bool notices = mlir::isa<ir::BarrierOp, ir::StopIfOp>(inner) ||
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
  body_.line(concat(R"(asm volatile("wgmma.wait_group.sync.aligned 0;" : )", bindAll(all, "+f"), R"( :: "memory");)"));
  running_.clear();
}

Registers Products::start(ir::WgmmaOp op, const Registers& steps, const Code& tile, const Registers& sums,
                          std::string_view wish) {
  const bool startsAtZero = llvm::all_of(sums, [](const Code& code) { return code.constant == 0; });
  Registers result =
      continues(op) ? sums : body_.declareVariables(op.getType(), wish, startsAtZero ? Registers() : sums);
  running_.erase(op.getSums());
  running_[op] = result;

  const size_t count = result.size();
  const std::string_view type = spellingOf(elementTypeOf(op.getA().front().getType()));
  Registers descriptors;
  body_.line(R"(asm volatile("wgmma.fence.sync.aligned;\n")");
  for (size_t step = 0; step < kSteps; ++step) {
    descriptors.push_back(call(CType::UnsignedLong, "describe_tile", {tile, literal(CType::Int, step)}));
    body_.line(concat("  \"wgmma.mma_async.sync.aligned.m64n", 2 * count, "k16.f32.", type, ".", type, " ",
                      operandList(0, count), ", ", operandList(count + kRegistersPerStep * step, kRegistersPerStep),
                      ", %", count + steps.size() + step, ", ", startsAtZero && step == 0 ? 0 : 1, R"(, 1, 1, 0;\n")"));
  }
  // Waiting for the product before this one frees the registers of its `a`.
  body_.line(R"(  "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 1;")");
  body_.line("  : " + bindAll(result, startsAtZero ? "=f" : "+f"));
  Registers words;
  for (const Code& code : steps) words.push_back(convert(code, CType::Unsigned));
  body_.line(concat("  : ", bindAll(words, "r"), ","));
  body_.line(concat("    ", bindAll(descriptors, "l"), R"( : "memory");)"));
  return result;
}

}  // namespace tenon::cuda
