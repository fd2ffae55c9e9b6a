tenon_test(prover SOURCES cache_test.cpp effects_test.cpp sliced_catalog_test.cpp solver_test.cpp
           USES tenon_prover tenon_runtime)
