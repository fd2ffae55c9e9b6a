// Prints a specialized kernel as header-free CUDA C++.
#pragma once

#include <string>
#include <vector>

#include "contracts/tensor_map.h"

namespace mlir {
class ModuleOp;
}  // namespace mlir

namespace tenon {

struct CudaSource {
  std::string text;
  std::string entry;                       // the name of the extern "C" kernel
  bool awaitsPrevious = false;             // so it may be launched before the stream's earlier work has ended
  std::string located = {};                // the same code, whose lines NVRTC takes for those of the .tn files
  std::vector<TensorMap> tensorMaps = {};  // the kernel's last parameters
};

// The module has been through all passes. The kernel's parameters are those of `ir::parametersOf`, in that order, and
// its shared arrays live in dynamic shared memory. Throws `Error` for an op or a type that has no CUDA form.
// A batched kernel has the further parameters of batch.h. One for a long grid ends with the first block of its launch
// on y and on z.
CudaSource emitCuda(mlir::ModuleOp module, int arch, bool isBatched = false);

}  // namespace tenon
