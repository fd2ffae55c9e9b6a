add_executable(tenon-bench-dispatch dispatch.cpp)
target_link_libraries(tenon-bench-dispatch PRIVATE tenon_runtime)

add_executable(tenon-bench-cache cache.cpp)
target_link_libraries(tenon-bench-cache PRIVATE tenon_runtime)
