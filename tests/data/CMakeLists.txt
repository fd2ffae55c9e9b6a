tenon_test(data SOURCES format_test.cpp gguf_test.cpp npy_test.cpp placed_test.cpp planar_test.cpp tensor_test.cpp USES tenon_data)
