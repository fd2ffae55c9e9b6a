add_subdirectory(cuda)
add_subdirectory(frontend)
add_subdirectory(passes)

tenon_mlir_library(tenon_compiler SOURCES check.cpp compiler.cpp USES tenon_emitter tenon_frontend tenon_passes)
