tenon_mlir_library(
  tenon_simulator
  SOURCES assembler.cpp collectives.cpp control.cpp functions.cpp interpreter.cpp interruption.cpp memory.cpp messages.cpp overlap.cpp
          phases.cpp promises.cpp shadow.cpp simulator.cpp tensor_cores.cpp translate.cpp translate_pure.cpp)
# These know nothing of MLIR, and compile faster without it.
set_source_files_properties(collectives.cpp functions.cpp interpreter.cpp interruption.cpp memory.cpp messages.cpp overlap.cpp
                            phases.cpp promises.cpp shadow.cpp tensor_cores.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
