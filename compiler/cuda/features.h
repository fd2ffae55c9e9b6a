// What a kernel as a whole uses, where that changes how its single ops are printed.
#pragma once

#include <optional>

#include <llvm/ADT/DenseSet.h>

#include "dialect/dialect.h"

namespace tenon::cuda {

struct Features {
  explicit Features(mlir::func::FuncOp kernel);

  bool hasSmallCopies = false;
  bool hasBulkCopies = false;
  bool hasWgmma = false;
  // A caller who breaks a promise can cause races, and a load must then still have one value.
  bool hasPromises = false;
  // Whether the lanes of each warp surely reach every commit and every wait together.
  bool waitsTogether = false;
  // Bulk copies and wgmma reach shared memory through the async proxy, which sees other writes only after a fence.
  // These say whether stores or small copies write an array that wgmma reads, and one that bulk copies write.
  bool fencesTiles = false;
  bool fencesBulkTargets = false;
  // Without a fence, these bulk copies could overtake a load of their target. A barrier of the block waits for loads,
  // but one of the warp does not.
  llvm::DenseSet<mlir::Operation*> copiesAfterLoads;
};

// How many warps share the quotient, if the op divides the thread's index by a multiple of 32.
std::optional<int64_t> warpsPerQuotient(mlir::Operation* op);

// Whether the branch starts copies in a loop, right after a warp barrier. `ptxas` would move the work on what the warp
// has just loaded in front of them.
bool refillsAfterLoads(mlir::scf::IfOp branch);

}  // namespace tenon::cuda
