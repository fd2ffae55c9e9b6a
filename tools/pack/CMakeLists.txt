tenon_library(tenon_pack SOURCES conversion.cpp packer.cpp USES tenon_data tenon_runtime)
