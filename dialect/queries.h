// Questions that the passes, the emitter and the simulator all ask of a kernel's IR.
#pragma once

#include <string>
#include <vector>

#include "contracts/diagnostic.h"
#include "dialect/dialect.h"

namespace tenon::ir {

// On a kernel: a description of its instance, and a mark if it runs a motif alone.
inline constexpr llvm::StringLiteral kInstanceAttr = "tenon.instance";
inline constexpr llvm::StringLiteral kAloneAttr = "tenon.alone";
// On a `tenon.argument`: marks of a dimension, and of one that the kernel is specialized on.
inline constexpr llvm::StringLiteral kDimensionAttr = "tenon.dimension";
inline constexpr llvm::StringLiteral kSpecializedAttr = "tenon.specialized";
// On a `tenon.shared`, until `tenon-swizzle`: how many bytes of each row a warp reads at once.
inline constexpr llvm::StringLiteral kSwizzleAttr = "tenon.swizzle";
// On a `tenon.shared`, after `tenon-overlay`: where it lies among the arrays that take turns in the same bytes.
inline constexpr llvm::StringLiteral kSidesAttr = "tenon.sides";
// On a `tenon.operand`: a mark that earlier work in the stream does not write it.
inline constexpr llvm::StringLiteral kStableAttr = "tenon.stable";
// On a `tenon.operand`: the caller's promises about its values, and a mark that those are unsigned.
inline constexpr llvm::StringLiteral kDistinctAttr = "tenon.distinct";
inline constexpr llvm::StringLiteral kSortedAttr = "tenon.sorted";
inline constexpr llvm::StringLiteral kUnsignedAttr = "tenon.unsigned";
// On a read-only `tenon.operand`: the name of an output that may have its memory.
inline constexpr llvm::StringLiteral kOverwriterAttr = "tenon.overwriter";
// On a `tenon.launch`: a mark that the contract, and no proof, keeps the block's shared memory within its limit.
inline constexpr llvm::StringLiteral kFitsSharedAttr = "tenon.fits_shared";
// On a kernel: a mark that its grid takes several launches, each of which is told where it starts.
inline constexpr llvm::StringLiteral kLongGridAttr = "tenon.long_grid";
// On a `tenon.operand` of a reference: a mark that the op's judge sees it, so that the body need not write it.
inline constexpr llvm::StringLiteral kJudgedAttr = "tenon.judged";
// On a `tenon.launch`, and after `tenon-lay-out` on the kernel: how many blocks should fit one multiprocessor.
inline constexpr llvm::StringLiteral kResidentAttr = "tenon.resident";
// On a `tenon.operand` that is a plane of a tiled format: its index. Its base is a multiple of kMatrixAlignment. The
// first plane has its parameter's name, and the others are called `parameter.plane`.
inline constexpr llvm::StringLiteral kPlaneAttr = "tenon.plane";
// Attributes that `tenon-lay-out` leaves on a kernel.
inline constexpr llvm::StringLiteral kThreadsAttr = "tenon.threads";
inline constexpr llvm::StringLiteral kSharedBytesAttr = "tenon.shared_bytes";

// Bulk copies and prefetches move whole pieces of this many bytes, from addresses that are multiples of it.
inline constexpr int64_t kBulkAlignment = 16;
inline constexpr int64_t kMaxBulkBytes = 65536;
inline bool isBulkSize(int64_t bytes) { return bytes > 0 && bytes <= kMaxBulkBytes && bytes % kBulkAlignment == 0; }
// In a kernel with bulk copies, each warp has this many barriers of 8 bytes at the end of the arena.
inline constexpr int64_t kCopyBarriers = 8;
inline constexpr int64_t kCopyBarrierBytes = 8 * kCopyBarriers;

// The module's public function.
mlir::func::FuncOp kernelOf(mlir::ModuleOp module);

int64_t threadsOf(mlir::func::FuncOp kernel);
int64_t sharedBytesOf(mlir::func::FuncOp kernel);
// An attribute of the launch of the kernel that is the op or holds it, before or after `tenon-lay-out`.
std::optional<int64_t> launchCountOf(mlir::Operation* op, llvm::StringRef name);

// The `tenon.argument` and `tenon.operand` ops, in the order in which a launch passes their values.
std::vector<mlir::Operation*> parametersOf(mlir::func::FuncOp kernel);

bool hasBulkCopies(mlir::Operation* scope);
bool awaitsPrevious(mlir::func::FuncOp kernel);
inline bool hasPromise(OperandOp operand) { return operand->hasAttr(kDistinctAttr) || operand->hasAttr(kSortedAttr); }
// Whether a view's root is an operand whose memory keeps its values while the kernel runs.
inline bool isConstant(mlir::Operation* root) {
  auto operand = mlir::dyn_cast<OperandOp>(root);
  return operand && !operand.isWritten() && !operand->hasAttr(kOverwriterAttr);
}
// Whether it is a `while`: only a `tenon.stop_if` ends it.
bool isUnbounded(mlir::scf::ForOp loop);

// These take any op. One that is no instruction accesses nothing, and each thread runs it by itself.
ViewAccesses accessesOf(mlir::Operation* op);
Scope scopeOf(mlir::Operation* op);
Sharing sharingOf(mlir::Operation* op);
bool isBarrier(mlir::Operation* op);
// What a message calls an instruction.
std::string nounOf(mlir::Operation* op);

// Whether it is a plane after the first, for which a request has no argument of its own.
inline bool isLaterPlane(OperandOp operand) { return operand.getName().contains('.'); }

// The size of a scalar or a vector in memory.
int64_t bytesOf(mlir::Type type);

struct ViewShape {
  mlir::Operation* root = nullptr;  // a `tenon.operand` or `tenon.shared`; null for a motif's parameter
  mlir::StringAttr name = {};
  mlir::ValueRange extents = {};
  mlir::ValueRange strides = {};  // of each axis but the last, in elements
};

ViewShape shapeOf(mlir::Value view);

// An op's location is its range in the source, inside a name if it defines a variable, inside the calls that were
// inlined.
mlir::Location toMlir(mlir::MLIRContext* context, const Location& location);
// The op's own place, then each call that led there, innermost first. Never empty.
std::vector<Location> traceOf(mlir::Location location);
// The variable that holds the op's result in the source; empty if there is none.
std::string variableOf(mlir::Location location);

// A finding at the op's own place, with a note for each call that led there.
Diagnostic diagnose(Rule rule, mlir::Location location, std::string message);
// The finding of a `tenon.require` that fails for these values. A motif's predicate is reported at the call.
Diagnostic diagnose(RequireOp op, llvm::ArrayRef<int64_t> values);

// What the finding of a `tenon.require` needs, in a form that outlives the IR.
struct RequireWording {
  Rule rule;
  std::optional<std::string> owner;
  std::string text;
  std::vector<std::string> variables;
  std::vector<Location> trace;
};

RequireWording wordingOf(RequireOp op);
Diagnostic diagnose(const RequireWording& wording, llvm::ArrayRef<int64_t> values);

}  // namespace tenon::ir
