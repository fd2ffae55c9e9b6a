find_package(Catch2 2 REQUIRED)

tenon_library(tenon_test_main SOURCES main.cpp USES Catch2::Catch2)
target_compile_definitions(tenon_test_main PUBLIC TENON_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# tenon_test(NAME SOURCES file... [USES target...]): one Catch2 program, run as one CTest test.
function(tenon_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(test-${name} ${arg_SOURCES})
  target_link_libraries(test-${name} PRIVATE tenon_test_main ${arg_USES})
  add_test(NAME ${name} COMMAND test-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

add_subdirectory(data)
add_subdirectory(reference)
add_subdirectory(bench)
add_subdirectory(simulator)
add_subdirectory(cuda)
add_subdirectory(kernels)
add_subdirectory(contracts)
add_subdirectory(dispatcher)
add_subdirectory(fuzz)
add_subdirectory(lit)
add_subdirectory(soundness)
