// Bounds the `int`s that loops carry.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

// Gives each of `model.carried`, and its loop's result, the axioms that hold in every round that runs. Then bounds the
// `int`s that lanes exchange.
void inferInvariants(KernelModel& model);

}  // namespace tenon::prover
