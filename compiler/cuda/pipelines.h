// Prints what joins producers and consumers: the barriers of pipelines, and tensor copies.
#pragma once

#include <set>

#include "compiler/cuda/pointers.h"
#include "contracts/tensor_map.h"

namespace tenon::cuda {

class Pipelines {
 public:
  Pipelines(mlir::func::FuncOp kernel, Body& body, const Printed& values)
      : kernel_(kernel), body_(body), values_(values) {}

  // Adds a parameter for each tensor map that the kernel needs.
  void declareMaps(std::vector<std::string>& parameters);
  const std::vector<TensorMap>& maps() const { return maps_; }

  // All threads of the block run this, before their roles part.
  void emitStart();

  void emit(ir::AwaitPhaseOp op);
  void emit(ir::ArriveOp op);
  void emit(ir::TensorCopyOp op);

 private:
  const Code& scalarOf(mlir::Value value) const { return values_.at(value).front(); }
  std::string barrierOf(mlir::Operation* pipeline, mlir::Value stage, bool isFull) const;
  TensorMap mapOf(ir::TensorCopyOp op) const;

  mlir::func::FuncOp kernel_;
  Body& body_;
  const Printed& values_;
  std::vector<TensorMap> maps_;
  std::vector<std::string> mapNames_;
  // The barriers, full or not, behind loads and stores of single threads. One lane could arrive for its warp there too,
  // but `ptxas` drops the warp's barrier before that, and compute-sanitizer then sees a race.
  std::set<std::pair<mlir::Operation*, bool>> byEachThread_;
};

}  // namespace tenon::cuda
