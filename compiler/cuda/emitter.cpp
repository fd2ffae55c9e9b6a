// Walks the kernel and writes its statements: parameters, control flow, memory and collectives.
#include "compiler/cuda/emitter.h"

#include <llvm/ADT/TypeSwitch.h>

#include "compiler/cuda/arithmetic.h"
#include "compiler/cuda/batch.h"
#include "compiler/cuda/body.h"
#include "compiler/cuda/features.h"
#include "compiler/cuda/instructions.h"
#include "compiler/cuda/pipelines.h"
#include "compiler/cuda/pointers.h"
#include "compiler/cuda/prelude.h"
#include "compiler/cuda/products.h"
#include "compiler/cuda/tables.h"
#include "compiler/cuda/uses.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"

namespace tenon::cuda {
namespace {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

// An expression beyond either limit gets a variable, even for one use.
constexpr int kMaxInlineDepth = 4;
constexpr size_t kMaxInlineLength = 64;

constexpr std::string_view kFields = "xyzw";

std::string wishFor(mlir::Value value, std::string_view fallback) {
  const std::string variable = ir::variableOf(value.getLoc());
  return variable.empty() ? std::string(fallback) : variable;
}

// What to call a result that has no name in the source.
std::string_view defaultNameOf(mlir::Operation* op) {
  if (op->getResult(0).getType().isInteger(1)) return "holds";
  return llvm::TypeSwitch<mlir::Operation*, std::string_view>(op)
      .Case<arith::AddIOp, arith::AddFOp, mlir::math::FmaOp>([](auto) { return "sum"; })
      .Case<arith::SubIOp, arith::SubFOp>([](auto) { return "difference"; })
      .Case<arith::MulIOp, arith::MulFOp>([](auto) { return "product"; })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp, arith::DivFOp>(
          [](auto) { return "quotient"; })
      .Case<arith::RemSIOp, arith::RemUIOp>([](auto) { return "remainder"; })
      .Case<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp,
            ir::PermuteBytesOp, ir::SelectBitsOp>([](auto) { return "bits"; })
      .Case<arith::ExtSIOp, arith::ExtUIOp, arith::ExtFOp>([](auto) { return "wide"; })
      .Case<arith::TruncIOp, arith::TruncFOp>([](auto) { return "narrow"; })
      .Default([](mlir::Operation*) { return "value"; });
}

std::string less(const std::string& index, int64_t first) {
  return first == 0 ? index : concat("(", index, " - ", first, ")");
}

Registers fieldsOf(const std::string& packet, mlir::Type type) {
  Registers fields;
  for (const char field : kFields.substr(0, registerCountOf(type))) {
    fields.push_back({packet + "." + field, registerTypeOf(type)});
  }
  return fields;
}

class Emitter {
 public:
  Emitter(mlir::func::FuncOp kernel, int arch) : kernel_(kernel), arch_(arch), uses_(kernel), features_(kernel) {}

  CudaSource run(bool isBatched) {
    // The prefix keeps the kernel apart from CUDA's functions, which share its namespace.
    const std::string entry = body_.claim("tenon_" + kernel_.getName().str());
    std::vector<std::string> parameters;
    for (mlir::Operation* op : ir::parametersOf(kernel_)) parameters.push_back("\n    " + declareParameter(op));
    if (isBatched) blockIndex_[2] = enterSlice(operands_, parameters, body_);
    for (int axis = 1; axis < 3 && kernel_->hasAttr(ir::kLongGridAttr); ++axis) {
      const std::string first = body_.claim(concat("first_", kFields[axis]));
      parameters.push_back("\n    unsigned " + first);
      blockIndex_[axis] = concat(first, " + ", blockIndex_[axis]);
    }
    pipelines_.declareMaps(parameters);
    emitStart();
    pipelines_.emitStart();
    emitBlock(kernel_.front());
    // A block's shared memory must outlive the copies into it.
    if (features_.hasBulkCopies) body_.line(concat(copies_, ".commit(), ", copies_, ".wait(0);"));

    const int64_t threads = ir::threadsOf(kernel_);
    auto resident = kernel_->getAttrOfType<mlir::IntegerAttr>(ir::kResidentAttr);
    const std::string bounds = resident ? concat(threads, ", ", resident.getInt()) : concat(threads);
    const int64_t blocks = ir::clusterSizeOf(kernel_);
    const std::string cluster = blocks > 1 ? concat("__cluster_dims__(", blocks, ", 1, 1) ") : "";
    const std::string head = concat("extern \"C\" __global__ void ", cluster, "__launch_bounds__(", bounds, ") ", entry,
                                    "(", join(parameters, ","), ") {\n");
    const std::string prelude = preludeFor(head + body_.text(), arch_) + tables_.text();
    auto instance = kernel_->getAttrOfType<mlir::StringAttr>("tenon.instance");
    const std::string title = commentOf(instance ? instance.getValue() : kernel_.getName());
    const std::string launch = concat("// Written by Tenon for sm_", arch_, ": ", threads, " threads and ",
                                      ir::sharedBytesOf(kernel_), " bytes of dynamic shared memory a block.");
    return {concat(title, "\n", launch, "\n", prelude, "\n", head, body_.text(), "}\n"), entry, awaitsPrevious(),
            concat(title, "\n", prelude, head, body_.locatedText(), "}\n"), pipelines_.maps()};
  }

