// Each tensor is copied whole, so this is as slow as the target is large.
#include "integrations/ggml/plugin/on_host.h"

#include <deque>
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <stdexcept>

#include "integrations/ggml/plugin/translate.h"

namespace tenon::ggml {
namespace {

ggml_backend_dev_t cpu() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

class HostCopies {
 public:
  // Tensors that have the same bytes share them here too, as a node and its target must.
  ggml_tensor* add(ggml_tensor& tensor) {
    ggml_tensor& copy = tensors_.emplace_back(tensor);
    copy.buffer = nullptr;
    copy.view_src = nullptr;
    copy.view_offs = 0;
    copy.data = contentsOf(tensor).data();
    return &copy;
  }

  // An optimizer's step also changes its sources.
  void writeBack() const {
    for (const Contents& each : contents_) {
      if (each.now != each.before) ggml_backend_tensor_set(each.tensor, each.now.data(), 0, each.now.size());
    }
  }

 private:
  struct Contents {
    ggml_tensor* tensor;
    std::vector<char> before;
    std::vector<char> now;
  };

  std::vector<char>& contentsOf(ggml_tensor& tensor) {
    for (Contents& each : contents_) {
      if (each.tensor->data == tensor.data && each.now.size() == ggml_nbytes(&tensor)) return each.now;
    }
    std::vector<char> bytes(ggml_nbytes(&tensor));
    ggml_backend_tensor_get(&tensor, bytes.data(), 0, bytes.size());
    return contents_.emplace_back(Contents{&tensor, bytes, bytes}).now;
  }

  std::deque<ggml_tensor> tensors_;
  std::deque<Contents> contents_;
};

}  // namespace

bool hostSupports(const ggml_tensor& node) { return cpu() != nullptr && ggml_backend_dev_supports_op(cpu(), &node); }

void runOnHost(ggml_tensor& node) {
  const auto fail = [&] {
    throw std::runtime_error("neither Tenon nor the CPU can run " + describeNode(*translate(node).nodes.front()));
  };
  if (!hostSupports(node)) fail();
  HostCopies copies;
  ggml_tensor* copy = copies.add(node);
  for (ggml_tensor*& source : copy->src) {
    if (source != nullptr) source = copies.add(*source);
  }
  const ggml_context_ptr context(ggml_init({ggml_graph_overhead_custom(1, false), nullptr, /*no_alloc=*/true}));
  ggml_cgraph* graph = ggml_new_graph_custom(context.get(), 1, false);
  ggml_graph_add_node(graph, copy);
  const ggml_backend_ptr backend(ggml_backend_dev_init(cpu(), nullptr));
  if (!backend || ggml_backend_graph_compute(backend.get(), graph) != GGML_STATUS_SUCCESS) fail();
  copies.writeBack();
}

}  // namespace tenon::ggml
