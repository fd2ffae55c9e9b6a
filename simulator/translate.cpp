// Translates a kernel's parameters, memory accesses and collectives.
#include "simulator/translate.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/ADT/TypeSwitch.h>

#include "dialect/clusters.h"
#include "dialect/pipelines.h"
#include "simulator/collectives.h"
#include "simulator/control.h"

namespace tenon::simulator {
namespace {

decltype(Access::combine) combinerOf(ir::AtomicOp op) {
  if (op.getExpected())
    return [](int32_t old, int32_t value, int32_t expected) { return old == expected ? value : old; };
  static constexpr auto kWord = [](int32_t value) { return static_cast<uint32_t>(value); };
  const bool isOrder = op.getCombiner() == "min" || op.getCombiner() == "max";
  return llvm::StringSwitch<decltype(Access::combine)>(
             concat(op.getIsUnsigned() && isOrder ? "u" : "", op.getCombiner().str()))
      .Case("add", [](int32_t a, int32_t b, int32_t) { return static_cast<int32_t>(kWord(a) + kWord(b)); })
      .Case("and", [](int32_t a, int32_t b, int32_t) { return a & b; })
      .Case("or", [](int32_t a, int32_t b, int32_t) { return a | b; })
      .Case("xor", [](int32_t a, int32_t b, int32_t) { return a ^ b; })
      .Case("min", [](int32_t a, int32_t b, int32_t) { return std::min(a, b); })
      .Case("max", [](int32_t a, int32_t b, int32_t) { return std::max(a, b); })
      .Case("umin", [](int32_t a, int32_t b, int32_t) { return kWord(a) < kWord(b) ? a : b; })
      .Case("umax", [](int32_t a, int32_t b, int32_t) { return kWord(a) < kWord(b) ? b : a; })
      .Default([](int32_t, int32_t b, int32_t) { return b; });
}

class Translator : public ControlTranslator {
 public:
  using ControlTranslator::ControlTranslator;

  void translateKernel(mlir::func::FuncOp kernel) {
    program_.threads = static_cast<int>(ir::threadsOf(kernel));
    program_.producers = static_cast<int>(ir::producersOf(kernel));
    program_.clusterSize = static_cast<int>(ir::clusterSizeOf(kernel));
    program_.judgesRaces = !kernel->hasAttr(ir::kAloneAttr);
    program_.awaitsPrevious = ir::awaitsPrevious(kernel);
    program_.sharedBytes = ir::sharedBytesOf(kernel);
    if (ir::threadsOf(kernel) < 1 || ir::threadsOf(kernel) > kMaxThreads) {
      reject(kernel.getLoc(), "a block of ", ir::threadsOf(kernel), " threads");
    }
    for (mlir::Operation* op : ir::parametersOf(kernel)) {
      const Register target = assembler_.allocate(1);
      parameters_[op] = target;
      program_.parameters.push_back({target, mlir::isa<ir::ArgumentOp>(op) ? scalarOf(op->getResult(0)) : Scalar{}});
    }
    origin_ = assembler_.constants({0, 0});
    translateBlock(kernel.front());
    meet(Opcode::End, {rounds_, siteOf(kernel)});
    program_.prologue.assign(program_.code.begin(), program_.code.begin() + prologueEnd_);
    program_.prologue.push_back({.opcode = Opcode::End});
  }

 private:
  bool translateOther(mlir::Operation* op) override {
    return llvm::TypeSwitch<mlir::Operation*, bool>(op)
        .Case<ir::ArgumentOp, ir::ThreadOp, ir::BlockIndexOp, ir::OperandOp, ir::SharedOp, ir::SubviewOp,
              ir::AlignmentOp, ir::LoadOp, ir::StoreOp, ir::CopyAsyncOp, ir::CommitCopiesOp, ir::WaitCopiesOp,
              ir::PrefetchOp, ir::AtomicOp, ir::IsProducerOp, ir::PinOp, ir::TensorCopyOp, ir::LoadMatricesOp,
              ir::StoreMatricesOp, ir::AwaitPhaseOp, ir::ArriveOp>([&](auto known) {
          translate(known);
          return true;
        })
        .Case<ir::ReleaseNextOp, ir::AwaitPreviousOp>([](auto) { return true; })  // see overlap.h
        .Case<ir::ProxyFenceOp, ir::SetRegistersOp>([](auto) { return true; })
        .Default([&](mlir::Operation* other) {
          const bool isCollective = ir::scopeOf(other) != ir::Scope::Thread;
          if (isCollective) translateCollective(other);
          return isCollective;
        });
  }