 private:
  const Registers& registersOf(mlir::Value value) const { return values_.at(value); }
  const Code& scalarOf(mlir::Value value) const { return registersOf(value).front(); }

  bool awaitsPrevious() const { return arch_ >= 90 && ir::awaitsPrevious(kernel_); }

  // Bulk copies and wgmma take their addresses from the warp's uniform registers. A shuffle shows the compiler that the
  // warp's index can live in one.
  void emitStart() {
    const int64_t threads = ir::threadsOf(kernel_);
    if (!features_.hasBulkCopies && !features_.hasWgmma && consumers_ == threads) return;
    warp_ = body_.declare("const unsigned", "warp_index",
                          threads % 32 == 0 ? "__shfl_sync(0xffffffff, threadIdx.x / 32, 0)" : "threadIdx.x / 32");
    if (!features_.hasBulkCopies) return;
    const int64_t offset = ir::sharedBytesOf(kernel_) - llvm::divideCeilSigned(threads, 32) * ir::kCopyBarrierBytes;
    copies_ = body_.claim("copies");
    body_.line(concat("BulkCopies<", features_.waitsTogether ? "true" : "false", "> ", copies_, "(", offset, " + ",
                      ir::kCopyBarrierBytes, " * ", warp_, ");"));
  }

  std::string declareParameter(mlir::Operation* op) {
    const mlir::Value value = op->getResult(0);
    auto operand = mlir::dyn_cast<ir::OperandOp>(op);
    const std::string name = body_.claim(operand ? operand.getName() : mlir::cast<ir::ArgumentOp>(op).getName());
    const CType type = operand ? CType::Pointer : elementTypeOf(value.getType());
    values_[value] = {{name, type}};
    if (!operand) return concat(spellingOf(type), " ", name);
    operands_.push_back({pointerTypeOf(value), name});
    // A load through a restricted pointer may move above the wait for the work that writes it.
    const bool mayChange = !ir::isConstant(operand) || (awaitsPrevious() && !op->hasAttr(ir::kStableAttr));
    return pointerTypeOf(value) + (mayChange ? " " : " __restrict__ ") + name;
  }

