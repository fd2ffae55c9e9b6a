// Translates a kernel's IR to bytecode.
#pragma once

#include "simulator/program.h"

namespace mlir {
class ModuleOp;
}

namespace tenon::simulator {

// Takes a module after all passes, and throws for anything that they should have removed.
Program translate(mlir::ModuleOp module);

}  // namespace tenon::simulator
