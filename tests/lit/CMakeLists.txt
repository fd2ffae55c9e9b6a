find_program(TENON_LIT NAMES lit llvm-lit HINTS ${TENON_LLVM_ROOT}/bin REQUIRED)

add_library(tenon_mock_driver MODULE mock_driver.cpp)
target_link_libraries(tenon_mock_driver PRIVATE tenon_flags)
# A process that opens it by its path then gets it for this name.
target_link_options(tenon_mock_driver PRIVATE LINKER:-soname,libcuda.so.1)
set_target_properties(tenon_mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                                                   LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)

add_library(tenon_mock_nvrtc MODULE mock_nvrtc.cpp)
target_link_libraries(tenon_mock_nvrtc PRIVATE tenon_flags)
set_target_properties(tenon_mock_nvrtc PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.12
                                                  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/toolkit/lib)
get_directory_property(nvrtc_library DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/cuda DEFINITION nvrtc_library)

add_test(NAME lit COMMAND ${TENON_LIT} --succinct --verbose --no-progress-bar --param bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                          --param llvm=${TENON_LLVM_ROOT}/bin --param work=${CMAKE_CURRENT_BINARY_DIR}
                          --param nvrtc=${nvrtc_library} ${CMAKE_CURRENT_SOURCE_DIR})