  void emitBlock(mlir::Block& block) {
    Products products(body_, uses_);
    for (mlir::Operation& op : block.without_terminator()) {
      const bool isParameter = op.getNumResults() == 1 && values_.contains(op.getResult(0));
      if (!uses_.isLive(&op) || isParameter) continue;
      body_.setLocation(op.getLoc());
      products.finishBefore(&op);
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case<scf::ForOp, scf::IfOp, ir::SharedOp, ir::SubviewOp, ir::LoadOp, ir::StoreOp, ir::CopyAsyncOp,
                ir::PrefetchOp, ir::CommitCopiesOp, ir::WaitCopiesOp, ir::BarrierOp, ir::WarpBarrierOp, ir::MmaOp,
                ir::BlockAnyOp, ir::LoadMatricesOp, ir::StoreMatricesOp, ir::SetRegistersOp, ir::PinOp, ir::LookUpOp,
                arith::DivUIOp>([&](auto known) { emit(known); })
          .Case<ir::AwaitPhaseOp, ir::ArriveOp, ir::TensorCopyOp>([&](auto known) { pipelines_.emit(known); })
          .Case([&](ir::ProxyFenceOp) { emitProxyFence(); })
          .Case([&](ir::IsProducerOp role) { emitIndex(role, "is_producer", concat(warp_, " >= ", consumers_ / 32)); })
          .Case([&](ir::TileProductOp product) {
            Registers result = products.start(product, values_, wishFor(product, "sums"));
            values_[product] = std::move(result);
          })
          .Case([&](ir::AwaitProductOp wait) {
            Registers result = registersOf(wait.getValue());
            products.await(wait, result);
            values_[wait] = std::move(result);
          })
          .Case([&](ir::WgmmaOp product) { emit(product, products); })
          .Case([&](ir::ThreadOp thread) { emitIndex(thread, "thread", less("threadIdx.x", thread.getFirst())); })
          .Case([&](ir::BlockIndexOp index) {
            emitIndex(index, concat("block_", kFields[index.getAxis()]), blockIndex_[index.getAxis()]);
          })
          .Case([&](ir::AlignmentOp alignment) {
            emitVariable(alignment, "alignment", {pointers_.alignmentOf(alignment)});
          })
          .Case([&](ir::StopIfOp stop) { body_.line("if (" + scalarOf(stop.getCondition()).text + ") break;"); })
          .Case([&](ir::ReleaseNextOp) { emitLaunchControl("launch_dependents"); })
          .Case([&](ir::AwaitPreviousOp) {
            if (op.hasAttr(ir::kRollCallAttr)) emitOrdering("barrier.cluster.wait");
            emitLaunchControl("wait");
          })
          .Case([&](ir::Instruction instruction) { emitCall(instruction); })
          .Default([&](mlir::Operation* other) { emitComputation(other); });
    }
    products.finish();
  }

  // Values.

  // A name from the source is worth a line, unless the value only goes back into a variable. Variables change only at
  // the end of their block, so an expression means the same wherever inside it the user is.
  bool staysInline(mlir::Value value, const Code& code) const {
    mlir::Operation* user = uses_.soleUserOf(value);
    return user != nullptr && !mlir::isa<mlir::VectorType>(value.getType()) && code.depth <= kMaxInlineDepth &&
           code.text.size() <= kMaxInlineLength &&
           (ir::variableOf(value.getLoc()).empty() || mlir::isa<scf::YieldOp>(user));
  }

  void emitComputation(mlir::Operation* op) {
    const bool repeatsScalars = mlir::isa<arith::SelectOp, mlir::vector::BroadcastOp>(op) &&
                                mlir::isa<mlir::VectorType>(op->getResult(0).getType());
    std::vector<Registers> operands;
    for (const mlir::Value operand : op->getOperands()) {
      operands.push_back(repeatsScalars ? body_.settle(registersOf(operand), "each") : registersOf(operand));
    }
    Registers result = compute(op, operands);
    const mlir::Value value = op->getResult(0);
    if (!staysInline(value, result.front())) {
      // These are how an index that cannot be negative is divided; it stays a signed variable.
      const bool isIndex = mlir::isa<arith::DivUIOp, arith::RemUIOp>(op) && value.getType().isIntOrIndex();
      if (isIndex) result.front().type = elementTypeOf(value.getType());
      result = body_.settle(std::move(result), wishFor(value, defaultNameOf(op)));
    }
    values_[value] = std::move(result);
  }

  void emitVariable(mlir::Value value, std::string_view noun, Registers registers) {
    for (Code& code : registers) code.depth = 1;
    values_[value] = body_.settle(std::move(registers), wishFor(value, noun));
  }

  void emitIndex(mlir::Value value, std::string_view noun, const std::string& builtin) {
    const Code index{.text = builtin, .type = elementTypeOf(value.getType()), .depth = 1};
    values_[value] = body_.settle({index}, noun);
  }

  void emit(ir::LookUpOp op) { emitVariable(op, "entry", {tables_.entryOf(op, scalarOf(op.getIndex()))}); }

  void emit(ir::PinOp op) {
    const Registers variable = body_.declareVariables(op.getType(), "thread", registersOf(op.getValue()));
    body_.line(concat(R"(asm volatile("" : "+r"()", variable.front().text, "));"));
    values_[op] = variable;
  }

  void emit(arith::DivUIOp op) {
    if (const std::optional<int64_t> warps = warpsPerQuotient(op); warps && !warp_.empty()) {
      const std::string own = less(warp_, op.getLhs().getDefiningOp<ir::ThreadOp>().getFirst() / 32);
      emitIndex(op, wishFor(op, "quotient"), warps == 1 ? own : concat(own, " / ", *warps));
    } else {
      emitComputation(op);
    }
  }

  // Control flow.

