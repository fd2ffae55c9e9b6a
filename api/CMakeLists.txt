tenon_library(
  tenon_api
  SOURCES context.cpp description.cpp shapes.cpp environment.cpp plan.cpp problem.cpp served_op.cpp tensors.cpp typed_op.cpp workers.cpp
  USES tenon_runtime)
target_include_directories(tenon_api PUBLIC include)

# libtenon.so. Its users get nothing from it but the headers.
add_library(tenon_shared SHARED tenon.cpp)
add_library(Tenon::tenon ALIAS tenon_shared)
target_link_libraries(tenon_shared PRIVATE tenon_api)
target_include_directories(tenon_shared PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(tenon_shared PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# It stays loaded after dlclose, as the libraries that it opens do.
target_link_options(tenon_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                         LINKER:-z,nodelete $<$<NOT:$<BOOL:${TENON_FUZZ}>>:LINKER:-z,defs>)
set_target_properties(
  tenon_shared
  PROPERTIES OUTPUT_NAME tenon
             EXPORT_NAME tenon
             VERSION ${PROJECT_VERSION}
             SOVERSION 0
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
