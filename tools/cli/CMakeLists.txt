add_executable(
  tenon
  main.cpp report.cpp
  commands/bench.cpp commands/bench_sweep.cpp commands/cache.cpp commands/compile.cpp commands/diff.cpp
  commands/explain.cpp commands/lint.cpp commands/place.cpp commands/precompile.cpp commands/run.cpp
  commands/suggest.cpp commands/sweep.cpp commands/tune.cpp
  lint/diff_side.cpp lint/findings.cpp lint/paths.cpp lint/proof_report.cpp lint/proofs.cpp lint/reproduce.cpp
  lint/sarif.cpp lint/suggest_review.cpp
  request/assignments.cpp request/buffers.cpp request/draws.cpp request/execution.cpp request/inputs.cpp
  request/job.cpp request/job_report.cpp request/job_shapes.cpp request/model_products.cpp request/operand.cpp
  request/target.cpp request/trial.cpp request/witnesses.cpp
  timing/timed_case.cpp timing/timed_op.cpp timing/timing.cpp timing/timing_run.cpp timing/weights.cpp timing/sweep_form.cpp)
target_link_libraries(tenon PRIVATE tenon_bench tenon_data tenon_identity tenon_pack tenon_prover tenon_reference tenon_routing tenon_runtime
                                    tenon_suggest CLI11::CLI11)
target_compile_definitions(tenon PRIVATE TENON_VERSION="${PROJECT_VERSION}")
