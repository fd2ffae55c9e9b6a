find_program(TENON_LIT NAMES lit llvm-lit HINTS ${TENON_LLVM_ROOT}/bin REQUIRED)
add_test(NAME lit COMMAND ${TENON_LIT} --succinct --verbose --no-progress-bar --param bin=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                          --param llvm=${TENON_LLVM_ROOT}/bin --param work=${CMAKE_CURRENT_BINARY_DIR}
                          ${CMAKE_CURRENT_SOURCE_DIR})
