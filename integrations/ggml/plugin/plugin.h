// The objects that ggml knows a device by. No exception leaves a function that ggml calls.
#pragma once

#include <ggml-backend-impl.h>

#include "integrations/ggml/device.h"

namespace tenon::ggml {

struct PluggedDevice : Device {
  using Device::Device;

  static PluggedDevice& of(ggml_backend_dev_t device) { return *static_cast<PluggedDevice*>(device->context); }

  std::string name;
  std::string hostName;
  std::string description;
  std::string busId;
  std::atomic<bool> isOfferedNodes = false;  // whose weights are on the CPU; a program can turn that off
  ggml_backend_device device{};
  ggml_backend_buffer_type buffers{};
  ggml_backend_buffer_type hostBuffers{};
};

ggml_backend_buffer_type_i deviceBufferType();
ggml_backend_buffer_type_i hostBufferType();
ggml_backend_t makeBackend(ggml_backend_dev_t device, const char* parameters);

}  // namespace tenon::ggml
