// Guesses who writes an element.
#pragma once

#include <map>

#include "prover/kernels/logic.h"

namespace tenon::prover {

// Solves `left = right` for the unknown symbols by reading each sum as digits, the largest first. The result
// holds quotients and remainders by constants too. It may be partial or wrong: it is a guess for the solver to check,
// so it decides what gets proved and never what is true.
//
// Without `mayCarry`, a constant in the sum is taken to stay within each digit, as the offsets of an unrolled tile do.
// All of the tile's writes then share their divisions.
//
// Where an index is a choice that `facts` do not decide, there is one guess with each first arm, and one with each
// second.
std::vector<std::map<Term, Term>> invert(Logic& logic, const std::vector<Term>& unknowns,
                                         const std::vector<std::pair<Term, Term>>& equations,
                                         const std::vector<Term>& facts, bool mayCarry);

}  // namespace tenon::prover
