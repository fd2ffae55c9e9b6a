tenon_mlir_library(tenon_emitter SOURCES arithmetic.cpp body.cpp code.cpp emitter.cpp names.cpp prelude.cpp
                                         registers.cpp uses.cpp)
