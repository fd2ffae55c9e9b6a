// llama.cpp lists a product just before what needs it. Here the products of one input move up to the first of them, and
// a convolution to its samples, which leaves what follows each in one piece.
#include "integrations/ggml/plugin/order.h"

#include <algorithm>
#include <ggml-impl.h>
#include <span>

namespace tenon::ggml {
namespace {

constexpr int kFarthest = 64;

const ggml_tensor* rootOf(const ggml_tensor* tensor) { return tensor->view_src != nullptr ? tensor->view_src : tensor; }

bool isProductOfWeights(const ggml_tensor& node) {
  return (node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID) && node.src[0]->op == GGML_OP_NONE;
}

bool isOfConvolution(const ggml_tensor& node) {
  const bool follows =
      node.op == GGML_OP_ADD || (node.op == GGML_OP_UNARY && ggml_get_unary_op(&node) == GGML_UNARY_OP_SILU);
  const ggml_tensor* source = node.src[0];
  return node.op == GGML_OP_SSM_CONV ||
         (follows &&
          (source->op == GGML_OP_SSM_CONV || (source->op == GGML_OP_ADD && source->src[0]->op == GGML_OP_SSM_CONV)));
}

bool belongsAfter(const ggml_tensor& node, const ggml_tensor& earlier) {
  if (!isProductOfWeights(node)) return &earlier == node.src[0];
  return earlier.op == node.op && isProductOfWeights(earlier) && earlier.src[1] == node.src[1];
}

// A node that owns its memory can pass whatever neither is a source nor writes to one. But a shared expert would then
// stand between the routed ones and their router.
bool mayPass(const ggml_tensor& node, const ggml_tensor& earlier) {
  if (node.op == GGML_OP_MUL_MAT && earlier.op == GGML_OP_MUL_MAT_ID) return false;
  return std::ranges::none_of(node.src, [&](const ggml_tensor* source) {
    return source != nullptr &&
           (source == &earlier || (!ggml_op_is_empty(earlier.op) && rootOf(source) == rootOf(&earlier)));
  });
}

}  // namespace

void reorder(ggml_cgraph& graph) {
  const std::span nodes(graph.nodes, graph.n_nodes);
  for (int i = 1; i < graph.n_nodes; ++i) {
    const ggml_tensor& node = *nodes[i];
    if (node.view_src != nullptr || (!isProductOfWeights(node) && !isOfConvolution(node))) continue;
    int place = i;
    while (place > std::max(1, i - kFarthest) && !belongsAfter(node, *nodes[place - 1]) &&
           mayPass(node, *nodes[place - 1]))
      --place;
    if (belongsAfter(node, *nodes[place - 1])) std::rotate(&nodes[place], &nodes[i], &nodes[i] + 1);
  }
}

}  // namespace tenon::ggml
