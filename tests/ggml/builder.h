// Makes graphs as ggml and its allocator would, on the test's device.
#pragma once

#include <catch2/catch.hpp>

#include "integrations/ggml/device.h"
#include "integrations/ggml/runner.h"
#include "tools/data/tensor.h"

namespace tenon::ggml {

// The simulator or a GPU. Each test program defines it.
std::unique_ptr<Hardware> testedHardware();

// One with extents that are left out has 1 there.
Tensor describe(std::string_view type, std::vector<int64_t> extents);

Graph copyOf(const Graph& graph);

inline int32_t bitsOf(float value) { return std::bit_cast<int32_t>(value); }

class Builder {
 public:
  explicit Builder(const Settings& settings = {}, std::unique_ptr<Hardware> hardware = testedHardware());

  // With random values, which `contents` keeps, if the host can encode their type.
  Tensor& input(std::string_view type, std::vector<int64_t> extents);
  Tensor& weights(std::string_view type, std::vector<int64_t> extents);
  void set(const Tensor& tensor, const std::vector<double>& values);

  // An f32 result in memory of its own, full of NaN.
  Tensor& node(std::string_view op, std::vector<int64_t> extents, const std::vector<Tensor*>& sources);
  Tensor& product(Tensor& w, Tensor& x);
  // Axis i of the view is axis order[i] of the source.
  Tensor& permuted(Tensor& source, std::array<int, 4> order);
  // Turns a node into one that writes to a source's memory and is a view of it.
  static Tensor& inPlace(Tensor& node, Tensor& target);

  void run(uint64_t id = 0);
  std::vector<double> values(const Tensor& tensor);

  std::vector<std::string> said;
  Device device;
  Runner runner;
  Graph graph;
  std::map<const Tensor*, HostTensor> contents;

 private:
  Tensor& allocate(Tensor tensor);
  Tensor& fillRandomly(Tensor& tensor);

  std::vector<Memory> memory_;
};

// ‖actual − expected‖ / ‖expected‖, or NaN if either has one.
double distance(const std::vector<double>& actual, const std::vector<double>& expected);

}  // namespace tenon::ggml
