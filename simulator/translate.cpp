// Translates a kernel's control flow, parameters, memory accesses and collectives.
#include "simulator/translate.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/TypeUtilities.h>

#include "simulator/assembler.h"
#include "simulator/collectives.h"

namespace tenon::simulator {
namespace {

namespace scf = mlir::scf;

Site siteOf(mlir::Operation* op) { return ir::diagnose(Rule::Usage, op->getLoc(), ""); }

template <class Item>
int32_t append(std::vector<Item>& items, Item item) {
  items.push_back(std::move(item));
  return static_cast<int32_t>(items.size() - 1);
}

// In rounds of one thread. Where threads meet in the loop, they all run that long before one can give up.
constexpr int64_t kMostWhileRounds = int64_t{1} << 26;

bool holdsFloats(mlir::Value value) { return mlir::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(value.getType())); }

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

class Translator {
 public:
  explicit Translator(Program& program) : program_(program), assembler_(program) {}

  void translateKernel(mlir::func::FuncOp kernel) {
    program_.threads = static_cast<int>(ir::threadsOf(kernel));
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
  void translateBlock(mlir::Block& block) {
    for (mlir::Operation& op : block.without_terminator()) {
      if (translatePure(&op, assembler_)) continue;
      if (ir::scopeOf(&op) != ir::Scope::Thread) {
        translateCollective(&op);
        continue;
      }
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case<scf::IfOp, scf::ForOp, ir::StopIfOp, ir::RequireOp, ir::ArgumentOp, ir::ThreadOp, ir::BlockIndexOp,
                ir::OperandOp, ir::SharedOp, ir::SubviewOp, ir::AlignmentOp, ir::LoadOp, ir::StoreOp, ir::CopyAsyncOp,
                ir::CommitCopiesOp, ir::WaitCopiesOp, ir::PrefetchOp, ir::AtomicOp, ir::PrintOp>(
              [&](auto known) { translate(known); })
          .Case<ir::ReleaseNextOp, ir::AwaitPreviousOp>([](auto) {})  // see overlap.h
          .Default([](mlir::Operation* other) {
            reject(other->getLoc(), "the op '", other->getName().getStringRef().str(), "'");
          });
    }
  }

  // Control flow.

  // Assigns all values at once: a loop may yield one carried value, or a part of it, in the place of another. The
  // targets' registers are consecutive.
  void assign(mlir::ValueRange targets, mlir::ValueRange values) {
    std::vector<Register> sources = assembler_.registersOf(values);
    for (auto [source, target] : llvm::zip(sources, targets)) {
      const bool overwritten = source >= assembler_[targets.front()] && source < assembler_[target];
      if (!overwritten) continue;
      const Register saved = assembler_.allocate(lengthOf(target));
      assembler_.move(saved, source, lengthOf(target));
      source = saved;
    }
    for (auto [source, target] : llvm::zip(sources, targets)) {
      assembler_.move(assembler_[target], source, lengthOf(target));
    }
  }

  void translateRegion(mlir::Block& block, mlir::ValueRange results) {
    translateBlock(block);
    assign(results, block.getTerminator()->getOperands());
  }

  int32_t jumpForward(Opcode opcode, Register condition = 0) {
    return append(program_.code, {.opcode = opcode, .a = condition});
  }
  void land(int32_t jump) { program_.code[jump].detail = assembler_.here(); }

  void translate(scf::IfOp op) {
    for (const mlir::Value result : op.getResults()) assembler_.define(result);
    int32_t jump = jumpForward(Opcode::JumpUnless, assembler_[op.getCondition()]);
    translateRegion(*op.thenBlock(), op.getResults());
    if (op.elseBlock() != nullptr) {
      land(std::exchange(jump, jumpForward(Opcode::Jump)));
      translateRegion(*op.elseBlock(), op.getResults());
    }
    land(jump);
  }

  void translate(scf::ForOp op) {
    if (op.getUnsignedCmp()) reject(op.getLoc(), "a loop with unsigned bounds");
    for (auto [result, carried] : llvm::zip(op.getResults(), op.getRegionIterArgs())) {
      assembler_.alias(carried, assembler_.define(result));
    }
    assign(op.getResults(), op.getInitArgs());
    const Register round = assembler_.allocate(1);
    const int32_t loop = append(program_.loops, {.induction = assembler_.define(op.getInductionVar()),
                                                 .round = round,
                                                 .lower = assembler_[op.getLowerBound()],
                                                 .upper = assembler_[op.getUpperBound()],
                                                 .step = assembler_[op.getStep()],
                                                 .body = assembler_.here() + 1,
                                                 .exit = 0,
                                                 .site = siteOf(op)});
    assembler_.emit({.opcode = Opcode::EnterLoop, .detail = loop});
    const std::vector<int32_t> outerStops = std::exchange(stops_, {});
    const size_t meetings = program_.meetings.size();
    rounds_.push_back(round);
    translateRegion(*op.getBody(), op.getResults());
    rounds_.pop_back();
    assembler_.emit({.opcode = Opcode::RepeatLoop, .detail = loop});
    program_.loops[loop].exit = assembler_.here();
    if (ir::isUnbounded(op))
      program_.loops[loop].mostRounds = kMostWhileRounds / (program_.meetings.size() > meetings ? program_.threads : 1);
    for (const int32_t stop : std::exchange(stops_, outerStops)) land(stop);
  }

  void translate(ir::StopIfOp op) {
    if (op.stopsLoop()) stops_.push_back(jumpForward(Opcode::JumpIf, assembler_[op.getCondition()]));
  }

  void translate(ir::RequireOp op) {
    const auto diagnose = [wording = ir::wordingOf(op)](std::span<const int64_t> values) {
      return ir::diagnose(wording, {values.data(), values.size()});
    };
    const int32_t requirement = append(program_.requirements, {op.getPredicate().getFormula().vec(),
                                                               assembler_.registersOf(op.getValues()), diagnose});
    assembler_.emit({.opcode = Opcode::Require, .detail = requirement});
  }

  void translate(ir::PrintOp op) {
    Printout printout{.texts = {}, .items = {}, .explains = op.getExplains()};
    for (const llvm::StringRef text : op.getTexts().getAsValueRange<mlir::StringAttr>())
      printout.texts.push_back(text.str());
    for (const auto& [value, isUnsigned] : llvm::zip_equal(op.getValues(), op.getAreUnsigned())) {
      printout.items.push_back({assembler_[value], lengthOf(value), scalarOf(value), holdsFloats(value), isUnsigned,
                                mlir::isa<mlir::VectorType>(value.getType())});
    }
    assembler_.emit({.opcode = Opcode::Print, .detail = append(program_.printouts, std::move(printout))});
  }

  // What a launch gives.

  Register parameterOf(mlir::Operation* op) const {
    if (!parameters_.contains(op)) reject(op->getLoc(), "a parameter inside a branch or a loop");
    return parameters_.at(op);
  }

  void translate(ir::ArgumentOp op) { assembler_.alias(op.getResult(), parameterOf(op)); }
  void translate(ir::ThreadOp op) { assembler_.alias(op.getResult(), kThreadRegister); }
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
    const int64_t bytes = empty ? 0 : span * ir::bytesOf(op.getType().getElement());
    const auto offset = static_cast<int64_t>(op.getOffset().value_or(-1));
    if (offset < 0 || bytes > program_.sharedBytes - offset) reject(op.getLoc(), "a shared array outside the arena");
    addBuffer(op.getResult(), Buffer::Kind::Shared, assembler_.constant(offset));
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
    assembler_.emit({.opcode = Opcode::CopyAsync, .detail = addPacket(op, op.getTarget(), op.getTargetIndex(), count)});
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

  void translateCollective(mlir::Operation* op) {
    Meeting meeting{rounds_, siteOf(op), ir::nounOf(op), static_cast<int>(ir::scopeOf(op)), ir::isBarrier(op)};
    for (const mlir::Value operand : op->getOperands()) {
      meeting.operands.push_back(assembler_[operand]);
      meeting.types.push_back(mlir::isa<ir::ViewType>(operand.getType()) ? Scalar{} : scalarOf(operand));
    }
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      if (access.kind != ir::ViewAccess::Kind::Read || access.index != nullptr || meeting.access >= 0)
        reject(op->getLoc(), "a collective that does more than read one whole row");
      meeting.access = addAccess(op, access.view, origin_, static_cast<int32_t>(access.count));
    }
    for (const mlir::Value result : op->getResults()) {
      meeting.compute = findCollective(op->getName().stripDialect());
      if (meeting.compute == nullptr || op->getNumResults() > 1) reject(op->getLoc(), "the collective ", meeting.noun);
      meeting.isFloat = holdsFloats(result);
      meeting.result = assembler_.define(result);
      meeting.count = lengthOf(result);
    }
    meet(Opcode::Collective, std::move(meeting));
  }

  Program& program_;
  Assembler assembler_;
  llvm::DenseMap<mlir::Operation*, Register> parameters_;
  llvm::DenseMap<mlir::Operation*, int32_t> buffers_;
  Register origin_ = 0;           // the view of a whole buffer
  std::vector<Register> rounds_;  // of the loops around the op at hand
  std::vector<int32_t> stops_;    // the jumps out of the innermost of them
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
