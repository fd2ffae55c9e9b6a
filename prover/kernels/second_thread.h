// A second thread of the same launch.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

// Turns the model's terms into those of another thread, at a moment of its own. Two threads that compute an opaque
// value from the same things get the same value, which is how a load from a uniform address is uniform.
Substitution makeSecondThread(KernelModel& model, bool isInSameBlock);

// Whether the threads of a team of `width`, or with 0 of the block, agree on a symbol when they are in the same round
// of each loop around the op.
bool isSharedByTeam(KernelModel& model, Term symbol, mlir::Operation* op, int64_t width);

// Another thread of that team, in those rounds.
Substitution makeTeammate(KernelModel& model, mlir::Operation* op, int64_t width);

// Likewise, of a block with any `block.x`. The caller says that it is in the same cluster.
Substitution makeClusterMate(KernelModel& model, mlir::Operation* op);

// Gives any substitution for another thread that same rule for opaque values.
void linkOpaqueValues(KernelModel& model, Substitution& other);

// Terms that decide an opaque symbol: threads that agree on them agree on it. None if there are no such terms.
std::optional<std::vector<Term>> causesOf(KernelModel& model, Term symbol);

// Turns terms into those of the same thread with some loops in other rounds.
Substitution inRounds(KernelModel& model, std::vector<std::pair<mlir::scf::ForOp, Term>> rounds);

}  // namespace tenon::prover
