// Asks a question without its products of two variables, which are what makes the solver slow.
#pragma once

#include "prover/kernels/logic.h"

namespace tenon::prover {

// Whether the conditions contradict each other even if each such product, and each quotient by a variable, is only
// known to be a function of its operands. It is false if there are none, since asking would then gain nothing.
bool isLinearlyImpossible(Logic& logic, std::span<const Term> conditions);

}  // namespace tenon::prover
