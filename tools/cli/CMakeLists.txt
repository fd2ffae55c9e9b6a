add_executable(
  tenon
  assignments.cpp assurance.cpp bench.cpp buffers.cpp compile.cpp diff.cpp explain.cpp findings.cpp inputs.cpp job.cpp
  lint.cpp main.cpp paths.cpp proofs.cpp report.cpp reproduce.cpp run.cpp sarif.cpp suggest.cpp suggest_review.cpp
  sweep.cpp target.cpp trial.cpp version.cpp)
target_link_libraries(tenon PRIVATE tenon_data tenon_pack tenon_prover tenon_reference tenon_routing tenon_runtime
                                    tenon_suggest CLI11::CLI11)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
