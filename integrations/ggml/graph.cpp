// What follows from a tensor's or a graph's description alone.
#include "integrations/ggml/graph.h"

#include <algorithm>
#include <unordered_map>

namespace tenon::ggml {
namespace {

void append(std::string& bytes, const auto&... parts) {
  (bytes.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
}

}  // namespace

int64_t Tensor::spanBytes() const {
  if (values() == 0) return 0;
  int64_t bytes = blockBytes + (extents[0] / blockValues - 1) * strides[0];
  for (size_t axis = 1; axis < extents.size(); ++axis) bytes += (extents[axis] - 1) * strides[axis];
  return bytes;
}

bool Tensor::isDense() const {
  int64_t stride = blockBytes;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] > 1 && strides[axis] != stride) return false;
    stride *= axis == 0 ? extents[0] / blockValues : extents[axis];
  }
  return true;
}

bool Tensor::computes() const {
  constexpr auto kViews = std::to_array<std::string_view>({"NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE"});
  return values() > 0 && std::ranges::count(kViews, op) == 0;
}

std::string Tensor::describe() const {
  std::string text = std::string(type) + "[";
  size_t rank = extents.size();
  while (rank > 1 && extents[rank - 1] == 1) --rank;
  while (rank-- > 0) text += std::to_string(extents[rank]) + (rank > 0 ? ", " : "]");
  return text;
}

std::string describeNode(const Tensor& node) {
  std::string sources;
  for (const Tensor* source : node.sources) {
    if (source == nullptr) continue;
    sources += (sources.empty() ? "" : ", ") + (source->isWeights ? source->name + " " : "") + source->describe();
  }
  return (node.name.empty() ? "" : node.name + " = ") + std::string(node.op) + "(" + sources + ")";
}

std::string Tensor::fingerprint() const {
  std::string bytes(op);
  append(bytes, ' ', parameters, base != nullptr);
  for (const Tensor* each : sources) append(bytes, each != nullptr);
  const auto add = [&](const Tensor& each) {
    append(bytes.append(each.type), ' ', each.extents, each.strides, each.offset);
  };
  add(*this);
  for (const Tensor* each : sources) {
    if (each != nullptr) add(*each);
  }
  return bytes;
}

std::string Graph::fingerprint() const {
  std::unordered_map<const Tensor*, int32_t> numbers{{nullptr, 0}};
  for (const Tensor& tensor : tensors) numbers.emplace(&tensor, numbers.size());
  std::string bytes;
  for (const Tensor& each : tensors) {
    bytes.append(each.op).append(" ").append(each.type).append(" ");
    append(bytes, each.extents, each.strides, each.parameters, numbers.at(each.base), each.offset,
           std::bit_cast<uintptr_t>(each.data), each.isWeights, each.isOutput, each.uses);
    for (const Tensor* source : each.sources) append(bytes, numbers.at(source));
  }
  for (const Tensor* node : nodes) append(bytes, numbers.at(node));
  return bytes;
}

}  // namespace tenon::ggml
