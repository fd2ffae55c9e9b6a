tenon_library(tenon_syntax SOURCES entry.cpp parser.cpp program.cpp storage.cpp USES tenon_contracts)
tenon_mlir_library(
  tenon_frontend
  SOURCES arithmetic.cpp builtins.cpp calls.cpp control.cpp elaborate.cpp expressions.cpp functions.cpp names.cpp
          statements.cpp types.cpp values.cpp views.cpp
  USES tenon_syntax)
