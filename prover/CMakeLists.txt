find_library(TENON_Z3 z3 REQUIRED)

# Only the tools link these: Z3 stays out of the runtime.
tenon_library(tenon_solver SOURCES encoding.cpp solver.cpp USES tenon_contracts ${TENON_Z3})
tenon_library(tenon_routing SOURCES diff.cpp requests.cpp routes.cpp routing.cpp sampler.cpp
              USES tenon_dispatcher tenon_solver)

tenon_mlir_library(
  tenon_prover
  SOURCES concurrency.cpp coverage.cpp invariants.cpp inverse.cpp judge.cpp kernel_model.cpp logic.cpp ordering.cpp
          prepare.cpp prover.cpp safety.cpp twin.cpp
  USES tenon_compiler tenon_solver)

tenon_library(
  tenon_suggest
  SOURCES suggest.cpp suggest_draft.cpp suggest_oracle.cpp suggest_outline.cpp suggest_repair.cpp
  USES tenon_prover)
