// What follows from a tensor's or a graph's description alone.
#include "integrations/ggml/graph.h"

#include <algorithm>
#include <unordered_map>

namespace tenon::ggml {
namespace {

void append(std::string& bytes, const auto&... parts) {
  std::array<char, (sizeof parts + ...)> all;
  char* next = all.data();
  ((next = std::copy_n(reinterpret_cast<const char*>(&parts), sizeof parts, next)), ...);
  bytes.append(all.data(), all.size());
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
    if (!sources.empty()) sources += ", ";
    if (source->isWeights) sources.append(source->name).append(" ");
    sources += source->describe();
  }
  return std::string(node.name) + (node.name.empty() ? "" : " = ") + std::string(node.op) + "(" + sources + ")";
}

std::string Tensor::fingerprint() const {
  constexpr size_t kUsualBytes = 512;
  std::array<bool, std::tuple_size_v<decltype(sources)>> isGiven{};
  std::ranges::transform(sources, isGiven.begin(), [](const Tensor* each) { return each != nullptr; });
  std::string bytes;
  bytes.reserve(kUsualBytes);
  append(bytes.append(op), ' ', parameters, base != nullptr, isGiven);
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
  std::pmr::unordered_map<const Tensor*, int32_t> numbers(tensors.size(), memory.get());
  for (const Tensor& tensor : tensors) numbers.emplace(&tensor, numbers.size());
  const auto numberOf = [&](const Tensor* each) { return each != nullptr ? numbers.at(each) : -1; };
  std::string bytes;
  bytes.reserve(tensors.size() * sizeof(Tensor));
  for (const Tensor& each : tensors) {
    std::array<int32_t, std::tuple_size_v<decltype(each.sources)>> sources{};
    std::ranges::transform(each.sources, sources.begin(), numberOf);
    append(bytes.append(each.op).append(" ").append(each.type), ' ', each.extents, each.strides, each.parameters,
           numberOf(each.base), each.offset, std::bit_cast<uintptr_t>(each.data), each.isWeights, each.isOutput,
           each.uses, sources);
  }
  for (const Tensor* node : nodes) append(bytes, numberOf(node));
  return bytes;
}

}  // namespace tenon::ggml
