tenon_mlir_library(tenon_reference SOURCES array.cpp comparison.cpp independence.cpp invariants.cpp machine.cpp
                   reference.cpp slice.cpp translate.cpp USES tenon_data tenon_runtime)
set_source_files_properties(array.cpp comparison.cpp machine.cpp reference.cpp slice.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
