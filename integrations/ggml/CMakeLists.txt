# The ggml backend. It also builds by itself, against an installed Tenon. Only plugin/ needs ggml's headers.
cmake_minimum_required(VERSION 3.25)
project(TenonGgml LANGUAGES CXX)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon REQUIRED)
endif()
find_package(Threads REQUIRED)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(TENON_GGML_SOURCE "" CACHE PATH "ggml's sources, such as llama.cpp/ggml, in the version that will load the plug-in")

add_library(
  tenon_ggml STATIC
  absent.cpp device.cpp forecast.cpp gpu.cpp graph.cpp placement.cpp request.cpp runner.cpp schedule.cpp simulator.cpp storage.cpp
  fusion/attention.cpp fusion/experts.cpp fusion/fusion.cpp fusion/gates.cpp fusion/normed_products.cpp fusion/norms.cpp fusion/recurrent.cpp
  lowering/attention.cpp lowering/axes.cpp lowering/formulas.cpp lowering/lowering.cpp lowering/moves.cpp
  lowering/products.cpp lowering/recurrent.cpp lowering/rope.cpp lowering/rows.cpp lowering/sparse.cpp
  lowering/understood.cpp)
set_target_properties(tenon_ggml PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(tenon_ggml PUBLIC cxx_std_20)
target_include_directories(tenon_ggml PUBLIC ../..)
target_link_libraries(tenon_ggml PUBLIC Tenon::tenon Threads::Threads ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:tenon_flags>)

if(NOT TENON_GGML_SOURCE)
  message(NOTICE "Skipping libggml-tenon.so: -DTENON_GGML_SOURCE=FOLDER names the sources of ggml that it needs")
  return()
endif()
foreach(file IN ITEMS CMakeLists.txt include/ggml.h src/ggml-backend-impl.h src/ggml-impl.h)
  if(NOT EXISTS ${TENON_GGML_SOURCE}/${file})
    message(FATAL_ERROR "TENON_GGML_SOURCE must name ggml's sources, and there is no ${TENON_GGML_SOURCE}/${file}")
  endif()
endforeach()

# No header has the version.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${TENON_GGML_SOURCE}/CMakeLists.txt)
file(STRINGS ${TENON_GGML_SOURCE}/CMakeLists.txt version REGEX "^set\\(GGML_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
if(NOT version MATCHES "^[0-9]+\\.[0-9]+\\.[0-9]+$" OR version VERSION_LESS 0.12)
  message(FATAL_ERROR "The plug-in needs ggml 0.12 or newer, and ${TENON_GGML_SOURCE} has the version '${version}'")
endif()

# ggml's own functions come from the program that loads it.
add_library(ggml-tenon MODULE plugin/backend.cpp plugin/buffers.cpp plugin/in_place.cpp plugin/on_host.cpp
                              plugin/order.cpp plugin/registry.cpp plugin/translate.cpp)
target_compile_definitions(ggml-tenon PRIVATE TENON_GGML_VERSION="${version}")
target_include_directories(ggml-tenon SYSTEM PRIVATE ${TENON_GGML_SOURCE}/include ${TENON_GGML_SOURCE}/src)
target_link_libraries(ggml-tenon PRIVATE tenon_ggml)
target_link_options(ggml-tenon PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin/exports.map)
set_target_properties(ggml-tenon PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR} INSTALL_RPATH $ORIGIN)
include(GNUInstallDirs)
install(TARGETS ggml-tenon LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} OPTIONAL)
