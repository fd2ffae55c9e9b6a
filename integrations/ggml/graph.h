// ggml's tensors and graphs, without ggml's headers. Ops and types go by name, since their numbers change with
// versions.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::ggml {

struct Tensor {
  using Axes = std::array<int64_t, 4>;  // the innermost first

  std::string_view op = "NONE";  // for a unary op or a GLU, its kind
  std::string_view type = "f32";
  std::string_view name = {};
  int64_t blockValues = 1;
  int64_t blockBytes = 4;
  Axes extents = {1, 1, 1, 1};
  Axes strides = {};  // in bytes
  std::array<int32_t, 16> parameters = {};
  std::array<const Tensor*, 10> sources = {};

  const Tensor* base = nullptr;  // the owner of a view's memory
  int64_t offset = 0;            // of a view, in bytes from its base
  std::byte* data = nullptr;     // null until it is allocated
  bool isWeights = false;        // no graph writes it
  bool isOutput = false;
  int uses = 0;  // as a source, in the whole graph that this one may be a part of

  const Tensor& root() const { return base != nullptr ? *base : *this; }
  float number(int parameter) const { return std::bit_cast<float>(parameters.at(parameter)); }
  int64_t values() const { return extents[0] * extents[1] * extents[2] * extents[3]; }
  int64_t denseBytes() const { return values() / blockValues * blockBytes; }
  // From its first byte to past its last.
  int64_t spanBytes() const;
  bool isDense() const;
  // False for a view, a leaf or an empty result.
  bool computes() const;
  // As "q4_K[4096, 576]", with the outermost axis first.
  std::string describe() const;
  // Equal for two nodes that make the same requests, but for where their tensors are.
  std::string fingerprint() const;
};

// As "order = ARGSORT(f32[2000])". Weights among its sources are named.
std::string describeNode(const Tensor& node);

// ggml asks about each node several times for each graph, so making one takes few allocations.
struct Graph {
  Graph() = default;
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) = delete;

  static constexpr size_t kFirstBytes = 8192;
  std::unique_ptr<std::pmr::memory_resource> memory =
      std::make_unique<std::pmr::monotonic_buffer_resource>(kFirstBytes);
  std::pmr::deque<Tensor> tensors{memory.get()};
  std::vector<const Tensor*> nodes;

  // Equal for two graphs if one's launches serve the other.
  std::string fingerprint() const;
};

}  // namespace tenon::ggml
