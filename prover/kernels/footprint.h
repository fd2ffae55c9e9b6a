// The elements that many accesses touch, as one short condition.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

// A few cases. One holds, for some values of its new symbols, wherever an access runs and covers the cell, and perhaps
// elsewhere. So they serve to rule things out. Accesses that differ only by constants, as those of an unrolled loop do,
// make one case.
std::vector<Term> footprintOf(KernelModel& model, std::span<const Touch* const> accesses,
                              const std::function<Term(Term)>& as, std::span<const Term> cell);

}  // namespace tenon::prover
