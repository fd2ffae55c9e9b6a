// ggml's backend, which is a stream of one device. A graph has ended when `compute` returns.
#include <algorithm>
#include <cstdlib>
#include <ggml-impl.h>
#include <span>

#include "integrations/ggml/plugin/in_place.h"
#include "integrations/ggml/plugin/on_host.h"
#include "integrations/ggml/plugin/order.h"
#include "integrations/ggml/plugin/plugin.h"
#include "integrations/ggml/plugin/translate.h"
#include "integrations/ggml/runner.h"

namespace tenon::ggml {
namespace {

struct Backend {
  explicit Backend(PluggedDevice& device) : device(device), runner(device) {}

  static Backend& of(ggml_backend_t backend) { return *static_cast<Backend*>(backend->context); }

  PluggedDevice& device;
  Runner runner;
  bool hasModel = false;
  uint64_t kernelsAtStart = 0;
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

// Kernels that are in the cache are soon loaded, and need no waiting for. Without a GPU a graph has no results, so the
// program must not go on.
void finishLoading(Backend& backend) {
  PluggedDevice& device = backend.device;
  const bool isAbsent = device.settings().absentArch != 0;
  if (isAbsent || device.context().counters().compilations > 0) backend.runner.awaitForecast();
  const tenon_counters kernels = device.context().counters();
  backend.kernelsAtStart = kernels.compilations + kernels.cache_hits;
  if (!isAbsent) return;
  device.say("the cache has this model's kernels for " + device.description + "; " +
             std::to_string(kernels.compilations) + " were compiled now");
  std::_Exit(EXIT_SUCCESS);
}

// Not so while llama.cpp only measures a model.
bool hasLoadedWeights(const ggml_cgraph& graph) {
  return std::ranges::any_of(std::span(graph.nodes, graph.n_nodes), [](const ggml_tensor* node) {
    const ggml_tensor* weights = node->src[0];
    return weights != nullptr && weights->data != nullptr && weights->buffer != nullptr &&
           weights->buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
  });
}

// As the shift of a context does. llama.cpp goes on after such a graph has failed.
bool onlyUpdates(const ggml_cgraph& graph) {
  const std::span nodes(graph.nodes, graph.n_nodes);
  const auto isOutput = [](const ggml_tensor* node) { return (node->flags & GGML_TENSOR_FLAG_OUTPUT) != 0; };
  return !nodes.empty() && writesInPlace(*nodes.back()) && std::ranges::none_of(nodes, isOutput);
}

ggml_status compute(ggml_backend_t self, ggml_cgraph* graph) {
  Backend& backend = Backend::of(self);
  const bool hasRun = backend.device.attempt([&] {
    backend.device.expectUnbroken();
    if (!backend.isChecked) backend.device.placement().checkGraph(backend.questions);
    backend.isChecked = true;
    const bool isFirst = backend.runner.counts().graphs == 0;
    run(backend, *graph);
    if (isFirst) finishLoading(backend);
  });
  if (!hasRun && backend.device.settings().absentArch != 0) std::_Exit(EXIT_FAILURE);
  if (!hasRun && onlyUpdates(*graph))
    backend.device.attemptOrBreak(
        [] { throw std::runtime_error("a cache was left half updated, so no later graph can run"); });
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
  backend.hasModel |= hasLoadedWeights(split);
  const bool compiles = backend.hasModel && backend.device.settings().simulators == 0;
  backend.device.attempt([&] {
    for (int first = 0, end = 0; first < split.n_nodes; first = end + 1) {
      end = nextForHost(backend.device, split, first);
      backend.runner.expect(translate(split, first, end), compiles);
    }
  });
}

void destroy(ggml_backend_t self) {
  const std::unique_ptr<Backend> backend(&Backend::of(self));
  const Runner::Counts& counts = backend->runner.counts();
  if (!backend->device.placement().reports() || counts.graphs == 0) return;
  backend->device.attempt([&] {
    const tenon_counters kernels = backend->device.context().counters();
    backend->device.say("ran " + std::to_string(counts.graphs) + " graphs on " + backend->device.name + ", " +
                        std::to_string(counts.replays) + " as replays, the last in " + std::to_string(counts.launches) +
                        " ops; compiled " + std::to_string(kernels.compilations) + " kernels, and read " +
                        std::to_string(kernels.cache_hits) + " from the cache, " +
                        std::to_string(kernels.compilations + kernels.cache_hits - backend->kernelsAtStart) +
                        " of all those after the first graph; " + std::to_string(backend->runner.scratchBytes() >> 10) +
                        " KiB of scratch");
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
  functions.graph_optimize = [](ggml_backend_t self, ggml_cgraph* split, auto...) {
    reorder(*split);
    review(self, *split);
  };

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
