// For LD_PRELOAD into test-llama-archs, which looks for its device before it loads any plug-in.
#include <cstdlib>
#include <dlfcn.h>
#include <llama.h>

namespace {

[[gnu::constructor]] void loadPlugin() {
  if (const char* path = std::getenv("GGML_BACKEND_PATH")) ggml_backend_load(path);
}

}  // namespace

// ggml's threads spin while they wait for each other, so with a process on each core, each must have only one.
llama_context* llama_init_from_model(llama_model* model, llama_context_params params) {
  params.n_threads = params.n_threads_batch = 1;
  return reinterpret_cast<decltype(&llama_init_from_model)>(dlsym(RTLD_NEXT, "llama_init_from_model"))(model, params);
}
