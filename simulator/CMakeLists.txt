tenon_mlir_library(
  tenon_simulator
  SOURCES assembler.cpp collectives.cpp control.cpp functions.cpp interpreter.cpp memory.cpp messages.cpp overlap.cpp
          promises.cpp shadow.cpp simulator.cpp translate.cpp translate_pure.cpp)
# These know nothing of MLIR, and compile faster without it.
set_source_files_properties(collectives.cpp functions.cpp interpreter.cpp memory.cpp messages.cpp overlap.cpp
                            promises.cpp shadow.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
