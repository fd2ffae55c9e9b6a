// The passes that turn the front end's IR into what the emitter prints and the simulator runs, in their order.
#pragma once

#include <memory>

#include "contracts/signature.h"

namespace mlir {
class OpPassManager;
class Pass;
}  // namespace mlir

namespace tenon {

// Inlines every motif, and overlays shared arrays. What remains is the same for all requests and architectures.
void addInlinePipeline(mlir::OpPassManager& passes);

// `constants` has `arch` and the specialized dimensions.
void addSpecializePipeline(mlir::OpPassManager& passes, const Values& constants);

std::unique_ptr<mlir::Pass> createInlineMotifsPass();
std::unique_ptr<mlir::Pass> createOverlayPass();
std::unique_ptr<mlir::Pass> createBindPass(const Values& constants = {});
std::unique_ptr<mlir::Pass> createLowerTilesPass(int64_t arch = 0);
std::unique_ptr<mlir::Pass> createJoinClustersPass();
std::unique_ptr<mlir::Pass> createSplitRolesPass();
std::unique_ptr<mlir::Pass> createLowerIntsPass();
std::unique_ptr<mlir::Pass> createPassAlignmentsPass();
std::unique_ptr<mlir::Pass> createSwizzlePass();
std::unique_ptr<mlir::Pass> createSimplifyPass();
std::unique_ptr<mlir::Pass> createHoistPass();
std::unique_ptr<mlir::Pass> createLayOutPass();

}  // namespace tenon
