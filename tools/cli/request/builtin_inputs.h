// The random inputs that some built-in ops need in place of the usual ones.
#pragma once

#include "dispatcher/routes.h"
#include "tools/cli/request/operand.h"

namespace tenon::cli {

// Says how the random values of a view are drawn. It has its format and its shape, and `values` has all dimensions.
using InputRule = void (*)(Operand& operand, const Signature& interface, const Values& values);

// That of the built-in op with the table's name, else of one that its routes call or take a kernel from; else null.
InputRule findInputRule(Sources& sources, const RouteTable& table);

}  // namespace tenon::cli
