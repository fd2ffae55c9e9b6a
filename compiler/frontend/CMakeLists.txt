tenon_library(tenon_syntax SOURCES ast.cpp entry.cpp op.cpp parser.cpp program.cpp storage.cpp USES tenon_contracts)
tenon_mlir_library(
  tenon_frontend
  SOURCES arithmetic.cpp builtins.cpp builtins_debug.cpp builtins_hardware.cpp builtins_math.cpp
          builtins_reference.cpp builtins_tiles.cpp calls.cpp control.cpp elaborate.cpp expressions.cpp functions.cpp generics.cpp
          loops.cpp names.cpp pipelines.cpp references.cpp statements.cpp tile_loops.cpp tiles.cpp types.cpp values.cpp views.cpp
  USES tenon_syntax)