  // What a launch gives.

  Register parameterOf(mlir::Operation* op) const {
    if (!parameters_.contains(op)) reject(op->getLoc(), "a parameter inside a branch or a loop");
    return parameters_.at(op);
  }

  void translate(ir::ArgumentOp op) { assembler_.alias(op.getResult(), parameterOf(op)); }
  void translate(ir::ThreadOp op) {
    if (op.getFirst() == 0) {
      assembler_.alias(op.getResult(), kThreadRegister);
      return;
    }
    assembler_.emit({.opcode = Opcode::Sub,
                     .result = assembler_.define(op.getResult()),
                     .a = kThreadRegister,
                     .b = assembler_.constant(op.getFirst())});
  }
  void translate(ir::PinOp op) { assembler_.alias(op.getResult(), assembler_[op.getValue()]); }
  void translate(ir::IsProducerOp op) {
    assembler_.emit({.opcode = Opcode::CompareSigned,
                     .to = scalarOf(op.getResult()),
                     .result = assembler_.define(op.getResult()),
                     .a = kThreadRegister,
                     .b = assembler_.constant(program_.threads - program_.producers),
                     .detail = kEqual | kGreater});
  }
  void translate(ir::BlockIndexOp op) { assembler_.alias(op.getResult(), kBlockRegisters + op.getAxis()); }

  // Memory.

  void addBuffer(mlir::TypedValue<ir::ViewType> view, Buffer::Kind kind, Register base) {
    const ir::ViewShape shape = ir::shapeOf(view);
    assembler_.alias(view, origin_);
    buffers_[shape.root] =
        append(program_.buffers,
               {kind, shape.name.str(), static_cast<int>(ir::bytesOf(view.getType().getElement())), base,
                assembler_.registersOf(shape.extents), assembler_.registersOf(shape.strides), siteOf(shape.root)});
  }

  void translate(ir::OperandOp op) {
    if (inBody_) reject(op.getLoc(), "an operand that follows an access or a collective");
    const auto written = op.getAccess() == "out" ? Buffer::Kind::Out : Buffer::Kind::InOut;
    addBuffer(op.getResult(), op.isWritten() ? written : Buffer::Kind::In, parameterOf(op));
    Buffer& buffer = program_.buffers.back();
    buffer.isStable = op->hasAttr(ir::kStableAttr);
    buffer.isDistinct = op->hasAttr(ir::kDistinctAttr);
    buffer.isSorted = op->hasAttr(ir::kSortedAttr);
    buffer.isUnsigned = op->hasAttr(ir::kUnsignedAttr);
    if (const auto name = op->getAttrOfType<mlir::StringAttr>(ir::kOverwriterAttr)) buffer.overwriter = name.str();
    prologueEnd_ = assembler_.here();
  }

  void translate(ir::SharedOp op) {
    const auto constantOf = [&](mlir::Value value) {
      auto constant = value.getDefiningOp<mlir::arith::ConstantIntOp>();
      if (!constant) reject(op.getLoc(), "a shared array whose shape is no constant");
      return constant.value();
    };
    int64_t span = constantOf(op.getExtents().back());
    for (auto [extent, stride] : llvm::zip(op.getExtents(), op.getStrides())) {
      span += (constantOf(extent) - 1) * constantOf(stride);
    }
    const bool empty = llvm::any_of(op.getExtents(), [&](mlir::Value extent) { return constantOf(extent) == 0; });
    const int64_t parts = ir::isDistributed(op) ? program_.clusterSize : 1;
    const int64_t bytes = empty ? 0 : span / parts * ir::bytesOf(op.getType().getElement());
    const auto offset = static_cast<int64_t>(op.getOffset().value_or(-1));
    if (offset < 0 || bytes > program_.sharedBytes - offset) reject(op.getLoc(), "a shared array outside the arena");
    addBuffer(op.getResult(), Buffer::Kind::Shared, assembler_.constant(offset));
    program_.buffers.back().spansCluster = ir::isDistributed(op) || ir::isMulticast(op);
    if (!ir::isPipeline(op)) return;
    program_.buffers.back().stages = static_cast<int32_t>(ir::stagesOf(op));
    program_.buffers.back().slotElements = span / ir::stagesOf(op);
  }

