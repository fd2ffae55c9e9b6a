// The plug-in on the mock driver. An error there lasts as long as the process, so each case needs one of its own.
#include <cstdlib>
#include <dlfcn.h>

#include "tests/ggml/plugin/support.h"
#include "tests/lit/mock_driver.h"

namespace tenon {
namespace {

// Call it first: it puts the mock in the driver's place.
MockFaults& faults() {
  static void* const driver = dlopen(TENON_MOCK_DRIVER, RTLD_NOW);
  REQUIRE(driver != nullptr);
  return *reinterpret_cast<decltype(&mockFaults)>(dlsym(driver, "mockFaults"))();
}

struct Doubling {
  Doubling() { ggml_build_forward_expand(graph, y); }

  ggml_status compute() const { return ggml_backend_graph_compute(backend.get(), graph); }

  ggml_context_ptr context = makeContext();
  ggml_tensor* x = ggml_new_tensor_1d(context.get(), GGML_TYPE_F32, 2);
  ggml_tensor* y = ggml_scale(context.get(), x, 2);
  ggml_cgraph* graph = ggml_new_graph(context.get());
  ggml_backend_buffer_ptr buffer{ggml_backend_alloc_ctx_tensors_from_buft(context.get(), deviceMemory())};
  ggml_backend_ptr backend{ggml_backend_dev_init(deviceNamed("Tenon0"), nullptr)};
};

TEST_CASE("a kernel's fault fails the graph that launches it", "[driver]") {
  faults().kernels = true;
  CHECK(Doubling().compute() == GGML_STATUS_FAILED);
}

TEST_CASE("a kernel's fault fails the graph that replays it", "[driver]") {
  faults();
  const Doubling doubling;
  for (int run = 0; run < 3; ++run) REQUIRE(doubling.compute() == GGML_STATUS_SUCCESS);
  faults().kernels = true;
  CHECK(doubling.compute() == GGML_STATUS_FAILED);
}

TEST_CASE("no graph runs after one that failed to update a cache", "[driver]") {
  faults();
  const Doubling doubling;
  const ggml_context_ptr context = makeContext();
  ggml_tensor* refused = ggml_timestep_embedding(context.get(), doubling.x, 2, 100);
  ggml_tensor* updated = ggml_scale_inplace(context.get(), refused, 2);
  const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors_from_buft(context.get(), deviceMemory()));
  for (ggml_tensor* last : {refused, updated}) {
    ggml_cgraph* graph = ggml_new_graph(context.get());
    ggml_build_forward_expand(graph, last);
    CHECK(ggml_backend_graph_compute(doubling.backend.get(), graph) == GGML_STATUS_FAILED);
    CHECK(doubling.compute() == (last == refused ? GGML_STATUS_SUCCESS : GGML_STATUS_FAILED));
  }
}

TEST_CASE("after a failed write there is no new buffer or backend and no graph runs", "[driver]") {
  faults().copies = true;
  const Doubling doubling;
  setValues(doubling.x, {1, 2});
  faults().copies = false;
  CHECK(ggml_backend_buft_alloc_buffer(deviceMemory(), 256) == nullptr);
  CHECK(ggml_backend_dev_init(deviceNamed("Tenon0"), nullptr) == nullptr);
  CHECK(doubling.compute() == GGML_STATUS_FAILED);
}

TEST_CASE("a failed read does not return", "[driver]") {
  faults().copies = true;
  const Doubling doubling;
  ggml_set_abort_callback([](const char* message) {
    std::_Exit(std::string_view(message).ends_with("could not be read from Tenon0") ? EXIT_SUCCESS : EXIT_FAILURE);
  });
  valuesOf(doubling.y);
  FAIL("it returned");
}

TEST_CASE("memory on the host that cannot be pinned is plain memory", "[driver]") {
  faults().pinning = true;
  ggml_backend_buffer_type_t pinned = ggml_backend_dev_host_buffer_type(deviceNamed("Tenon0"));
  const ggml_backend_buffer_ptr buffer(ggml_backend_buft_alloc_buffer(pinned, 256));
  REQUIRE(buffer);
  CHECK(ggml_backend_buffer_get_type(buffer.get()) == ggml_backend_cpu_buffer_type());
}

bool allowsMapping(const auto& capabilities) {
  if constexpr (requires { capabilities.mmap_support; }) return capabilities.mmap_support;
  return true;
}

TEST_CASE("a GPU has the id that ggml's CUDA backend gives it and lets models be mapped", "[driver]") {
  faults();
  ggml_backend_dev_props properties{};
  ggml_backend_dev_get_props(deviceNamed("Tenon1"), &properties);
  REQUIRE(properties.device_id != nullptr);
  CHECK(std::string(properties.device_id) == "0000:c1:00.0");
  CHECK(allowsMapping(properties.caps));
}

}  // namespace
}  // namespace tenon
