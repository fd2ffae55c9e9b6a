tenon_library(tenon_store SOURCES cache_folder.cpp USES tenon_llvm)
