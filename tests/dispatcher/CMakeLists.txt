tenon_test(dispatcher SOURCES allocations.cpp dispatcher_test.cpp overlap_test.cpp USES tenon_rig)
