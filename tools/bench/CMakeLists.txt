tenon_library(
  tenon_bench
  SOURCES crossovers.cpp curves.cpp measurement.cpp plot.cpp resources.cpp sample.cpp tuned_routes.cpp
  USES tenon_data tenon_dispatcher)
