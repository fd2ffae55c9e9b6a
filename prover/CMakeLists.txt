find_library(TENON_Z3 z3 REQUIRED)

# Only the tools link these: Z3 stays out of the runtime.
tenon_library(
  tenon_solver
  SOURCES smt/algebra.cpp smt/cache.cpp smt/digest.cpp smt/encoding.cpp smt/reduction.cpp smt/solver.cpp
  USES tenon_contracts tenon_store ${TENON_Z3})
tenon_library(
  tenon_routing
  SOURCES routes/diff.cpp routes/nonlinear.cpp routes/requests.cpp routes/routes.cpp routes/routing.cpp
          routes/sampler.cpp
  USES tenon_dispatcher tenon_solver)

tenon_mlir_library(
  tenon_prover
  SOURCES kernels/concurrency.cpp kernels/counterexample.cpp kernels/coverage.cpp kernels/cycles.cpp
          kernels/effects.cpp kernels/fingerprint.cpp kernels/footprint.cpp kernels/in_place.cpp kernels/invariants.cpp
          kernels/inverse.cpp kernels/kernel_model.cpp kernels/linear.cpp kernels/logic.cpp kernels/ordering.cpp kernels/prepare.cpp
          kernels/promises.cpp kernels/proof_job.cpp kernels/prover.cpp kernels/relations.cpp kernels/safety.cpp
          kernels/second_thread.cpp kernels/sliced_catalog.cpp kernels/slicer.cpp kernels/uniformity.cpp kernels/votes.cpp
  USES tenon_compiler tenon_dispatcher tenon_solver)

# Cached proofs hold only for the code that made them.
tenon_identity(
  prover/identity.h proverIdentity
  LIBRARIES compiler contracts dialect dispatcher frontend passes prover routing solver syntax
  FILES tools/cli/commands/lint.cpp tools/cli/lint/proofs.cpp)
tenon_library(tenon_identity SOURCES ${CMAKE_CURRENT_BINARY_DIR}/identity.cpp)

tenon_library(
  tenon_suggest
  SOURCES suggest/draft.cpp suggest/oracle.cpp suggest/outline.cpp suggest/repair.cpp suggest/suggest.cpp
  USES tenon_prover)
