# The ggml backend, but for the part that needs ggml's headers. The graphs run twice: in the simulator, and on the GPU.
add_library(tenon_ggml_graphs OBJECT builder.cpp graphs_test.cpp)
target_link_libraries(tenon_ggml_graphs PUBLIC tenon_ggml tenon_reference Catch2::Catch2)

tenon_test(ggml SOURCES placement_test.cpp USES tenon_ggml_graphs)

set(skip_status 77)
tenon_test(ggml-gpu SOURCES gpu.cpp USES tenon_ggml_graphs)
target_compile_definitions(test-ggml-gpu PRIVATE TENON_SKIP_STATUS=${skip_status})
set_tests_properties(ggml-gpu PROPERTIES SKIP_RETURN_CODE ${skip_status})
