add_executable(
  tenon
  assignments.cpp assurance.cpp bench.cpp bench_sweep.cpp buffers.cpp builtin_inputs.cpp cache.cpp compile.cpp diff.cpp
  execution.cpp explain.cpp findings.cpp inputs.cpp job.cpp job_report.cpp job_shapes.cpp lint.cpp main.cpp
  operand.cpp paths.cpp place.cpp precompile.cpp products.cpp proofs.cpp report.cpp reproduce.cpp run.cpp sarif.cpp
  stand.cpp subject.cpp suggest.cpp suggest_review.cpp survey.cpp sweep.cpp target.cpp timing.cpp trial.cpp tune.cpp
  version.cpp witnesses.cpp)
target_link_libraries(tenon PRIVATE tenon_bench tenon_data tenon_identity tenon_pack tenon_prover tenon_reference tenon_routing tenon_runtime
                                    tenon_suggest CLI11::CLI11)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
