find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
add_test(NAME soundness COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/soundness.py --count 100 --tenon
                                $<TARGET_FILE:tenon> --work ${CMAKE_CURRENT_BINARY_DIR})

add_executable(soundness-judge judge.cpp)
target_link_libraries(soundness-judge PRIVATE tenon_prover tenon_routing tenon_runtime)
add_test(NAME soundness-generated COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generated.py --judge
                                          $<TARGET_FILE:soundness-judge> --work ${CMAKE_CURRENT_BINARY_DIR}/programs)
