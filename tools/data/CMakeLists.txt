tenon_library(tenon_data
  SOURCES codecs.cpp draws.cpp experts.cpp file.cpp format.cpp ggml_codecs.cpp gguf.cpp model.cpp npy_read.cpp
          npy_write.cpp npz_read.cpp placed.cpp planar.cpp random.cpp tensor.cpp witness.cpp
  USES tenon_contracts tenon_llvm ${TENON_MINIZIP} ${TENON_ZLIB})
