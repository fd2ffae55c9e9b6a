tenon_library(tenon_contracts SOURCES diagnostic.cpp element.cpp)