  int32_t addAccess(mlir::Operation* op, mlir::Value view, Register index, int32_t count) {
    const ir::ViewShape shape = ir::shapeOf(view);
    if (shape.root == nullptr) reject(op->getLoc(), "an access to a view that a branch or a loop chooses");
    if (program_.accesses.size() == kMaxAccesses) reject(op->getLoc(), "more than ", kMaxAccesses, " accesses");
    const int32_t buffer = buffers_.at(shape.root);
    const auto axis = static_cast<int32_t>(program_.buffers[buffer].extents.size() - shape.extents.size());
    return append(program_.accesses, {buffer, axis, assembler_[view], index, count, siteOf(op)});
  }

  int32_t addPacket(mlir::Operation* op, mlir::Value view, mlir::Value index, int32_t count) {
    inBody_ = true;
    return addAccess(op, view, assembler_[index], count);
  }

  int32_t addTile(mlir::Operation* op, const ir::ViewAccess& tile) {
    const int32_t index = addPacket(op, tile.view, tile.firstColumn, static_cast<int32_t>(tile.count));
    program_.accesses.back().firstRow = assembler_[tile.firstRow];
    program_.accesses.back().rows = static_cast<int32_t>(tile.rows);
    return index;
  }

  void translate(ir::TensorCopyOp op) {
    const ir::ViewAccesses ends = op.getViewAccesses();
    assembler_.emit({.opcode = Opcode::CopyTile,
                     .a = assembler_[op.getRowsLeft()],
                     .b = assembler_[op.getColumnsLeft()],
                     .detail = addTile(op, ends.back())});
    addTile(op, ends.front());
  }

  void translate(ir::SubviewOp op) {
    assembler_.emit({.opcode = Opcode::Subview,
                     .result = assembler_.define(op.getResult()),
                     .detail = addAccess(op, op.getView(), assembler_[op.getIndex()], 1)});
  }

  void translate(ir::AlignmentOp op) {
    assembler_.emit({.opcode = Opcode::Alignment,
                     .to = scalarOf(op.getResult()),
                     .result = assembler_.define(op.getResult()),
                     .detail = addAccess(op, op.getView(), origin_, 0)});
  }

  void translate(ir::LoadOp op) {
    assembler_.emit({.opcode = Opcode::Load,
                     .result = assembler_.define(op.getResult()),
                     .detail = addPacket(op, op.getView(), op.getIndex(), lengthOf(op.getResult()))});
  }

  void translate(ir::StoreOp op) {
    assembler_.emit({.opcode = Opcode::Store,
                     .a = assembler_[op.getValue()],
                     .detail = addPacket(op, op.getView(), op.getIndex(), lengthOf(op.getValue()))});
    program_.accesses.back().isScatter = op.getScatter();
  }

  void translate(ir::AtomicOp op) {
    assembler_.emit({.opcode = Opcode::Atomic,
                     .result = assembler_.define(op.getResult()),
                     .a = assembler_[op.getValue()],
                     .b = op.getExpected() ? assembler_[op.getExpected()] : 0,
                     .detail = addPacket(op, op.getView(), op.getIndex(), 1)});
    program_.accesses.back().combine = combinerOf(op);
    program_.buffers[program_.accesses.back().buffer].hasAtomics = true;
  }

  void translate(ir::CopyAsyncOp op) {
    const auto count = static_cast<int32_t>(op.getCount());
    assembler_.emit({.opcode = op.getWanted() ? Opcode::CopyAsyncIf : Opcode::CopyAsync,
                     .a = op.getWanted() ? assembler_[op.getWanted()] : 0,
                     .detail = addPacket(op, op.getTarget(), op.getTargetIndex(), count)});
    addPacket(op, op.getSource(), op.getSourceIndex(), count);
  }

  void translate(ir::PrefetchOp op) {
    const auto count = static_cast<int32_t>(op.getCount());
    assembler_.emit({.opcode = Opcode::Prefetch, .detail = addPacket(op, op.getView(), op.getIndex(), count)});
  }

  void translate(ir::CommitCopiesOp /*op*/) { assembler_.emit({.opcode = Opcode::CommitCopies}); }

