tenon_library(tenon_rig SOURCES rig.cpp USES tenon_pack tenon_reference tenon_runtime)

# These cases run twice: in the simulator, and on the GPU.
add_library(tenon_device_tests OBJECT attention_test.cpp cases_test.cpp clusters_test.cpp codec_test.cpp device_test.cpp
            differential_test.cpp elements_test.cpp everyday_test.cpp hardware_test.cpp invariance_test.cpp
            formulas_test.cpp language_test.cpp layers_test.cpp normed_test.cpp recurrent_test.cpp
            mul_mat_id_test.cpp mul_mat_test.cpp overlay_test.cpp precision_test.cpp projections_test.cpp
            paged_attention_test.cpp requests_test.cpp scaled_test.cpp sparse_moe_test.cpp steps_test.cpp tiles_test.cpp)
target_link_libraries(tenon_device_tests PUBLIC tenon_rig Catch2::Catch2)

tenon_test(kernels SOURCES simulator.cpp USES tenon_device_tests)

tenon_gpu_test(gpu SOURCES gpu_test.cpp USES tenon_device_tests)
