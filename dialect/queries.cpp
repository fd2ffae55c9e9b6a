// Reads shapes, parameters and source locations off the IR.
#include "dialect/queries.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/TypeUtilities.h>

#include "dialect/clusters.h"

namespace tenon::ir {
namespace {

void appendTrace(mlir::Location location, std::vector<Location>& trace) {
  if (auto call = mlir::dyn_cast<mlir::CallSiteLoc>(location)) {
    appendTrace(call.getCallee(), trace);
    appendTrace(call.getCaller(), trace);
  } else if (auto name = mlir::dyn_cast<mlir::NameLoc>(location)) {
    appendTrace(name.getChildLoc(), trace);
  } else if (auto fused = mlir::dyn_cast<mlir::FusedLoc>(location)) {
    appendTrace(fused.getLocations().front(), trace);
  } else if (auto range = mlir::dyn_cast<mlir::FileLineColRange>(location)) {
    const auto column = static_cast<int>(range.getStartColumn());
    trace.push_back({range.getFilename().str(), static_cast<int>(range.getStartLine()), column,
                     std::max(1, static_cast<int>(range.getEndColumn()) - column)});
  }
}

Diagnostic diagnoseAt(Rule rule, llvm::ArrayRef<Location> trace, std::string message) {
  Diagnostic diagnostic{.rule = rule, .location = trace.front(), .message = std::move(message)};
  for (const Location& call : trace.drop_front()) diagnostic.notes.push_back({call, "called from here"});
  return diagnostic;
}

template <class Op>
ViewShape shapeOfRoot(Op op, size_t dropped) {
  return {op, op.getNameAttr(), op.getExtents().drop_front(dropped), op.getStrides().drop_front(dropped)};
}

}  // namespace

mlir::func::FuncOp kernelOf(mlir::ModuleOp module) {
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (function.isPublic()) return function;
  }
  return {};
}

int64_t threadsOf(mlir::func::FuncOp kernel) { return kernel->getAttrOfType<mlir::IntegerAttr>(kThreadsAttr).getInt(); }

int64_t sharedBytesOf(mlir::func::FuncOp kernel) {
  return kernel->getAttrOfType<mlir::IntegerAttr>(kSharedBytesAttr).getInt();
}

std::vector<mlir::Operation*> parametersOf(mlir::func::FuncOp kernel) {
  std::vector<mlir::Operation*> parameters;
  for (mlir::Operation& op : kernel.getOps()) {
    if (mlir::isa<ArgumentOp, OperandOp>(op)) parameters.push_back(&op);
  }
  return parameters;
}

