// Walks the kernel and writes its statements: parameters, control flow, memory and collectives.
#include "compiler/cuda/emitter.h"

#include <map>

#include <llvm/ADT/TypeSwitch.h>

#include "compiler/cuda/addresses.h"
#include "compiler/cuda/arithmetic.h"
#include "compiler/cuda/body.h"
#include "compiler/cuda/prelude.h"
#include "compiler/cuda/uses.h"
#include "dialect/queries.h"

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
std::string_view nounOf(mlir::Operation* op) {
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

bool isReadOnly(mlir::Value view) {
  auto operand = mlir::dyn_cast_if_present<ir::OperandOp>(ir::shapeOf(view).root);
  return operand && !operand.isWritten();
}

std::string pointerTo(std::string_view type, mlir::Value view) {
  return concat(isReadOnly(view) ? "const " : "", type, "*");
}

std::string pointerTypeOf(mlir::Value view) {
  return pointerTo(spellingOf(elementTypeOf(mlir::cast<ir::ViewType>(view.getType()).getElement())), view);
}

// The C++ type that moves a vector in one access.
std::string packetTypeOf(mlir::Type type) {
  const int64_t bytes = ir::bytesOf(type);
  const CType word = registerTypeOf(type);
  if (bytes > 4) return concat(word == CType::Float ? "float" : "uint", bytes / 4);
  return std::string(spellingOf(bytes == 1 ? CType::U8 : bytes == 2 ? CType::U16 : word));
}

Registers fieldsOf(const std::string& packet, mlir::Type type) {
  Registers fields;
  for (const char field : kFields.substr(0, registerCountOf(type))) {
    fields.push_back({packet + "." + field, registerTypeOf(type)});
  }
  return fields;
}

Code advance(const Code& pointer, const Code& offset) {
  return offset.constant == 0 ? pointer : binary(CType::Pointer, pointer, "+", offset);
}

// Indices and strides are never negative, so either signedness serves.
Code rowOffset(Code index, Code stride, bool isShared) {
  const CType type = isShared ? CType::Int : CType::Long;
  if (index.constant == 0) return index;
  if (index.constant && stride.constant) return literal(type, *index.constant * *stride.constant);
  if (isShared) {
    if (bitsOf(index.type) == 64) index = convert(index, type);
    if (bitsOf(stride.type) == 64) stride = convert(stride, type);
  }
  if (index.constant == 1) return stride;
  if (stride.constant == 1) return index;
  if (!isShared && bitsOf(index.type) < 64 && bitsOf(stride.type) < 64) index = convert(index, type);
  return binary(type, index, "*", stride);
}

class Emitter {
 public:
  explicit Emitter(mlir::func::FuncOp kernel) : kernel_(kernel), uses_(kernel) {}

  CudaSource run(int arch) {
    // The prefix keeps the kernel apart from CUDA's functions, which share its namespace.
    const std::string entry = body_.claim("tenon_" + kernel_.getName().str());
    std::vector<std::string> parameters;
    for (mlir::Operation* op : ir::parametersOf(kernel_)) parameters.push_back("\n    " + declareParameter(op));
    emitBlock(kernel_.front());

    const int64_t threads = ir::threadsOf(kernel_);
    const std::string function = concat("extern \"C\" __global__ void __launch_bounds__(", threads, ") ", entry, "(",
                                        join(parameters, ","), ") {\n", body_.text(), "}\n");
    auto instance = kernel_->getAttrOfType<mlir::StringAttr>("tenon.instance");
    const std::string title = commentOf(instance ? instance.getValue() : kernel_.getName());
    const std::string launch = concat("// Written by Tenon for sm_", arch, ": ", threads, " threads and ",
                                      ir::sharedBytesOf(kernel_), " bytes of dynamic shared memory a block.");
    return {concat(title, "\n", launch, "\n", preludeFor(function, arch), "\n", function), entry};
  }

 private:
  const Registers& registersOf(mlir::Value value) const { return values_.at(value); }
  const Code& scalarOf(mlir::Value value) const { return registersOf(value).front(); }

  std::string declareParameter(mlir::Operation* op) {
    const mlir::Value value = op->getResult(0);
    auto operand = mlir::dyn_cast<ir::OperandOp>(op);
    const std::string name = body_.claim(operand ? operand.getName() : mlir::cast<ir::ArgumentOp>(op).getName());
    const CType type = operand ? CType::Pointer : elementTypeOf(value.getType());
    values_[value] = {{name, type}};
    if (!operand) return concat(spellingOf(type), " ", name);
    return pointerTypeOf(value) + (operand.isWritten() ? " " : " __restrict__ ") + name;
  }

  void emitBlock(mlir::Block& block) {
    for (mlir::Operation& op : block.without_terminator()) {
      const bool isParameter = op.getNumResults() == 1 && values_.contains(op.getResult(0));
      if (!uses_.isLive(&op) || isParameter) continue;
      body_.setLocation(op.getLoc());
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case<scf::ForOp, scf::IfOp, ir::SharedOp, ir::SubviewOp, ir::LoadOp, ir::StoreOp, ir::CopyAsyncOp,
                ir::ShuffleXorOp, ir::MmaOp>([&](auto known) { emit(known); })
          .Case([&](ir::ThreadOp thread) { emitIndex(thread, "thread", "threadIdx.x"); })
          .Case([&](ir::BlockIndexOp index) {
            emitIndex(index, concat("block_", kFields[index.getAxis()]), concat("blockIdx.", kFields[index.getAxis()]));
          })
          .Case([&](ir::StopIfOp stop) { body_.line("if (" + scalarOf(stop.getCondition()).text + ") break;"); })
          .Case([&](ir::BarrierOp) { body_.line("__syncthreads();"); })
          .Case([&](ir::WarpBarrierOp) { body_.line("__syncwarp();"); })
          .Case([&](ir::CommitCopiesOp) { emitOrdering("cp.async.commit_group"); })
          .Case([&](ir::WaitCopiesOp wait) { emitOrdering(concat("cp.async.wait_group ", wait.getPending())); })
          .Default([&](mlir::Operation* other) { emitComputation(other); });
    }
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
      result = body_.settle(std::move(result), wishFor(value, nounOf(op)));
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

    declareBases(loop);
    const std::string index = body_.claim(wishFor(loop.getInductionVar(), "i"));
    values_[loop.getInductionVar()] = {{index, type}};
    // Such loops are unrolled in the source, as far as their registers allow.
    const auto stopAtHeavyOp = [](mlir::Operation* op) {
      return mlir::isa<ir::MmaOp, ir::BarrierOp>(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
    };
    if (loop->walk(stopAtHeavyOp).wasInterrupted()) body_.line("#pragma unroll 1");
    body_.open(concat("for (", spellingOf(type), " ", index, " = ", scalarOf(loop.getLowerBound()).text, "; ", index,
                      " < ", end.text, "; ", step.constant == 1 ? "++" + index : index + " += " + step.text, ")"));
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

  // Memory. A view is a pointer to its first element.

  void emit(ir::SharedOp op) {
    if (!op.getOffset()) failUsage("the shared array ", op.getName().str(), " has not been laid out");
    const Code start = advance({"arena", CType::Pointer}, literal(CType::Int, *op.getOffset()));
    const std::string type = pointerTypeOf(op);
    const std::string value = "(" + type + ")" + textWithin(start, Precedence::Unary);
    values_[op] = {{body_.declare(type + " const", op.getName(), value), CType::Pointer}};
  }

  void emit(ir::SubviewOp op) {
    const ir::ViewShape shape = ir::shapeOf(op.getView());
    const bool isShared = mlir::isa<ir::SharedOp>(shape.root);
    Code row =
        advance(scalarOf(op.getView()), rowOffset(scalarOf(op.getIndex()), scalarOf(shape.strides.front()), isShared));
    if (row.depth != 0 && !staysInline(op, row)) {
      row = {body_.declare(pointerTypeOf(op), wishFor(op, shape.name.str() + "_row"), row.text), CType::Pointer};
    }
    values_[op] = {row};
  }

  // In bytes: 32 bits of them in shared memory, else 64.
  Code sumOf(const std::vector<Summand>& summands, bool isShared) const {
    const CType type = isShared ? CType::Unsigned : CType::Long;
    const auto widened = [&](mlir::Value value) {
      return convert(isShared ? scalarOf(value) : convert(scalarOf(value), elementTypeOf(value.getType())), type);
    };
    Code sum = literal(type, 0);
    for (const Summand& summand : summands) {
      Code term = widened(summand.index);
      if (summand.stride) term = binary(type, term, "*", widened(summand.stride));
      if (summand.bytes != 1) term = binary(type, term, "*", literal(type, summand.bytes));
      sum = sum.constant == 0 ? term : binary(type, sum, "+", term);
    }
    return sum;
  }

  std::string baseOf(const Address& address) const {
    if (mlir::isa<ir::SharedOp>(address.root)) return "shared_base(" + sumOf(address.fixed, true).text + ")";
    return "global_base(" + scalarOf(address.root->getResult(0)).text + ", " + sumOf(address.fixed, false).text + ")";
  }

  void declareBases(scf::ForOp loop) {
    loop.walk([&](mlir::Operation* op) {
      for (const auto& [view, index] : uses_.isLive(op) ? placesOf(op) : decltype(placesOf(op))()) {
        const std::optional<Address> address = splitAddress(op, view, index);
        if (!address || address->loop != loop) continue;
        const auto [entry, isNew] = bases_.try_emplace({loop, baseOf(*address)});
        const char* type = mlir::isa<ir::SharedOp>(address->root) ? "const unsigned" : "const char* const";
        if (isNew) entry->second = body_.declare(type, ir::shapeOf(view).name.str() + "_base", entry->first.second);
      }
    });
  }

  Code addressOf(mlir::Operation* access, mlir::Value view, mlir::Value index) const {
    const std::optional<Address> address = splitAddress(access, view, index);
    if (!address) return advance(scalarOf(view), scalarOf(index));
    const bool isShared = mlir::isa<ir::SharedOp>(address->root);
    const Code base{bases_.at({address->loop, baseOf(*address)}), CType::Pointer};
    const Code moved = advance(base, sumOf(address->moving, isShared));
    if (!isShared) return advance(moved, literal(CType::Long, address->bytes));
    // The constant joins before the conversion: the sum without it may lie outside the arena.
    return call(CType::Pointer, "shared_at", {advance(moved, literal(CType::Unsigned, address->bytes))});
  }

  std::string placeOf(mlir::Operation* access, mlir::Value view, mlir::Value index, mlir::Type type) const {
    const bool isVector = mlir::isa<mlir::VectorType>(type);
    if (!isVector && !splitAddress(access, view, index)) {
      return textWithin(scalarOf(view), Precedence::Primary) + "[" + scalarOf(index).text + "]";
    }
    return "*(" + (isVector ? pointerTo(packetTypeOf(type), view) : pointerTypeOf(view)) + ")" +
           textWithin(addressOf(access, view, index), Precedence::Unary);
  }

  void emit(ir::LoadOp op) {
    const mlir::Type type = op.getType();
    const std::string place = placeOf(op, op.getView(), op.getIndex(), type);
    const std::string noun = ir::shapeOf(op.getView()).name.str() + (elementCountOf(type) > 1 ? "_packet" : "_value");
    if (registerCountOf(type) == 1) {
      emitVariable(op, noun, {{place, registerTypeOf(type)}});
    } else {
      values_[op] = fieldsOf(body_.declare("const " + packetTypeOf(type), wishFor(op, noun), place), type);
    }
  }

  void emit(ir::StoreOp op) {
    const mlir::Type type = op.getValue().getType();
    const Registers& registers = registersOf(op.getValue());
    const Code value =
        registers.size() == 1 ? registers.front() : call(registerTypeOf(type), "make_" + packetTypeOf(type), registers);
    body_.line(placeOf(op, op.getView(), op.getIndex(), type) + " = " + value.text + ";");
  }

  void emit(ir::CopyAsyncOp op) {
    const int64_t bytes = op.getCount() * ir::bytesOf(op.getTarget().getType().getElement());
    body_.line(concat("copy_async_", bytes, "(", addressOf(op, op.getTarget(), op.getTargetIndex()).text, ", ",
                      addressOf(op, op.getSource(), op.getSourceIndex()).text, ");"));
  }

  void emitOrdering(std::string_view instruction) {
    body_.line(concat("asm volatile(\"", instruction, R"(;" ::: "memory");)"));
  }

  // Collectives. Each is a statement of its own, since all lanes must reach it.

  void emit(ir::ShuffleXorOp op) {
    const Code allLanes = literal(CType::Unsigned, 0xffffffff);
    Registers mask = registersOf(op.getMask());
    if (registerCountOf(op.getType()) > 1) mask = body_.settle(std::move(mask), "mask");
    Registers result;
    for (const Code& code : registersOf(op.getValue())) {
      const Code word = bitsOf(code.type) < 32 ? convert(code, CType::Unsigned) : code;
      result.push_back(call(code.type, "__shfl_xor_sync", {allLanes, word, mask.front()}));
    }
    emitVariable(op, "other", std::move(result));
  }

  void emit(ir::MmaOp op) {
    Registers arguments;
    for (const mlir::Value operand : op->getOperands()) llvm::append_range(arguments, registersOf(operand));
    const Code product = call(CType::Float, concat("mma_", spellingOf(elementTypeOf(op.getA().getType()))), arguments);
    values_[op] = fieldsOf(body_.declare("const float4", wishFor(op, "tile"), product.text), op.getType());
  }

  mlir::func::FuncOp kernel_;
  Uses uses_;
  Body body_;
  llvm::DenseMap<mlir::Value, Registers> values_;
  std::map<std::pair<mlir::Operation*, std::string>, std::string> bases_;  // their names, by loop and value
};

}  // namespace
}  // namespace tenon::cuda

namespace tenon {

CudaSource emitCuda(mlir::ModuleOp module, int arch) {
  mlir::func::FuncOp kernel = ir::kernelOf(module);
  if (!kernel || kernel.getNumArguments() != 0 || !kernel.getBody().hasOneBlock() ||
      !kernel->hasAttr(ir::kThreadsAttr) || !kernel->hasAttr(ir::kSharedBytesAttr)) {
    failUsage("the CUDA emitter needs a kernel that has been laid out");
  }
  return cuda::Emitter(kernel).run(arch);
}

}  // namespace tenon
