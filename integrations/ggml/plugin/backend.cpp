// ggml's backend, which is a stream of one device.
#include <ggml-impl.h>

#include "integrations/ggml/plugin/plugin.h"
#include "integrations/ggml/plugin/translate.h"
#include "integrations/ggml/runner.h"

namespace tenon::ggml {
namespace {

struct Backend {
  explicit Backend(PluggedDevice& device)
      : device(device), runner(device.hardware(), device.context(), device.storage()) {}

  static Backend& of(ggml_backend_t backend) { return *static_cast<Backend*>(backend->context); }

  PluggedDevice& device;
  Runner runner;
  Questions questions;  // about the graph that ggml split last
  ggml_backend handle{};
};

void synchronize(ggml_backend_t self) {
  Backend::of(self).device.attemptOrBreak([&] { Backend::of(self).runner.stream().wait(); });
}

ggml_status compute(ggml_backend_t self, ggml_cgraph* graph) {
  Backend& backend = Backend::of(self);
  const bool hasStarted = backend.device.attempt([&] {
    backend.device.expectUnbroken();
    backend.device.placement().checkGraph(backend.questions);
    backend.runner.run(graph->uid, [&] { return translate(*graph); });
  });
  return hasStarted ? GGML_STATUS_SUCCESS : GGML_STATUS_FAILED;
}

void read(ggml_backend_t self, const ggml_tensor* from, void* to, size_t offset, size_t bytes) {
  Backend& backend = Backend::of(self);
  backend.device.attemptOrBreak([&] {
    if (backend.device.storage().isPacked(*translate(*from).nodes.front()))
      return ggml_backend_tensor_get(from, to, offset, bytes);
    backend.runner.stream().copy(to, static_cast<const std::byte*>(from->data) + offset, bytes);
  });
}

void destroy(ggml_backend_t self) {
  synchronize(self);
  const std::unique_ptr<Backend> backend(&Backend::of(self));
  const Runner::Counts& counts = backend->runner.counts();
  if (!backend->device.placement().reports() || counts.graphs == 0) return;
  backend->device.attempt([&] {
    const tenon_counters kernels = backend->device.context().counters();
    backend->device.say("ran " + std::to_string(counts.graphs) + " graphs, " + std::to_string(counts.replays) +
                        " as replays, the last in " + std::to_string(counts.launches) + " ops; compiled " +
                        std::to_string(kernels.compilations) + " kernels, and read " +
                        std::to_string(kernels.cache_hits) + " from the cache");
  });
}

}  // namespace

ggml_backend_t makeBackend(ggml_backend_dev_t device, const char* /*parameters*/) {
  static ggml_guid guid = {0x7e, 0x40, 0x9d, 0x13, 0xc5, 0x2a, 0x4b, 0x68,
                           0x91, 0x0f, 0xe3, 0x57, 0xb2, 0x6c, 0xd8, 0x34};
  ggml_backend_i functions{};
  functions.get_name = [](ggml_backend_t self) { return Backend::of(self).device.name.c_str(); };
  functions.free = destroy;
  functions.get_tensor_async = read;
  functions.synchronize = synchronize;
  functions.graph_compute = compute;
  // The scheduler calls this once it has placed every node.
  functions.graph_optimize = [](ggml_backend_t self, ggml_cgraph*) {
    Backend& backend = Backend::of(self);
    if (std::optional<Questions> questions = backend.device.placement().takeQuestions())
      backend.questions = std::move(*questions);
  };

  Backend* backend = nullptr;
  if (!PluggedDevice::of(device).attempt([&] { backend = new Backend(PluggedDevice::of(device)); })) return nullptr;
  backend->handle = {&guid, functions, device, backend};
  return &backend->handle;
}

}  // namespace tenon::ggml
