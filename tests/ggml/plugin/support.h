// What the tests of the plug-in under ggml share. A process loads it once, on the device that TENON_DEVICE names.
#pragma once

#include <ggml-cpp.h>
#include <vector>

#include <catch2/catch.hpp>

namespace tenon {

inline ggml_backend_dev_t deviceNamed(const char* name) {
  [[maybe_unused]] static const bool isLoaded = (ggml_backend_load_all(), true);
  ggml_backend_dev_t device = ggml_backend_dev_by_name(name);
  REQUIRE(device != nullptr);
  return device;
}

inline ggml_backend_buffer_type_t deviceMemory() { return ggml_backend_dev_buffer_type(deviceNamed("Tenon0")); }

inline ggml_context_ptr makeContext() { return ggml_context_ptr(ggml_init({size_t{1} << 20, nullptr, true})); }

inline void setValues(ggml_tensor* tensor, const std::vector<float>& values) {
  ggml_backend_tensor_set(tensor, values.data(), 0, values.size() * sizeof(float));
}

inline std::vector<float> valuesOf(const ggml_tensor* tensor) {
  std::vector<float> values(ggml_nelements(tensor));
  ggml_backend_tensor_get(tensor, values.data(), 0, values.size() * sizeof(float));
  return values;
}

}  // namespace tenon
