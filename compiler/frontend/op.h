// Reads what an `op` says of itself.
#pragma once

#include "compiler/frontend/program.h"

namespace tenon {

// Throws at a clause that does not fit the op's operands.
OpDeclaration declarationOf(const Program& program, const ast::Op& op);

}  // namespace tenon
