// Guesses who writes an element.
#pragma once

#include <map>

#include "prover/logic.h"

namespace tenon::prover {

// Solves `left = right` for the unknown symbols by reading each sum as digits, the largest first. The result
// holds quotients and remainders by constants too. It may be partial or wrong: it is a guess for the solver to check,
// so it decides what gets proved and never what is true.
//
// Without `mayCarry`, a constant in the sum is taken to stay within each digit, as the offsets of an unrolled tile do.
// All of the tile's writes then share their divisions.
std::map<Term, Term> invert(Logic& logic, const std::vector<Term>& unknowns,
                            std::vector<std::pair<Term, Term>> equations, bool mayCarry);

}  // namespace tenon::prover