  void emit(scf::ForOp loop) {
    if (loop.getUnsignedCmp()) failUsage("an unsigned scf.for has no CUDA form");
    const CType type = elementTypeOf(loop.getInductionVar().getType());
    const Code end = body_.settle({convert(scalarOf(loop.getUpperBound()), type)}, "end").front();
    const Code step = body_.settle({convert(scalarOf(loop.getStep()), type)}, "step").front();
    for (const auto& [carried, initial, result] :
         llvm::zip(loop.getRegionIterArgs(), loop.getInitArgs(), loop.getResults())) {
      if (!uses_.isLive(carried)) continue;
      const std::string wish = wishFor(carried, wishFor(initial, "carried"));
      const Registers variables = body_.declareVariables(carried.getType(), wish, registersOf(initial));
      values_[carried] = variables;
      values_[result] = variables;
    }

    pointers_.declareBases(loop);
    const std::string index = body_.claim(wishFor(loop.getInductionVar(), "i"));
    values_[loop.getInductionVar()] = {{index, type}};
    // Such loops are unrolled in the source, as far as their registers allow.
    const auto stopAtHeavyOp = [](mlir::Operation* op) {
      return mlir::isa<ir::MmaOp, ir::WgmmaOp, ir::TileProductOp, ir::BarrierOp, ir::AwaitPhaseOp>(op)
                 ? mlir::WalkResult::interrupt()
                 : mlir::WalkResult::advance();
    };
    if (loop->walk(stopAtHeavyOp).wasInterrupted()) body_.line("#pragma unroll 1");
    const std::string advance = step.constant == 1 ? "++" + index : index + " += " + step.text;
    body_.open(ir::isUnbounded(loop)
                   ? "while (true)"
                   : concat("for (", spellingOf(type), " ", index, " = ", scalarOf(loop.getLowerBound()).text, "; ",
                            index, " < ", end.text, "; ", advance, ")"));
    // C++ may drop a loop that has no effect, even if it never ends. What follows was proved for its having ended.
    if (ir::isUnbounded(loop)) body_.line(R"(asm volatile("");)");
    emitRegion(*loop.getBody(), loop.getRegionIterArgs());
    body_.close();
  }

  void emit(scf::IfOp branch) {
    bool hasResults = false;
    for (const auto& [index, result] : llvm::enumerate(branch.getResults())) {
      if (!uses_.isLive(result)) continue;
      const std::string wish = wishFor(result, wishFor(branch.thenYield().getOperand(index), "chosen"));
      values_[result] = body_.declareVariables(result.getType(), wish, {});
      hasResults = true;
    }
    body_.open("if (" + scalarOf(branch.getCondition()).text + ")");
    emitRegion(*branch.thenBlock(), branch.getResults());
    const auto isLive = [&](mlir::Operation& op) { return uses_.isLive(&op); };
    if (hasResults || llvm::any_of(branch.getElseRegion().getOps(), isLive)) {
      body_.openElse();
      emitRegion(*branch.elseBlock(), branch.getResults());
    }
    body_.close();
    if (refillsAfterLoads(branch)) body_.line("end_basic_block();");
  }

  // Writes the block, and assigns what it yields to the variables.
  void emitRegion(mlir::Block& block, mlir::ValueRange variables) {
    emitBlock(block);
    Registers targets;
    Registers sources;
    for (const auto& [variable, value] : llvm::zip(variables, block.getTerminator()->getOperands())) {
      if (!uses_.isLive(variable)) continue;
      llvm::append_range(targets, registersOf(variable));
      llvm::append_range(sources, registersOf(value));
    }
    body_.assign(targets, std::move(sources));
  }

  // Memory.

  void emit(ir::SharedOp op) {
    values_[op] = {
        {body_.declare(pointerTypeOf(op) + " const", op.getName(), Pointers::startOf(op).text), CType::Pointer}};
  }

  void emit(ir::SubviewOp op) {
    Code row = pointers_.rowOf(op);
    if (row.depth != 0 && !staysInline(op, row)) {
      row = {body_.declare(pointerTypeOf(op), wishFor(op, ir::shapeOf(op).name.str() + "_row"), row.text),
             CType::Pointer};
    }
    values_[op] = {row};
  }

