tenon_library(tenon_dispatcher SOURCES check.cpp dispatcher.cpp frame.cpp op.cpp routes.cpp USES tenon_contracts
                                       ${TENON_YAML_CPP})
