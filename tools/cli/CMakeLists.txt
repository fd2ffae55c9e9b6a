add_executable(
  tenon
  assignments.cpp bench.cpp buffers.cpp compile.cpp explain.cpp inputs.cpp job.cpp lint.cpp main.cpp report.cpp run.cpp
  target.cpp)
target_link_libraries(tenon PRIVATE tenon_data tenon_reference tenon_runtime CLI11::CLI11)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
