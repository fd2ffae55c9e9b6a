// Closed forms of the counters that wrap, such as a ring's stage and its phase.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

// A carried value after some number of rounds.
using ClosedForm = std::function<Term(Term rounds)>;

// Empty unless the value, and all that its next one depends on, start from constants and soon come back to them.
ClosedForm findCycle(KernelModel& model, mlir::scf::ForOp loop, mlir::BlockArgument value);

}  // namespace tenon::prover
