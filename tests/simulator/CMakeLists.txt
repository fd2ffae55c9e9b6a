tenon_test(simulator SOURCES fault_test.cpp shadow_test.cpp support.cpp value_test.cpp USES tenon_simulator)
