// Questions about a kernel's pipelines. pipeline_ops.td shows their two forms.
#pragma once

#include "dialect/queries.h"

namespace tenon::ir {

// On a `tenon.shared`: a mark that it is a pipeline, and after `tenon-lay-out` the offset of its barriers.
inline constexpr llvm::StringLiteral kPipelineAttr = "tenon.pipeline";
inline constexpr llvm::StringLiteral kBarriersAttr = "tenon.barriers";
// On a `tenon.launch`, and after `tenon-lay-out` on the kernel: how many threads it has beyond its own, to fill slots.
inline constexpr llvm::StringLiteral kProducersAttr = "tenon.producers";
// On a `tenon.launch`: the registers that each of those keeps.
inline constexpr llvm::StringLiteral kProducerRegistersAttr = "tenon.producer_registers";

// A stage's two barriers.
inline constexpr int64_t kStageBarrierBytes = 16;

inline bool isPipeline(mlir::Operation* root) { return root != nullptr && root->hasAttr(kPipelineAttr); }
int64_t stagesOf(mlir::Value pipeline);

// Of the kernel that is the op or holds it; 0 if it has none.
int64_t producersOf(mlir::Operation* op);

// The index of the stage that a view of a pipeline lies in; null for any other view.
mlir::Value stageOf(mlir::Value view);

// These are for the form of one sequence, and give null where there is no such op.
AcquireOp slotOf(mlir::Value view);
// The slot that this branch fills.
AcquireOp slotFilledBy(mlir::Operation* op);
// The slot that a branch around the op fills.
AcquireOp slotFilledAround(mlir::Operation* op);

// Whether it is the `block.size` of code that fills a slot.
inline bool countsProducers(GridSizeOp size) { return size.getAxis() == 3 && slotFilledAround(size); }

// How many threads must run an instruction together; 0 for the block.
int64_t teamOf(mlir::Operation* op);

}  // namespace tenon::ir
