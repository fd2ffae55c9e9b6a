// The order of the passes.
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

#include "compiler/passes/passes.h"

namespace tenon {

// Nothing here may canonicalize: that would treat `int` as wrapping before its checks are placed.
void addInlinePipeline(mlir::OpPassManager& passes) {
  passes.addPass(createInlineMotifsPass());
  passes.addPass(createOverlayPass());
}

void addSpecializePipeline(mlir::OpPassManager& passes, const Values& constants) {
  passes.addPass(createBindPass(constants));
  passes.addPass(createLowerTilesPass(constants.at("arch")));
  passes.addPass(createJoinClustersPass());
  passes.addPass(createSplitRolesPass());
  passes.addPass(createLowerIntsPass());
  passes.addPass(createPassAlignmentsPass());
  passes.addPass(createSwizzlePass());
  passes.addPass(createSimplifyPass());
  passes.addPass(createHoistPass());
  passes.addPass(createLayOutPass());
}

}  // namespace tenon
