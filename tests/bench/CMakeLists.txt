tenon_test(bench SOURCES bench_test.cpp USES tenon_bench)
