// Each tensor has an allocation of its own, until a test moves it.
#include "tests/ggml/builder.h"

#include <cmath>

namespace tenon::ggml {
namespace {

Shape shapeOf(const Tensor& tensor) { return {tensor.extents.rbegin(), tensor.extents.rend()}; }

}  // namespace

Tensor describe(std::string_view type, std::vector<int64_t> extents) {
  Tensor tensor{.type = type};
  extents.resize(4, 1);
  std::ranges::copy(extents, tensor.extents.begin());
  tensor.blockValues = findFormat(type)->blockValues;
  tensor.blockBytes = findFormat(type)->blockBytes;
  tensor.strides = {tensor.blockBytes, extents[0] / tensor.blockValues * tensor.blockBytes};
  for (const int axis : {2, 3}) tensor.strides[axis] = tensor.strides[axis - 1] * extents[axis - 1];
  return tensor;
}

Builder::Builder(const Settings& settings, std::unique_ptr<Hardware> hardware)
    : device(std::move(hardware), settings, [this](const std::string& text) { said.push_back(text); }),
      runner(device) {}

Tensor& Builder::allocate(Tensor tensor) {
  const int64_t bytes = tensor.denseBytes() + device.storage().extraBytes(tensor);
  tensor.data = memory_.emplace_back(device.hardware().allocate(bytes)).get();
  device.storage().clear(tensor.data, 0xff, bytes);
  return graph.tensors.emplace_back(tensor);
}

Tensor& Builder::fillRandomly(Tensor& tensor) {
  if (findFormat(tensor.type)->encoder == nullptr) return tensor;
  const HostTensor& made = contents[&tensor] = randomTensor(*findFormat(tensor.type), shapeOf(tensor), memory_.size());
  device.storage().write(tensor, made.bytes.data(), 0, tensor.denseBytes());
  return tensor;
}

Tensor& Builder::input(std::string_view type, std::vector<int64_t> extents) {
  return fillRandomly(allocate(describe(type, std::move(extents))));
}

Tensor& Builder::weights(std::string_view type, std::vector<int64_t> extents) {
  Tensor& tensor = allocate(describe(type, std::move(extents)));
  tensor.isWeights = true;
  return fillRandomly(tensor);
}

void Builder::set(const Tensor& tensor, const std::vector<double>& values) {
  const HostTensor& made = contents[&tensor] = encodeTensor(*findFormat(tensor.type), shapeOf(tensor), values);
  device.storage().write(tensor, made.bytes.data(), 0, tensor.denseBytes());
}

Tensor& Builder::node(std::string_view op, std::vector<int64_t> extents, const std::vector<Tensor*>& sources) {
  Tensor& result = allocate(describe("f32", std::move(extents)));
  result.op = op;
  std::ranges::copy(sources, result.sources.begin());
  for (Tensor* source : sources) ++source->uses;
  graph.nodes.push_back(&result);
  return result;
}

Tensor& Builder::product(Tensor& w, Tensor& x) {
  return node("MUL_MAT", {w.extents[1], x.extents[1], x.extents[2], x.extents[3]}, {&w, &x});
}

Tensor& Builder::permuted(Tensor& source, std::array<int, 4> order) {
  Tensor& view = inPlace(node("PERMUTE", {}, {&source}), source);
  for (size_t axis = 0; axis < order.size(); ++axis) {
    view.extents[axis] = source.extents[order[axis]];
    view.strides[axis] = source.strides[order[axis]];
  }
  return view;
}

Tensor& Builder::inPlace(Tensor& node, Tensor& target) {
  node.type = target.type;
  node.blockValues = target.blockValues;
  node.blockBytes = target.blockBytes;
  node.extents = target.extents;
  node.strides = target.strides;
  node.base = &target.root();
  node.data = target.data;
  return node;
}

void Builder::run(uint64_t id) {
  // As the plug-in does, it describes the graph anew each time.
  runner.run(id, [&] { return copyOf(graph); });
}

Graph copyOf(const Graph& graph) {
  Graph copy;
  copy.tensors = graph.tensors;
  std::map<const Tensor*, const Tensor*> copies{{nullptr, nullptr}};
  for (size_t i = 0; i < graph.tensors.size(); ++i) copies[&graph.tensors[i]] = &copy.tensors[i];
  for (Tensor& tensor : copy.tensors) {
    tensor.base = copies.at(tensor.base);
    for (const Tensor*& source : tensor.sources) source = copies.at(source);
  }
  for (const Tensor* each : graph.nodes) copy.nodes.push_back(copies.at(each));
  return copy;
}

std::vector<double> Builder::values(const Tensor& tensor) {
  return decodeTensor(makeTensor(*findFormat(tensor.type), shapeOf(tensor), [&](std::span<std::byte> bytes) {
    device.storage().read(tensor, bytes.data(), 0, std::ssize(bytes));
  }));
}

double distance(const std::vector<double>& actual, const std::vector<double>& expected) {
  REQUIRE(actual.size() == expected.size());
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    errors += std::pow(actual[i] - expected[i], 2);
    squares += std::pow(expected[i], 2);
  }
  return std::sqrt(errors / squares);
}

}  // namespace tenon::ggml
