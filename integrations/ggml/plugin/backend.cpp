// ggml's backend, which is a stream of one device. A graph has ended when `compute` returns.
#include <ggml-impl.h>

#include "integrations/ggml/plugin/in_place.h"
#include "integrations/ggml/plugin/on_host.h"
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
  // These are about the graph that ggml split last.
  Questions questions;
  bool isChecked = false;
  std::vector<const ggml_tensor*> strays;
  ggml_backend handle{};
};

// The first node from `first` on that Tenon refuses but that cannot leave the device, or else the end.
int nextForHost(PluggedDevice& device, const ggml_cgraph& graph, int first) {
  for (; first < graph.n_nodes; ++first) {
    const ggml_tensor& node = *graph.nodes[first];
    if ((node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0 || !writesInPlace(node)) continue;
    if (device.refusalOf(*translate(node).nodes.front())) break;
  }
  return first;
}

void run(Backend& backend, const ggml_cgraph& graph) {
  if (backend.runner.knows(graph.uid))
    return backend.runner.run(graph.uid, [&] { return translate(graph, 0, graph.n_nodes); });
  for (int first = 0, end = 0; first < graph.n_nodes; first = end + 1) {
    end = nextForHost(backend.device, graph, first);
    const bool isWhole = end - first == graph.n_nodes;
    if (end > first) backend.runner.run(isWhole ? graph.uid : 0, [&] { return translate(graph, first, end); });
    if (end < graph.n_nodes) runOnHost(*graph.nodes[end]);
    backend.device.expectUnbroken();
  }
}

ggml_status compute(ggml_backend_t self, ggml_cgraph* graph) {
  Backend& backend = Backend::of(self);
  const bool hasRun = backend.device.attempt([&] {
    backend.device.expectUnbroken();
    if (!backend.isChecked) backend.device.placement().checkGraph(backend.questions);
    backend.isChecked = true;
    run(backend, *graph);
  });
  return hasRun ? GGML_STATUS_SUCCESS : GGML_STATUS_FAILED;
}

// The scheduler calls this for each of the backend's splits, once it has placed every node and before it allocates.
void review(ggml_backend_t self, const ggml_cgraph& split) {
  Backend& backend = Backend::of(self);
  backend.device.attemptOrBreak([&] {
    if (std::optional<Questions> questions = backend.device.placement().takeQuestions(backend.questions)) {
      backend.questions = std::move(*questions);
      backend.isChecked = false;
      backend.strays = straysAround(split);
    }
    for (const ggml_tensor* stray : backend.strays) {
      if (concerns(*stray, split)) backend.questions.fault = describeStray(*stray);
    }
  });
  // A program reserves memory for its largest graphs before it runs any.
  if (backend.runner.counts().graphs > 0) return;
  backend.device.attempt([&] {
    for (int first = 0, end = 0; first < split.n_nodes; first = end + 1) {
      end = nextForHost(backend.device, split, first);
      backend.runner.expect(translate(split, first, end));
    }
  });
}

void destroy(ggml_backend_t self) {
  const std::unique_ptr<Backend> backend(&Backend::of(self));
  const Runner::Counts& counts = backend->runner.counts();
  if (!backend->device.placement().reports() || counts.graphs == 0) return;
  backend->device.attempt([&] {
    const tenon_counters kernels = backend->device.context().counters();
    backend->device.say("ran " + std::to_string(counts.graphs) + " graphs, " + std::to_string(counts.replays) +
                        " as replays, the last in " + std::to_string(counts.launches) + " ops; compiled " +
                        std::to_string(kernels.compilations) + " kernels, and read " +
                        std::to_string(kernels.cache_hits) + " from the cache; " +
                        std::to_string(backend->runner.scratchBytes() >> 10) + " KiB of scratch");
  });
}

}  // namespace

ggml_backend_t makeBackend(ggml_backend_dev_t device, const char* /*parameters*/) {
  static ggml_guid guid = {0x7e, 0x40, 0x9d, 0x13, 0xc5, 0x2a, 0x4b, 0x68,
                           0x91, 0x0f, 0xe3, 0x57, 0xb2, 0x6c, 0xd8, 0x34};
  ggml_backend_i functions{};
  functions.get_name = [](ggml_backend_t self) { return Backend::of(self).device.name.c_str(); };
  functions.free = destroy;
  functions.graph_compute = compute;
  // ggml 1.0 has a third parameter.
  functions.graph_optimize = [](ggml_backend_t self, ggml_cgraph* split, auto...) { review(self, *split); };

  Backend* backend = nullptr;
  PluggedDevice::of(device).attempt([&] {
    PluggedDevice::of(device).expectUnbroken();
    backend = new Backend(PluggedDevice::of(device));
  });
  if (backend == nullptr) return nullptr;
  backend->handle = {&guid, functions, device, backend};
  return &backend->handle;
}

}  // namespace tenon::ggml
