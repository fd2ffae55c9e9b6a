tenon_test(reference SOURCES mul_mat_test.cpp strength_test.cpp USES tenon_reference)
