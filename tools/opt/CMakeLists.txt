add_executable(tenon-opt main.cpp)
target_link_libraries(tenon-opt PRIVATE tenon_runtime)
