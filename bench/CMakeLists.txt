add_executable(tenon-bench-dispatch dispatch.cpp)
target_link_libraries(tenon-bench-dispatch PRIVATE tenon_runtime)
