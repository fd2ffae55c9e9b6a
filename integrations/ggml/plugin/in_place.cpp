// Foresees where the scheduler puts a target, by the rules of its first pass, and checks the outcome.
#include "integrations/ggml/plugin/in_place.h"

#include <algorithm>
#include <ggml-impl.h>
#include <span>

#include "integrations/ggml/plugin/translate.h"

namespace tenon::ggml {
namespace {

// The source through which a view has its memory. The scheduler has replaced a stray's by a copy.
const ggml_tensor* viewedSource(const ggml_tensor& view) {
  const auto* const found = std::ranges::find_if(view.src, [&](const ggml_tensor* each) {
    return each != nullptr && (each == view.view_src || each->view_src == view.view_src);
  });
  return found != std::end(view.src) ? *found : nullptr;
}

// The node that decides where the target is allocated: its root, or else the first to write there.
const ggml_tensor* firstWriter(const ggml_tensor& node) {
  if (node.view_src->op != GGML_OP_NONE) return node.view_src;
  const ggml_tensor* first = nullptr;
  for (const ggml_tensor* each = viewedSource(node); each && each->view_src; each = viewedSource(*each)) {
    if (writesInPlace(*each)) first = each;
  }
  return first;
}

// A node goes with its first weights, unless they are only rope's factors, or are on the CPU and come to it.
bool hasWeightsElsewhere(const ggml_tensor& node, const PluggedDevice& device) {
  const auto* const weights = std::ranges::find_if(node.src, [](const ggml_tensor* each) {
    return each != nullptr && each->buffer != nullptr && each->buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
  });
  if (node.op == GGML_OP_ROPE || weights == std::end(node.src) || (*weights)->buffer->buft == &device.buffers)
    return false;
  return !device.isOfferedNodes || !ggml_backend_buffer_is_host((*weights)->buffer) || !isWorthOffloading(node);
}

}  // namespace

bool writesInPlace(const ggml_tensor& node) {
  return node.view_src != nullptr && !ggml_op_is_empty(node.op) && !ggml_is_empty(&node);
}

bool isWorthOffloading(const ggml_tensor& node) {
  constexpr int64_t kLeastTokens = 32;
  if (node.op == GGML_OP_GET_ROWS) return false;
  if (node.op == GGML_OP_MUL_MAT) return node.ne[1] >= kLeastTokens;
  return (node.op == GGML_OP_MUL_MAT_ID ? node.ne[2] : ggml_nrows(&node)) >= kLeastTokens;
}

Target targetOf(const ggml_tensor& node, PluggedDevice& device) {
  if (!writesInPlace(node)) return Target::Free;
  const ggml_tensor& root = *node.view_src;
  // The scheduler offers a device no node whose target is already in another's buffer.
  if (root.buffer != nullptr) return root.buffer->buft == &device.buffers ? Target::Here : Target::Free;
  if ((root.flags & GGML_TENSOR_FLAG_INPUT) != 0) return Target::Elsewhere;
  const ggml_tensor* writer = firstWriter(node);
  if (writer == nullptr) return Target::Free;
  const bool isElsewhere = hasWeightsElsewhere(*writer, device) || device.refusalOf(*translate(*writer).nodes.front());
  return isElsewhere ? Target::Elsewhere : Target::Here;
}

std::vector<const ggml_tensor*> straysAround(const ggml_cgraph& split) {
  std::vector<const ggml_tensor*> strays;
  const ggml_hash_set& all = split.visited_hash_set;
  for (size_t i = 0; i < all.size; ++i) {
    if (!ggml_bitset_get(all.used, i)) continue;
    const ggml_tensor& each = *all.keys[i];
    if ((each.flags & GGML_TENSOR_FLAG_COMPUTE) != 0 && writesInPlace(each) && viewedSource(each) == nullptr)
      strays.push_back(&each);
  }
  return strays;
}

bool concerns(const ggml_tensor& stray, const ggml_cgraph& split) {
  return std::ranges::any_of(std::span(split.nodes, split.n_nodes), [&](const ggml_tensor* node) {
    if (ggml_op_is_empty(node->op)) return false;
    return node == &stray || node == stray.view_src || std::ranges::count(node->src, stray.view_src) > 0;
  });
}

std::string describeStray(const ggml_tensor& stray) {
  return describeNode(*translate(stray).nodes.front()) + " writes in place to '" + stray.view_src->name +
         "', which ggml has put on another device; keep the weights of that layer on one device";
}

}  // namespace tenon::ggml
