// Finds each barrier's address, and each copy's tensor map.
#include "compiler/cuda/pipelines.h"

#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "contracts/text.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"
#include "dialect/tiles.h"

namespace tenon::cuda {
namespace {

int64_t barriersOf(mlir::Operation* pipeline) {
  return pipeline->getAttrOfType<mlir::IntegerAttr>(ir::kBarriersAttr).getInt();
}

// How many blocks share the filling of each slot.
int64_t sharersOf(mlir::Operation* pipeline) { return ir::isMulticast(pipeline) ? ir::clusterSizeOf(pipeline) : 1; }

}  // namespace

// A contract can have made the stride a constant.
TensorMap Pipelines::mapOf(ir::TensorCopyOp op) const {
  const mlir::Value stride = ir::shapeOf(op.getSource()).strides.front();
  const std::optional<int64_t> constant = mlir::getConstantIntValue(stride);
  const std::vector<mlir::Operation*> parameters = ir::parametersOf(kernel_);
  const auto bytes = static_cast<uint64_t>(ir::bytesOf(op.getSource().getType().getElement()));
  return {.parameter =
              constant ? -1 : static_cast<int>(llvm::find(parameters, stride.getDefiningOp()) - parameters.begin()),
          .strideBytes = static_cast<int64_t>(constant.value_or(1) * bytes),
          .rows = static_cast<int>(op.getRows() / sharersOf(ir::shapeOf(op.getTarget()).root)),
          .bytes = static_cast<int>(ir::panelBytesOf(ir::shapeOf(op.getTarget()).root))};
}

void Pipelines::declareMaps(std::vector<std::string>& parameters) {
  kernel_.walk([&](ir::TensorCopyOp op) {
    if (llvm::is_contained(maps_, mapOf(op))) return;
    maps_.push_back(mapOf(op));
    mapNames_.push_back(body_.claim(ir::shapeOf(op.getSource()).name.str() + "_map"));
    parameters.push_back("\n    const __grid_constant__ TensorMap " + mapNames_.back());
  });
}

void Pipelines::emitStart() {
  const int64_t producers = ir::producersOf(kernel_);
  if (producers == 0) return;
  kernel_.walk([&](mlir::Operation* op) {
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      if (!access.isTile() && access.kind != ir::ViewAccess::Kind::Copy)
        byEachThread_.emplace(ir::shapeOf(access.view).root, access.writes());
    }
  });
  body_.open("if (threadIdx.x == 0)");
  for (const std::string& name : mapNames_) body_.line(concat("prefetch_map(", name, ");"));
  for (ir::SharedOp array : kernel_.getOps<ir::SharedOp>()) {
    if (!ir::isPipeline(array)) continue;
    const auto arrivals = [&](int64_t threads, bool isFull) {
      return byEachThread_.contains({array, isFull}) ? threads : threads / 32;
    };
    body_.line(concat("start_pipeline(", barriersOf(array), ", ", ir::stagesOf(array), ", ", arrivals(producers, true),
                      ", ", sharersOf(array) * arrivals(ir::threadsOf(kernel_) - producers, false), ");"));
  }
  body_.close();
  body_.line("__syncthreads();");
}

std::string Pipelines::barrierOf(mlir::Operation* pipeline, mlir::Value stage, bool isFull) const {
  return concat("barrier_at(", barriersOf(pipeline) + (isFull ? 0 : ir::kStageBarrierBytes / 2), ", ",
                scalarOf(stage).text, ")");
}

void Pipelines::emit(ir::AwaitPhaseOp op) {
  body_.line(concat("await_phase(", barrierOf(op.getPipeline().getDefiningOp(), op.getStage(), op.getFull()), ", ",
                    scalarOf(op.getParity()).text, ");"));
  mlir::Operation* pipeline = op.getPipeline().getDefiningOp();
  if (!op.getFull() && sharersOf(pipeline) > 1 && byEachThread_.contains({pipeline, false}))
    body_.line("fence_cluster();");
}

void Pipelines::emit(ir::ArriveOp op) {
  mlir::Operation* pipeline = op.getPipeline().getDefiningOp();
  const std::string barrier = barrierOf(pipeline, op.getStage(), op.getFull());
  if (op.getAfterCopies()) body_.line(concat("hold_for_copies(", barrier, ");"));
  const char* who = byEachThread_.contains({pipeline, op.getFull()}) ? "thread" : "warp";
  const bool isInAll = sharersOf(pipeline) > 1 && !op.getFull();
  body_.line(
      concat("arrive_", who, isInAll ? concat("_in_cluster<", sharersOf(pipeline), ">") : "", "(", barrier, ");"));
}

void Pipelines::emit(ir::TensorCopyOp op) {
  const TensorMap map = mapOf(op);
  const ir::ViewShape target = ir::shapeOf(op.getTarget());
  const auto text = [&](mlir::Value value) { return scalarOf(value).text; };
  const int64_t sharers = sharersOf(target.root);
  body_.line(concat(sharers > 1 ? concat("multicast_tensor<", sharers, ", ") : "copy_tensor<", map.rows, ", ",
                    op.getColumns(), ", ", layoutOf(op.getTarget()), ">(",
                    mapNames_[llvm::find(maps_, map) - maps_.begin()], ", ",
                    barrierOf(target.root, ir::stageOf(op.getTarget()), true), ","));
  body_.line(concat("    ", text(op.getTarget()), ", ", text(op.getTargetRow()), ", ", text(op.getTargetColumn()), ", ",
                    text(op.getSource()), ", ", text(ir::shapeOf(op.getSource()).strides.front()), ", ",
                    text(op.getSourceRow()), ", ", text(op.getSourceColumn()), ", ", text(op.getRowsLeft()), ", ",
                    text(op.getColumnsLeft()), ");"));
}

}  // namespace tenon::cuda
