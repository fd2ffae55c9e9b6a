tenon_mlir_library(tenon_emitter SOURCES addresses.cpp arithmetic.cpp body.cpp code.cpp emitter.cpp names.cpp prelude.cpp
                                         registers.cpp uses.cpp)
