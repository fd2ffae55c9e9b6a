# These programs reach Tenon through libtenon.so alone. They link the driver's wrappers only to own memory and streams.
tenon_library(tenon_api_support SOURCES support.cpp USES tenon_cuda tenon_reference tenon_test_main)
target_include_directories(tenon_api_support PUBLIC ${PROJECT_SOURCE_DIR}/api/include)

function(tenon_api_objects name)
  add_library(tenon_api_${name} OBJECT ${ARGN})
  target_link_libraries(tenon_api_${name} PUBLIC tenon_api_support)
endfunction()

tenon_api_objects(results experts_test.cpp projections_test.cpp results_test.cpp)
tenon_api_objects(random random_test.cpp)
tenon_api_objects(mock mock.cpp)
target_compile_definitions(tenon_api_mock PRIVATE TENON_MOCK_DRIVER="$<TARGET_FILE:tenon_mock_driver>")
add_dependencies(tenon_api_mock tenon_mock_driver)

tenon_test(api SOURCES calls_test.cpp signatures_test.cpp simulator.cpp USES tenon_api_results tenon_shared)
tenon_test(api-driver SOURCES driver_test.cpp heap.cpp USES tenon_api_mock tenon_shared)
add_test(NAME api-no-nvrtc COMMAND test-api-driver [no-nvrtc] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(api-no-nvrtc PROPERTIES ENVIRONMENT TENON_NVRTC=${CMAKE_CURRENT_BINARY_DIR}/none)
tenon_test(api-random USES tenon_api_mock tenon_api_random tenon_shared)

tenon_gpu_test(api-gpu SOURCES gpu_test.cpp USES tenon_api_random tenon_api_results tenon_shared)

add_executable(test-api-c plain.c)
set_target_properties(test-api-c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(test-api-c PRIVATE -pedantic-errors)
target_link_libraries(test-api-c PRIVATE tenon_flags tenon_shared)
add_test(NAME api-c COMMAND test-api-c)

add_executable(test-api-model small_model.cpp)
target_link_libraries(test-api-model PRIVATE tenon_data)

add_test(NAME api-library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/library.sh $<TARGET_FILE:tenon_shared>
                                  ${PROJECT_SOURCE_DIR}/api/include/tenon/tenon.h ${TENON_LLVM_ROOT}/bin)

# The code whose objects threads share is compiled again, with ThreadSanitizer, and takes the place of its archives.
# MLIR's archives are not instrumented, and neither is the compiler on top of them.
if(NOT TENON_FUZZ)
  set(instrumented "")
  foreach(target IN ITEMS tenon_api tenon_dispatcher tenon_shared)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    list(TRANSFORM sources PREPEND ${folder}/)
    list(APPEND instrumented ${sources})
  endforeach()
  foreach(file IN ITEMS runtime/cuda/driver runtime/jit runtime/kernel_binary runtime/kernel_cache runtime/loaded_route
                        store/cache_folder)
    list(APPEND instrumented ${PROJECT_SOURCE_DIR}/${file}.cpp)
  endforeach()
  tenon_test(api-threads SOURCES threads_test.cpp ${instrumented} USES tenon_api_mock tenon_runtime)
  target_compile_definitions(test-api-threads PRIVATE TENON_VERSION="${PROJECT_VERSION}")
  target_compile_options(test-api-threads PRIVATE -fsanitize=thread -O1 -gline-tables-only)
  target_link_options(test-api-threads PRIVATE -fsanitize=thread)
endif()
