tenon_library(tenon_reference SOURCES comparison.cpp experts.cpp layers.cpp mul_mat.cpp projections.cpp reference.cpp
                                      USES tenon_data)
