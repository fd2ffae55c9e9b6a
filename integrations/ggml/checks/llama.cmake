# Included in ggml's project when `make test-llama` builds llama.cpp. The rest is not optimised, so that it builds
# quickly; ggml is, since its CPU backend computes the references.
add_compile_options(-O2)
