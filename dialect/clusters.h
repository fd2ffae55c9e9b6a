// Questions about a kernel's clusters: aligned runs of blocks along x, which run at one time and can meet.
#pragma once

#include "dialect/queries.h"

namespace tenon::ir {

// On a `tenon.launch`, and after `tenon-lay-out` on the kernel: how many blocks a cluster has.
inline constexpr llvm::StringLiteral kClusterAttr = "tenon.cluster";
// On a `tenon.shared`: a mark that its first axis counts the cluster's blocks, each of which holds its own part.
inline constexpr llvm::StringLiteral kDistributedAttr = "tenon.distributed";
// On a `tenon.subview` of such an array, after `tenon-join-clusters`: a mark that it is the block's own part.
inline constexpr llvm::StringLiteral kOwnPartAttr = "tenon.own_part";
// On the barrier at a kernel's start: a mark that it orders no memory, and only tells that all blocks have started. If
// an `await_previous` has the mark too, the threads arrive at the barrier, and wait for the others there.
inline constexpr llvm::StringLiteral kRollCallAttr = "tenon.roll_call";
// On a pipeline: a mark that all blocks of a cluster copy the same tiles into it, and so can share that work.
inline constexpr llvm::StringLiteral kMulticastAttr = "tenon.multicast";

// Of the kernel that is the op or holds it; 1 without clusters.
int64_t clusterSizeOf(mlir::Operation* op);

inline bool isDistributed(mlir::Operation* root) { return root != nullptr && root->hasAttr(kDistributedAttr); }
inline bool isMulticast(mlir::Operation* root) { return root != nullptr && root->hasAttr(kMulticastAttr); }
// Whether it is an array that only one block can reach.
inline bool isOfBlock(mlir::Operation* root) { return mlir::isa<SharedOp>(root) && !isDistributed(root); }

// The extents of what one block holds of a shared array.
inline mlir::ValueRange ownExtentsOf(SharedOp array) {
  return array.getExtents().drop_front(isDistributed(array) ? 1 : 0);
}

inline bool isClusterBarrier(mlir::Operation* op) {
  auto barrier = mlir::dyn_cast<BarrierOp>(op);
  return barrier && barrier.getCluster();
}

// Whether an instruction's team in each block of a cluster must run it together with those of the others.
bool spansCluster(mlir::Operation* op);

}  // namespace tenon::ir
