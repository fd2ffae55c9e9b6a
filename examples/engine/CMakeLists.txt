cmake_minimum_required(VERSION 3.25)
project(Engine LANGUAGES CXX)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon REQUIRED)
endif()

add_executable(tenon-example-engine engine.cpp)
target_compile_features(tenon-example-engine PRIVATE cxx_std_17)
target_link_libraries(tenon-example-engine PRIVATE Tenon::tenon ${CMAKE_DL_LIBS})
