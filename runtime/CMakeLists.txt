add_subdirectory(cuda)

file(GLOB_RECURSE library RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/motifs/*.tn
     ${PROJECT_SOURCE_DIR}/kernels/*.tn ${PROJECT_SOURCE_DIR}/kernels/*.yaml)
list(TRANSFORM library PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE library_paths)
add_custom_command(
  OUTPUT library.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${library}" -DOUTPUT=library.cpp -P
          ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${library_paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

# Cached kernels and contracts hold only for the code that made them.
tenon_identity(
  runtime/identity.h compilerIdentity
  LIBRARIES compiler contracts dialect emitter frontend passes syntax
  FILES runtime/contract_cache.cpp runtime/cuda/nvrtc.cpp runtime/kernel_binary.cpp)

tenon_library(
  tenon_runtime
  SOURCES contract_cache.cpp jit.cpp kernel_binary.cpp kernel_cache.cpp library_dir.cpp loaded_op.cpp loaded_route.cpp log.cpp
          ${CMAKE_CURRENT_BINARY_DIR}/identity.cpp ${CMAKE_CURRENT_BINARY_DIR}/library.cpp
  USES tenon_compiler tenon_cuda tenon_dispatcher tenon_simulator tenon_store)
# Header-only, so that a program needs no shared spdlog or fmt beside it.
target_link_libraries(tenon_runtime PRIVATE spdlog::spdlog_header_only)
target_compile_definitions(tenon_runtime PRIVATE FMT_HEADER_ONLY)
