// Memory and tensors for tests of the API, in the simulator or on a GPU.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include <catch2/catch.hpp>

#include "runtime/cuda/driver.h"
#include "tools/data/tensor.h"

namespace tenon {

// Each program defines it. Null for the simulator.
const Gpu* testedGpu();

// For that device, without the disk cache.
tenon_context_options testedOptions(uint32_t flags = 0);

// A route of three launches with scratch, before one of a single launch. It compiles quickly.
inline constexpr const char* kRowSumsRoutes = "tests/cases/steps/row_sums.yaml";

// Owns what a `tenon_tensor` points at, bar the data.
struct View {
  const void* data = nullptr;
  const char* format = nullptr;
  Shape shape = {};
  Shape strides = {};

  operator tenon_tensor() const { return tensor(data, format, shape, strides.empty() ? nullptr : strides.data()); }
};

// For the calls that launch nothing.
inline View unplaced(const char* format, Shape shape) { return {nullptr, format, std::move(shape)}; }

// For the mock driver, and for graphs that never run: an address far from those of other indices.
inline void* pretended(int index) { return reinterpret_cast<void*>(uint64_t(index + 1) << 56); }

// On the tested device. It starts out poisoned, with NaN in each float type.
class Memory {
 public:
  explicit Memory(size_t bytes);

  std::byte* data() const;
  size_t size() const { return size_; }
  void write(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes) const;
  void poison();

 private:
  size_t size_;
  std::shared_ptr<std::byte> host_;
  std::optional<GpuBuffer> device_;
};

// A dense tensor there.
class Operand : public Memory {
 public:
  Operand(const Context& context, std::string format, const Shape& shape);
  Operand(const Context& context, const HostTensor& tensor);

  View all() const { return {data(), format_.c_str(), shape_}; }
  View first(int64_t rows) const;
  HostTensor fetch(int64_t rows) const;
  HostTensor fetch() const { return fetch(shape_.front()); }

 private:
  std::string format_;
  Shape shape_;
};

HostTensor randomOf(std::string_view format, const Shape& shape, uint64_t seed);
// Stored, or packed by the op `pack` if the format ends in `_packed`.
Operand placeWeights(const Context& context, const std::string& format, const HostTensor& stored);
tenon_launch_options launchOptions(void* workspace, uint64_t bytes, void* stream = nullptr, uint64_t flags = 0);
inline tenon_launch_options launchOptions(const Memory& workspace, void* stream = nullptr, uint64_t flags = 0) {
  return launchOptions(workspace.data(), workspace.size(), stream, flags);
}

// Repeats a launch. On a GPU it is captured once, and replayed after all earlier work.
class Replay {
 public:
  explicit Replay(std::function<void(void* stream)> launch);

  void run();

 private:
  std::function<void(void*)> launch_;
  std::optional<GpuStream> stream_;
  std::optional<GpuGraph> graph_;
};

// Fails the test unless `work` throws one with that status.
Exception failureOf(tenon_status status, const std::function<void()>& work);
// Each as `multiple_of(K, 4): K = 90`.
std::vector<std::string> listFailures(const Exception& refusal);

// It is removed with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tenon
