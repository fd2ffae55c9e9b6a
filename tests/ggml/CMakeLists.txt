# The ggml backend, but for the part that needs ggml's headers. The graphs run twice: in the simulator, and on the GPU.
add_library(tenon_ggml_graphs OBJECT builder.cpp graphs_test.cpp nodes_test.cpp storage_test.cpp)
target_link_libraries(tenon_ggml_graphs PUBLIC tenon_ggml tenon_reference Catch2::Catch2)

tenon_test(ggml SOURCES placement_test.cpp USES tenon_ggml_graphs)

tenon_gpu_test(ggml-gpu SOURCES gpu.cpp USES tenon_ggml_graphs)

# The plug-in under ggml itself, which `make test-llama` builds and runs.
set(TENON_GGML_BUILD "" CACHE PATH "A build of the llama.cpp that has TENON_GGML_SOURCE, with shared libraries")
if(TARGET ggml-tenon AND TENON_GGML_BUILD)
  add_executable(test-ggml-plugin EXCLUDE_FROM_ALL plugin/driver_test.cpp plugin/formats_test.cpp plugin/scheduler_test.cpp)
  target_link_libraries(test-ggml-plugin PRIVATE tenon_test_main ggml ggml-base ${CMAKE_DL_LIBS})
  target_compile_definitions(test-ggml-plugin PRIVATE TENON_MOCK_DRIVER="$<TARGET_FILE:tenon_mock_driver>")
  add_dependencies(test-ggml-plugin ggml-tenon tenon_mock_driver)

  add_library(ggml-preload MODULE EXCLUDE_FROM_ALL plugin/preload.cpp)
  target_link_libraries(ggml-preload PRIVATE tenon_flags ggml ${CMAKE_DL_LIBS})
  target_include_directories(ggml-preload SYSTEM PRIVATE ${TENON_GGML_SOURCE}/../include)
  set_target_properties(ggml-preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

  foreach(target IN ITEMS test-ggml-plugin ggml-preload)
    target_include_directories(${target} SYSTEM PRIVATE ${TENON_GGML_SOURCE}/include)
    target_link_directories(${target} PRIVATE ${TENON_GGML_BUILD}/bin)
  endforeach()
endif()
