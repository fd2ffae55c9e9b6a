tenon_library(tenon_dispatcher SOURCES adopt.cpp extents.cpp calls.cpp chain.cpp check.cpp dispatcher.cpp frame.cpp inherit.cpp invariance.cpp
                                       op.cpp plan.cpp retired.cpp routes.cpp schedule.cpp USES tenon_contracts tenon_yaml)
