// Finds the type errors of a whole file.
#pragma once

#include <functional>

#include "compiler/frontend/elaborate.h"

namespace tenon {

// Each choice of types with each tuning; the first type varies slowest. Throws if they are too many.
std::vector<Instance> listInstances(const std::string& entry, const Signature& signature);

// `checkKernel` throws if an instance of a kernel has an error. Each declaration gives at most one diagnostic.
std::vector<Diagnostic> checkFile(mlir::MLIRContext& context, const Program& program, const std::string& path,
                                  const std::function<void(const Instance&)>& checkKernel);

}  // namespace tenon
