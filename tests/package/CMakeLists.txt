add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_BINARY_DIR}
                              $<TARGET_FILE_DIR:tenon_mock_driver>)
add_test(NAME fetch COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetched.sh ${TENON_CUDA_ROOT}
                            $<TARGET_FILE_DIR:tenon_mock_driver> -DTENON_LLVM_ROOT=${TENON_LLVM_ROOT}
                            -DTENON_WERROR=${TENON_WERROR} -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})
# The longest test starts first.
set_tests_properties(fetch PROPERTIES COST 1000)

# The tests build this file. The target gives clang-tidy its flags.
add_library(tenon_package_engine OBJECT EXCLUDE_FROM_ALL engine/plan.cpp)
target_link_libraries(tenon_package_engine PRIVATE tenon_flags Tenon::tenon)
