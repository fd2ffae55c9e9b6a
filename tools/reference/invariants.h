// Takes out of a reference's loops what each round would do again.
#pragma once

#include "dialect/dialect.h"

namespace tenon::reference {

// Moves the rows that a loop always takes, and their arithmetic, in front of it. A loop without rounds takes none.
void hoistInvariants(mlir::func::FuncOp function);

}  // namespace tenon::reference
