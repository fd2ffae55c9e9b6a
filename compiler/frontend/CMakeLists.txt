tenon_library(tenon_syntax SOURCES ast.cpp entry.cpp op.cpp parser.cpp program.cpp storage.cpp USES tenon_contracts)
tenon_mlir_library(
  tenon_frontend
  SOURCES arithmetic.cpp builtins.cpp builtins_debug.cpp builtins_hardware.cpp builtins_math.cpp
          builtins_reference.cpp calls.cpp control.cpp elaborate.cpp expressions.cpp functions.cpp generics.cpp
          loops.cpp names.cpp references.cpp statements.cpp types.cpp values.cpp views.cpp
  USES tenon_syntax)
