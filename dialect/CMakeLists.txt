tenon_tablegen(dialect.td dialect.h.inc -gen-dialect-decls)
tenon_tablegen(dialect.td dialect.cpp.inc -gen-dialect-defs)
tenon_tablegen(dialect.td types.h.inc -gen-typedef-decls -typedefs-dialect=tenon)
tenon_tablegen(dialect.td types.cpp.inc -gen-typedef-defs -typedefs-dialect=tenon)
tenon_tablegen(dialect.td attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=tenon)
tenon_tablegen(dialect.td attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tenon)
tenon_tablegen(ops.td ops.h.inc -gen-op-decls)
tenon_tablegen(ops.td ops.cpp.inc -gen-op-defs)

tenon_library(tenon_dialect SOURCES dialect.cpp ops.cpp queries.cpp ${generated} USES tenon_contracts tenon_mlir)
target_include_directories(tenon_dialect SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
# MLIR's headers are most of the time that a file takes to compile. See tenon_mlir_library.
target_precompile_headers(tenon_dialect PRIVATE dialect.h)
target_compile_options(tenon_dialect PRIVATE "SHELL:-Xclang -fno-pch-timestamp" -fpch-instantiate-templates)