  void emit(ir::LoadOp op) {
    const mlir::Type type = op.getType();
    const std::string place = pointers_.placeOf(op, op.getView(), op.getIndex(), type);
    const std::string noun = ir::shapeOf(op.getView()).name.str() + (elementCountOf(type) > 1 ? "_packet" : "_value");
    if (registerCountOf(type) == 1) {
      emitVariable(op, noun, {{place, registerTypeOf(type)}});
    } else {
      values_[op] = fieldsOf(body_.declare("const " + packetTypeOf(type), wishFor(op, noun), place), type);
    }
    if (features_.hasPromises && !ir::isConstant(ir::shapeOf(op.getView()).root))
      body_.line(R"(asm volatile("" ::: "memory");)");
  }

  void emit(ir::StoreOp op) {
    const mlir::Type type = op.getValue().getType();
    const Registers& registers = registersOf(op.getValue());
    const Code value =
        registers.size() == 1 ? registers.front() : call(registerTypeOf(type), "make_" + packetTypeOf(type), registers);
    if (!op.getScatter()) {
      body_.line(pointers_.placeOf(op, op.getView(), op.getIndex(), type) + " = " + value.text + ";");
      return;
    }
    // PTX counts a volatile access as a relaxed one, and two of those to one element are no data race.
    body_.line(concat("*(volatile ", packetTypeOf(type), "*)",
                      textWithin(pointers_.addressOf(op, op.getView(), op.getIndex()), Precedence::Unary), " = ",
                      value.text, ";"));
  }

  void emit(ir::CopyAsyncOp op) {
    const int64_t bytes = op.getCount() * ir::bytesOf(op.getTarget().getType().getElement());
    const std::string ends = concat(pointers_.addressOf(op, op.getTarget(), op.getTargetIndex()).text, ", ",
                                    pointers_.addressOf(op, op.getSource(), op.getSourceIndex()).text);
    if ((op.getBulk() && features_.fencesBulkTargets) || features_.copiesAfterLoads.contains(op)) emitProxyFence();
    body_.line(op.getBulk() ? concat(copies_, ".start(", ends, ", ", bytes, ");")
                            : concat("copy_async_", op.getWanted() ? "if_" : "", bytes, "(", ends,
                                     op.getWanted() ? ", " + scalarOf(op.getWanted()).text : "", ");"));
  }

  void emit(ir::PrefetchOp op) {
    const int64_t bytes = op.getCount() * ir::bytesOf(op.getView().getType().getElement());
    const Code source = pointers_.addressOf(op, op.getView(), op.getIndex());
    if (op.getCount() == 1) {
      body_.line(concat("prefetch_line(", source.text, ");"));
    } else if (arch_ >= 90) {
      body_.line(concat("prefetch_bulk(", source.text, ", ", bytes, ");"));
    }
  }

  void emit(ir::CommitCopiesOp /*op*/) {
    if (features_.hasSmallCopies || !features_.hasBulkCopies) emitOrdering("cp.async.commit_group");
    if (features_.hasBulkCopies) body_.line(copies_ + ".commit();");
  }

  void emit(ir::WaitCopiesOp op) {
    if (features_.hasSmallCopies || !features_.hasBulkCopies)
      emitOrdering(concat("cp.async.wait_group ", op.getPending()));
    if (features_.hasBulkCopies) body_.line(concat(copies_, ".wait(", op.getPending(), ");"));
  }

  void emitProxyFence() { emitOrdering("fence.proxy.async.shared::cta"); }

  void emitLaunchControl(std::string_view action) {
    if (arch_ >= 90) emitOrdering(concat("griddepcontrol.", action));
  }

  void emitOrdering(std::string_view instruction) {
    body_.line(concat("asm volatile(\"", instruction, R"(;" ::: "memory");)"));
  }

  // Collectives. Each is a statement of its own, since all lanes must reach it.

  void emit(ir::BarrierOp op) {
    if (op->hasAttr(ir::kRollCallAttr)) {
      emitOrdering("barrier.cluster.arrive.relaxed");
      const auto stopIfWaiting = [](ir::AwaitPreviousOp await) {
        return await->hasAttr(ir::kRollCallAttr) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      };
      if (!kernel_.walk(stopIfWaiting).wasInterrupted()) emitOrdering("barrier.cluster.wait");
      return;
    }
    if (features_.fencesTiles || features_.fencesBulkTargets) emitProxyFence();
    if (op.getCluster()) {
      body_.line("sync_cluster();");
    } else {
      body_.line(ir::producersOf(kernel_) == 0 ? "__syncthreads();" : concat("sync_consumers<", consumers_, ">();"));
    }
  }