bool hasBulkCopies(mlir::Operation* scope) {
  const auto stopAtBulk = [](CopyAsyncOp copy) {
    return copy.getBulk() ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return scope->walk(stopAtBulk).wasInterrupted();
}

std::optional<int64_t> launchCountOf(mlir::Operation* op, llvm::StringRef name) {
  auto kernel = mlir::isa<mlir::func::FuncOp>(op) ? mlir::cast<mlir::func::FuncOp>(op)
                                                  : op->getParentOfType<mlir::func::FuncOp>();
  const auto launches = kernel.getOps<LaunchOp>();
  mlir::Operation* holder = launches.empty() ? kernel.getOperation() : (*launches.begin()).getOperation();
  const auto count = holder->getAttrOfType<mlir::IntegerAttr>(name);
  return count ? std::optional(count.getInt()) : std::nullopt;
}

bool awaitsPrevious(mlir::func::FuncOp kernel) {
  return kernel.walk([](AwaitPreviousOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

bool isUnbounded(mlir::scf::ForOp loop) {
  return mlir::getConstantIntValue(loop.getLowerBound()) == 0 && mlir::getConstantIntValue(loop.getStep()) == 1 &&
         mlir::getConstantIntValue(loop.getUpperBound()) == INT64_MAX && loop.getInductionVar().use_empty();
}

ViewAccesses accessesOf(mlir::Operation* op) {
  auto instruction = mlir::dyn_cast<Instruction>(op);
  return instruction ? instruction.getViewAccesses() : ViewAccesses();
}

Scope scopeOf(mlir::Operation* op) {
  auto instruction = mlir::dyn_cast<Instruction>(op);
  return instruction ? instruction.getScope() : Scope::Thread;
}

Sharing sharingOf(mlir::Operation* op) {
  auto instruction = mlir::dyn_cast<Instruction>(op);
  return instruction ? instruction.getSharing() : Sharing::None;
}

bool isBarrier(mlir::Operation* op) {
  auto instruction = mlir::dyn_cast<Instruction>(op);
  return instruction && instruction.ordersMemory();
}

std::string nounOf(mlir::Operation* op) {
  if (isClusterBarrier(op)) return "cluster barrier";
  if (isBarrier(op)) return scopeOf(op) == Scope::Warp ? "warp barrier" : "barrier";
  if (mlir::isa<TileProductOp, AwaitProductOp>(op)) return "dot";
  if (mlir::isa<AcquireOp, AwaitPhaseOp, ArriveOp>(op)) return "produce";
  return sharingOf(op) == Sharing::Exchanged ? "shuffle" : op->getName().stripDialect().str();
}

int64_t lengthOf(mlir::Type type) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

int64_t bytesOf(mlir::Type type) {
  return lengthOf(type) * mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

ViewShape shapeOf(mlir::Value view) {
  size_t dropped = 0;
  for (; auto subview = view.getDefiningOp<SubviewOp>(); ++dropped) view = subview.getView();
  if (auto operand = view.getDefiningOp<OperandOp>()) return shapeOfRoot(operand, dropped);
  if (auto shared = view.getDefiningOp<SharedOp>()) return shapeOfRoot(shared, dropped);
  return {};
}

mlir::Location toMlir(mlir::MLIRContext* context, const Location& location) {
  return mlir::FileLineColRange::get(mlir::StringAttr::get(context, location.file), location.line, location.column,
                                     location.column + location.length);
}

std::vector<Location> traceOf(mlir::Location location) {
  std::vector<Location> trace;
  appendTrace(location, trace);
  if (trace.empty()) trace.emplace_back();
  return trace;
}

std::string variableOf(mlir::Location location) {
  while (auto call = mlir::dyn_cast<mlir::CallSiteLoc>(location)) location = call.getCallee();
  auto name = mlir::dyn_cast<mlir::NameLoc>(location);
  return name ? name.getName().str() : std::string();
}

Diagnostic diagnose(Rule rule, mlir::Location location, std::string message) {
  return diagnoseAt(rule, traceOf(location), std::move(message));
}

Diagnostic diagnose(RequireOp op, llvm::ArrayRef<int64_t> values) { return diagnose(wordingOf(op), values); }

RequireWording wordingOf(RequireOp op) {
  std::vector<std::string> variables;
  for (const mlir::StringAttr name : op.getPredicate().getVariables()) variables.push_back(name.str());
  return {.rule = findRule(op.getRule()).value_or(Rule::Assertion),
          .owner = std::optional<std::string>(op.getOwner()),
          .text = op.getPredicate().getText().str(),
          .variables = std::move(variables),
          .trace = traceOf(op.getLoc())};
}

Diagnostic diagnose(const RequireWording& wording, llvm::ArrayRef<int64_t> values) {
  const auto& [rule, owner, text, variables, trace] = wording;
  std::vector<std::string> bindings;
  for (const auto& [name, value] : llvm::zip(variables, values)) bindings.push_back(concat(name, " = ", value));
  // An assertion has only its truth here, and a `tenon.print` for its values.
  const std::string suffix = bindings.empty() || rule == Rule::Assertion ? "" : " (" + join(bindings) + ")";
  // The text of a rule of the language is its message.
  if (!owner) return diagnoseAt(rule, trace, text + suffix);

  const std::string requirement = concat(*owner, " requires ", text);
  if (trace.size() == 1) return diagnoseAt(rule, trace, requirement + suffix);
  Diagnostic diagnostic =
      diagnoseAt(rule, llvm::ArrayRef(trace).drop_front(), concat("this call breaks ", text, suffix));
  diagnostic.notes.insert(diagnostic.notes.begin(), {trace.front(), requirement});
  return diagnostic;
}

}  // namespace tenon::ir
