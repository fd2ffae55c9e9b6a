tenon_mlir_library(
  tenon_passes SOURCES await_products.cpp bind.cpp clusters.cpp describe.cpp fact_walk.cpp hoist.cpp
                       inline_motifs.cpp lay_out.cpp
                       lower_ints.cpp lower_tiles.cpp order.cpp overlay.cpp pass_alignments.cpp placement.cpp
                       producer_slice.cpp simplify.cpp slots.cpp split_roles.cpp swizzle.cpp symbols.cpp)
