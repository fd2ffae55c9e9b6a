tenon_test(prover SOURCES cache_test.cpp solver_test.cpp USES tenon_solver)
