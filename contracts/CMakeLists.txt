tenon_library(tenon_contracts SOURCES diagnostic.cpp element.cpp expr.cpp lexer.cpp predicate.cpp term.cpp)
