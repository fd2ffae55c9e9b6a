// How long each slot of a pipeline is in use, and the rules that keep pipelines free of deadlocks.
//
// A source is one sequence, which fills each slot before it reads it. If no pipeline ever has more slots in use than
// it has stages, that sequence is one way for producers and consumers to finish. Each of them only waits for the other
// to come further, and what it does depends on no timing. So every other way finishes too.
#pragma once

#include "dialect/dialect.h"

namespace tenon {

// For each `tenon.acquire`: the last op of its block that fills or reads the slot, or that holds one which does.
llvm::MapVector<mlir::Operation*, mlir::Operation*> lastUsesOfSlots(mlir::func::FuncOp kernel);

// Throws a `type` or a `deadlock` error at the first op that breaks a rule. That all threads take the same slots is for
// the prover to show.
void checkPipelines(mlir::func::FuncOp kernel);

}  // namespace tenon
