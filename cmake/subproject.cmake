# Tenon inside another project, through FetchContent or add_subdirectory. It gets a build of its own, with Clang and in
# release mode. Its interface is C, so the other project's compiler, flags and target names need not suit it.

include(ExternalProject)

set(TENON_BUILD_DIR ${PROJECT_BINARY_DIR}/build CACHE PATH "Where Tenon is built")
find_program(TENON_C_COMPILER clang-22 REQUIRED)
find_program(TENON_CXX_COMPILER clang++-22 REQUIRED)
if(NOT TENON_CUDA_ROOT)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/find_cuda.sh OUTPUT_VARIABLE TENON_CUDA_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

set(arguments -DCMAKE_C_COMPILER=${TENON_C_COMPILER} -DCMAKE_CXX_COMPILER=${TENON_CXX_COMPILER}
              -DCMAKE_BUILD_TYPE=Release -DTENON_TESTS=OFF)
foreach(name IN ITEMS CMAKE_CXX_COMPILER_LAUNCHER CMAKE_PREFIX_PATH TENON_CUDA_ROOT TENON_LLVM_ROOT TENON_WERROR)
  if(${name})
    list(JOIN ${name} | value)
    list(APPEND arguments -D${name}=${value})
  endif()
endforeach()

set(library ${TENON_BUILD_DIR}/lib/libtenon.so.${PROJECT_VERSION})
ExternalProject_Add(
  tenon_library_build
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  BINARY_DIR ${TENON_BUILD_DIR}
  CMAKE_GENERATOR Ninja
  CMAKE_ARGS ${arguments}
  LIST_SEPARATOR |
  BUILD_COMMAND ${CMAKE_COMMAND} --build . --target tenon_shared
  BUILD_BYPRODUCTS ${library}
  BUILD_ALWAYS ON
  USES_TERMINAL_BUILD ON
  INSTALL_COMMAND "")
add_library(Tenon::tenon SHARED IMPORTED GLOBAL)
set_target_properties(Tenon::tenon PROPERTIES IMPORTED_LOCATION ${library}
                                              IMPORTED_SONAME libtenon.so.${PROJECT_VERSION_MAJOR}
                                              INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/api/include)
add_dependencies(Tenon::tenon tenon_library_build)

# Built only for what uses it.
add_custom_target(tenon_cli_build COMMAND ${CMAKE_COMMAND} --build ${TENON_BUILD_DIR} --target tenon USES_TERMINAL
                  BYPRODUCTS ${TENON_BUILD_DIR}/bin/tenon VERBATIM)
add_dependencies(tenon_cli_build tenon_library_build)
add_executable(Tenon::cli IMPORTED GLOBAL)
set_target_properties(Tenon::cli PROPERTIES IMPORTED_LOCATION ${TENON_BUILD_DIR}/bin/tenon)
add_dependencies(Tenon::cli tenon_cli_build)
