add_executable(tenon-bench-dispatch dispatch.cpp)
target_link_libraries(tenon-bench-dispatch PRIVATE tenon_runtime)

add_executable(tenon-bench-cache cache.cpp)
target_link_libraries(tenon-bench-cache PRIVATE tenon_runtime)

add_executable(tenon-bench-api api.cpp)
target_link_libraries(tenon-bench-api PRIVATE tenon_cuda)
target_include_directories(tenon-bench-api PRIVATE ${PROJECT_SOURCE_DIR}/api/include)
set_target_properties(tenon-bench-api PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:tenon_shared>)
add_dependencies(tenon-bench-api tenon_shared)
