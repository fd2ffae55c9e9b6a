tenon_mlir_library(
  tenon_passes SOURCES bind.cpp describe.cpp fact_walk.cpp hoist.cpp lay_out.cpp lower_ints.cpp overlay.cpp
                       pass_alignments.cpp pipelines.cpp placement.cpp simplify.cpp swizzle.cpp symbols.cpp)