  void emit(ir::BlockAnyOp op) {
    if (features_.fencesTiles || features_.fencesBulkTargets) emitProxyFence();
    const bool isOfAll = op.getWithProducers() || ir::producersOf(kernel_) == 0;
    emitVariable(op, "any",
                 {call(CType::Bool, isOfAll ? "any_of_block" : concat("any_of_consumers<", consumers_, ">"),
                       {scalarOf(op.getCondition())})});
  }

  void emit(ir::SetRegistersOp op) {
    if (arch_ == 90)
      emitOrdering(concat("setmaxnreg.", op.getGrows() ? "inc" : "dec", ".sync.aligned.u32 ", op.getCount()));
  }

  void emit(ir::LoadMatricesOp op) {
    const Code load = call(CType::Unsigned, op.getTransposed() ? "load_transposed_matrices" : "load_matrices",
                           {pointers_.addressOf(op, op.getView(), op.getIndex())});
    values_[op] = fieldsOf(body_.declare("const uint4", wishFor(op, "matrices"), load.text), op.getType());
  }

  void emit(ir::StoreMatricesOp op) {
    Registers arguments{pointers_.addressOf(op, op.getView(), op.getIndex())};
    llvm::append_range(arguments, registersOf(op.getValue()));
    body_.line(call(CType::Unsigned, "store_matrices", arguments).text + ";");
  }

  void emit(ir::WarpBarrierOp /*op*/) {
    if (features_.fencesBulkTargets) emitProxyFence();
    body_.line("__syncwarp();");
  }

  void emitCall(ir::Instruction op) {
    std::vector<Registers> operands;
    const ir::ViewAccesses accesses = op.getViewAccesses();
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      const mlir::Value value = operand.get();
      const auto* access = llvm::find_if(accesses, [&](const ir::ViewAccess& each) { return each.view == value; });
      if (access != accesses.end()) {
        operands.push_back({pointers_.addressOf(op, value, access->index->get())});
      } else if (llvm::none_of(accesses, [&](const ir::ViewAccess& each) { return each.index == &operand; })) {
        const bool repeats = operand.getOperandNumber() > 0 && registerCountOf(op->getResult(0).getType()) > 1;
        operands.push_back(repeats ? body_.settle(registersOf(value), "source") : registersOf(value));
      }
    }
    auto [noun, result] = callOf(op, operands);
    emitVariable(op->getResult(0), noun, std::move(result));
  }

  void emit(ir::MmaOp op) {
    Registers arguments;
    for (const mlir::Value operand : op->getOperands()) llvm::append_range(arguments, registersOf(operand));
    const Code product = call(CType::Float, mmaHelperOf(op.getAElement(), op.getBElement()), arguments);
    values_[op] =
        fieldsOf(body_.declare("const " + packetTypeOf(op.getType()), wishFor(op, "tile"), product.text), op.getType());
  }

  void emit(ir::WgmmaOp op, Products& products) {
    Registers steps;
    for (const mlir::Value step : op.getA()) llvm::append_range(steps, registersOf(step));
    Registers result =
        products.start(op, steps, scalarOf(op.getTile()), registersOf(op.getSums()), wishFor(op, "sums"));
    values_[op] = std::move(result);
  }

  mlir::func::FuncOp kernel_;
  int arch_;
  Uses uses_;
  Features features_;
  Body body_;
  std::vector<Pointer> operands_;
  std::array<std::string, 3> blockIndex_{"blockIdx.x", "blockIdx.y", "blockIdx.z"};
  Printed values_;
  Pointers pointers_{body_, uses_, values_};
  Tables tables_{body_};
  Pipelines pipelines_{kernel_, body_, values_};
  int64_t consumers_ = ir::threadsOf(kernel_) - ir::producersOf(kernel_);
  std::string warp_;    // the variable with the warp's index, if the kernel has one
  std::string copies_;  // likewise, with the state of its bulk copies
};

}  // namespace
}  // namespace tenon::cuda

namespace tenon {

CudaSource emitCuda(mlir::ModuleOp module, int arch, bool isBatched) {
  mlir::func::FuncOp kernel = ir::kernelOf(module);
  if (!kernel || kernel.getNumArguments() != 0 || !kernel.getBody().hasOneBlock() ||
      !kernel->hasAttr(ir::kThreadsAttr) || !kernel->hasAttr(ir::kSharedBytesAttr)) {
    failUsage("the CUDA emitter needs a kernel that has been laid out");
  }
  return cuda::Emitter(kernel, arch).run(isBatched);
}

}  // namespace tenon
