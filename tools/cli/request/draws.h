// Finds how the declarations of ops want an input drawn.
#pragma once

#include "runtime/loaded_op.h"
#include "tools/data/draws.h"

namespace tenon::cli {

// By the op's own rule. Where it has no declaration, as a single kernel of an op has none, by that of any op in its
// sources for an operand of that name, if it knows the dimensions that the rule reads.
Draw findDraw(const LoadedOp& loaded, const Parameter& operand, const Values& dimensions);

}  // namespace tenon::cli
