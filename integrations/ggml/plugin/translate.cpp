// Copies field by field.
#include "integrations/ggml/plugin/translate.h"

#include <algorithm>
#include <ggml-backend-impl.h>
#include <ggml-impl.h>
#include <unordered_map>

namespace tenon::ggml {
namespace {

static_assert(sizeof(Tensor::parameters) == GGML_MAX_OP_PARAMS);
static_assert(std::tuple_size_v<decltype(Tensor::sources)> == GGML_MAX_SRC);

class Translator {
 public:
  explicit Translator(size_t nodes) : known_(2 * nodes, graph.memory.get()) { graph.nodes.reserve(nodes); }

  Tensor& addNode(const ggml_tensor& from) {
    Tensor& node = *add(&from);
    for (size_t i = 0; i < node.sources.size(); ++i) node.sources[i] = add(from.src[i]);
    graph.nodes.push_back(&node);
    return node;
  }

  Graph graph;

 private:
  Tensor* add(const ggml_tensor* from) {
    if (from == nullptr) return nullptr;
    Tensor*& known = known_[from];
    if (known != nullptr) return known;
    Tensor& to = *(known = &graph.tensors.emplace_back());
    to.op = ggml_op_desc(from);
    to.type = ggml_type_name(from->type);
    to.name = from->name;
    to.blockValues = ggml_blck_size(from->type);
    to.blockBytes = static_cast<int64_t>(ggml_type_size(from->type));
    std::ranges::copy(from->ne, to.extents.begin());
    std::ranges::copy(from->nb, to.strides.begin());
    std::ranges::copy(from->op_params, to.parameters.begin());
    to.base = add(from->view_src);
    to.offset = to.base != nullptr ? static_cast<int64_t>(from->view_offs) : 0;
    to.data = static_cast<std::byte*>(from->data);
    // The loader's probes have theirs in an empty buffer.
    to.isWeights = from->buffer != nullptr &&
                   (from->buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS || from->buffer->size == 0);
    to.isOutput = (from->flags & GGML_TENSOR_FLAG_OUTPUT) != 0;
    return &to;
  }

  std::pmr::unordered_map<const ggml_tensor*, Tensor*> known_;
};

}  // namespace

Graph translate(const ggml_cgraph& graph, int first, int end) {
  Translator translator(end - first);
  for (int i = first; i < end; ++i) {
    Tensor& node = translator.addNode(*graph.nodes[i]);
    if (graph.use_counts != nullptr) node.uses = ggml_node_get_use_count(&graph, i);
    if ((graph.nodes[i]->flags & GGML_TENSOR_FLAG_COMPUTE) == 0) node.op = "NONE";
  }
  return std::move(translator.graph);
}

Graph translate(const ggml_tensor& tensor) {
  Translator translator(1);
  translator.addNode(tensor);
  return std::move(translator.graph);
}

}  // namespace tenon::ggml