  void translate(ir::WaitCopiesOp op) {
    assembler_.emit({.opcode = Opcode::WaitCopies, .detail = static_cast<int32_t>(op.getPending())});
  }

  // Collectives.

  void meet(Opcode opcode, Meeting meeting) {
    inBody_ = true;
    assembler_.emit({.opcode = opcode, .detail = append(program_.meetings, std::move(meeting))});
  }

  Meeting meetingOf(mlir::Operation* op) {
    Meeting meeting{rounds_, siteOf(op), ir::nounOf(op), static_cast<int>(ir::scopeOf(op)), ir::isBarrier(op)};
    meeting.compute = findCollective(op->getName().stripDialect());
    for (const mlir::Value operand : op->getOperands()) {
      auto view = mlir::dyn_cast<ir::ViewType>(operand.getType());
      meeting.operands.push_back(assembler_[operand]);
      meeting.types.push_back(view ? scalarOf(view.getElement(), op->getLoc()) : scalarOf(operand));
    }
    for (const mlir::NamedAttribute attribute : op->getAttrDictionary()) {
      if (mlir::isa<mlir::UnitAttr>(attribute.getValue())) meeting.flags.insert(attribute.getName().str());
    }
    for (const mlir::Value result : op->getResults()) {
      if ((meeting.compute == nullptr && !meeting.ordersMemory) || op->getNumResults() > 1)
        reject(op->getLoc(), "the collective ", meeting.noun);
      meeting.isFloat = holdsFloats(result);
      meeting.result = assembler_.define(result);
      meeting.count = lengthOf(result);
    }
    return meeting;
  }

  void translateCollective(mlir::Operation* op) {
    Meeting meeting = meetingOf(op);
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      if (access.kind != ir::ViewAccess::Kind::Read || access.index != nullptr)
        reject(op->getLoc(), "a collective that does more than read whole rows and tiles");
      meeting.accesses.push_back(access.isTile()
                                     ? addTile(op, access)
                                     : addAccess(op, access.view, origin_, static_cast<int32_t>(access.count)));
    }
    meet(Opcode::Collective, std::move(meeting));
  }

  void translate(ir::LoadMatricesOp op) {
    Meeting meeting = meetingOf(op);
    meeting.operands = {assembler_.allocate(meeting.count)};
    assembler_.emit({.opcode = Opcode::Load,
                     .result = meeting.operands[0],
                     .detail = addPacket(op, op.getView(), op.getIndex(), meeting.count)});
    meet(Opcode::Collective, std::move(meeting));
  }

  void translate(ir::StoreMatricesOp op) {
    const int32_t count = lengthOf(op.getValue());
    Meeting meeting = meetingOf(op);
    const Register row = meeting.result = assembler_.allocate(count);
    meet(Opcode::Collective, std::move(meeting));
    assembler_.emit({.opcode = Opcode::Store, .a = row, .detail = addPacket(op, op.getView(), op.getIndex(), count)});
  }

  template <class Op>
  void translatePhase(Op op, std::optional<Register> parity) {
    Meeting meeting = meetingOf(op);
    meeting.phase = {buffers_.at(op.getPipeline().getDefiningOp()), op.getFull(), assembler_[op.getStage()], parity};
    meet(Opcode::Collective, std::move(meeting));
  }
  void translate(ir::AwaitPhaseOp op) { translatePhase(op, assembler_[op.getParity()]); }
  void translate(ir::ArriveOp op) { translatePhase(op, std::nullopt); }

  llvm::DenseMap<mlir::Operation*, Register> parameters_;
  llvm::DenseMap<mlir::Operation*, int32_t> buffers_;
  Register origin_ = 0;  // the view of a whole buffer
  int32_t prologueEnd_ = 0;
  bool inBody_ = false;
};

}  // namespace

Program translate(mlir::ModuleOp module) {
  mlir::func::FuncOp kernel = ir::kernelOf(module);
  if (!kernel || kernel.isExternal() || kernel.getNumArguments() != 0 || !kernel->hasAttr(ir::kThreadsAttr) ||
      !kernel->hasAttr(ir::kSharedBytesAttr)) {
    reject(module.getLoc(), "a module without a kernel that is laid out");
  }
  Program program;
  Translator(program).translateKernel(kernel);
  return program;
}

}  // namespace tenon::simulator
