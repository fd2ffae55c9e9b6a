tenon_library(tenon_reference SOURCES comparison.cpp mul_mat.cpp reference.cpp USES tenon_data)
