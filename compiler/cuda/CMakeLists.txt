tenon_mlir_library(tenon_emitter SOURCES addresses.cpp arithmetic.cpp batch.cpp body.cpp code.cpp emitter.cpp features.cpp
                                         instructions.cpp names.cpp pipelines.cpp pointers.cpp prelude.cpp prelude_tiles.cpp products.cpp
                                         registers.cpp tables.cpp uses.cpp)
