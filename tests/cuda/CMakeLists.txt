tenon_test(cuda SOURCES emitter_test.cpp runtime_test.cpp USES tenon_emitter tenon_cuda)
