find_library(TENON_Z3 z3 REQUIRED)

# Only the tools link these: Z3 stays out of the runtime.
tenon_library(tenon_solver SOURCES algebra.cpp cache.cpp digest.cpp encoding.cpp reduction.cpp solver.cpp
              USES tenon_contracts tenon_store ${TENON_Z3})
tenon_library(tenon_routing SOURCES diff.cpp requests.cpp routes.cpp routing.cpp sampler.cpp tangles.cpp
              USES tenon_dispatcher tenon_solver)

tenon_mlir_library(
  tenon_prover
  SOURCES concurrency.cpp coverage.cpp effects.cpp fingerprint.cpp footprint.cpp invariants.cpp inverse.cpp judge.cpp
          kernel_model.cpp logic.cpp ordering.cpp prepare.cpp proof_job.cpp prover.cpp safety.cpp sliced_catalog.cpp
          slicer.cpp twin.cpp
  USES tenon_compiler tenon_dispatcher tenon_solver)

# Cached proofs hold only for the code that made them.
tenon_identity(
  prover/identity.h proverIdentity
  LIBRARIES compiler contracts dialect dispatcher frontend passes prover routing solver syntax
  FILES tools/cli/lint.cpp tools/cli/proofs.cpp)
tenon_library(tenon_identity SOURCES ${CMAKE_CURRENT_BINARY_DIR}/identity.cpp)

tenon_library(
  tenon_suggest
  SOURCES suggest.cpp suggest_draft.cpp suggest_oracle.cpp suggest_outline.cpp suggest_repair.cpp
  USES tenon_prover)
