tenon_library(
  tenon_contracts
  SOURCES contract.cpp defined.cpp diagnostic.cpp element.cpp expr.cpp facts.cpp lexer.cpp linear.cpp op_declaration.cpp
          predicate.cpp range.cpp signature.cpp sources.cpp term.cpp)
