find_library(TENON_Z3 z3 REQUIRED)

# Only the tools link these: Z3 stays out of the runtime.
tenon_library(tenon_solver SOURCES encoding.cpp solver.cpp USES tenon_contracts ${TENON_Z3})
