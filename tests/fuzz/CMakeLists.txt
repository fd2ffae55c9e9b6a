# Every build compiles the targets, so that they cannot rot. Only one with TENON_FUZZ links them with libFuzzer.
function(tenon_fuzzer name)
  if(TENON_FUZZ)
    add_executable(fuzz-${name} ${name}.cpp)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT ${name}.cpp)
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
endfunction()

tenon_fuzzer(source tenon_syntax)
tenon_fuzzer(data tenon_data)

add_executable(fuzz-data-seeds data_seeds.cpp)
target_link_libraries(fuzz-data-seeds PRIVATE tenon_data)
