// What the proof of a kernel is given only after it has failed without: relations among the values that loops carry
// and that lanes exchange.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

bool mayHaveRelations(KernelModel& model);
// After `inferInvariants`.
void inferRelations(KernelModel& model);

}  // namespace tenon::prover
