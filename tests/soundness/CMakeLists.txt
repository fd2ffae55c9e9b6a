find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
add_test(NAME soundness COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/soundness.py --count 100 --tenon
                                $<TARGET_FILE:tenon> --work ${CMAKE_CURRENT_BINARY_DIR})
