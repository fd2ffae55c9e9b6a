// States in terms where a term has a value. The dispatcher and the simulator find that out by evaluating it, whereas
// the prover and the passes read terms as mathematics, and folding may drop an operand that has none.
#pragma once

#include "contracts/term.h"

namespace tenon {

// The result always has a value itself, and means the same in both readings.
Term hasValue(Terms& terms, Term root);

// True exactly where the condition has a value and is true, which is what it takes to meet a predicate.
Term definedAndTrue(Terms& terms, Term condition);
Formula definedAndTrue(std::span<const TermNode> formula);

}  // namespace tenon
