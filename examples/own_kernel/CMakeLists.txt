cmake_minimum_required(VERSION 3.25)
project(OwnKernel LANGUAGES C)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon REQUIRED)
endif()

add_executable(tenon-example-own-kernel main.c)
target_link_libraries(tenon-example-own-kernel PRIVATE Tenon::tenon m)
