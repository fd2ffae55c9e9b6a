// Finds the type errors of a whole file.
#pragma once

#include <functional>

#include "compiler/frontend/elaborate.h"

namespace tenon {

// `checkKernel` throws if an instance of a kernel has an error. Each declaration gives at most one diagnostic.
std::vector<Diagnostic> checkFile(mlir::MLIRContext& context, const Program& program, const std::string& path,
                                  const std::function<void(const Instance&)>& checkKernel);

}  // namespace tenon
