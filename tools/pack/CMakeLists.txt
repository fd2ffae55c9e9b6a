tenon_library(tenon_pack SOURCES packer.cpp USES tenon_data tenon_runtime)
