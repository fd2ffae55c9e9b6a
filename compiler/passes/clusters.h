// The rules of distributed arrays and multicast pipelines that need no proof.
#pragma once

#include <mlir/Dialect/Func/IR/FuncOps.h>

namespace tenon {

void checkClusters(mlir::func::FuncOp kernel);

}  // namespace tenon
