// ggml's buffers: on the device, and in pinned memory of the host.
#include "integrations/ggml/plugin/plugin.h"
#include "integrations/ggml/plugin/translate.h"

namespace tenon::ggml {
namespace {

PluggedDevice& deviceOf(ggml_backend_buffer_t buffer) { return PluggedDevice::of(buffer->buft->device); }
std::byte* dataOf(ggml_backend_buffer_t buffer) { return static_cast<Memory*>(buffer->context)->get(); }

template <class Use>
void access(ggml_backend_buffer_t buffer, const ggml_tensor* tensor, size_t offset, size_t bytes, Use use) {
  PluggedDevice& device = deviceOf(buffer);
  device.attemptOrBreak([&] {
    use(device.storage(), *translate(*tensor).nodes.front(), static_cast<int64_t>(offset), static_cast<int64_t>(bytes));
  });
}

ggml_backend_buffer_i deviceBuffer() {
  ggml_backend_buffer_i buffer{};
  buffer.free_buffer = [](ggml_backend_buffer_t self) {
    deviceOf(self).attempt([&] { deviceOf(self).storage().forget(dataOf(self), self->size); });
    delete static_cast<Memory*>(self->context);
  };
  buffer.get_base = [](ggml_backend_buffer_t self) -> void* { return dataOf(self); };
  buffer.memset_tensor = [](ggml_backend_buffer_t self, ggml_tensor* to, uint8_t value, size_t offset, size_t bytes) {
    access(self, to, offset, bytes,
           [&](Storage& in, const Tensor& each, auto... run) { in.fill(each, value, run...); });
  };
  buffer.set_tensor = [](ggml_backend_buffer_t self, ggml_tensor* to, const void* from, size_t offset, size_t bytes) {
    access(self, to, offset, bytes,
           [&](Storage& in, const Tensor& each, auto... run) { in.write(each, from, run...); });
  };
  buffer.get_tensor = [](ggml_backend_buffer_t self, const ggml_tensor* from, void* to, size_t offset, size_t bytes) {
    access(self, from, offset, bytes, [&](Storage& in, const Tensor& each, auto... run) { in.read(each, to, run...); });
  };
  buffer.clear = [](ggml_backend_buffer_t self, uint8_t value) {
    deviceOf(self).attemptOrBreak([&] { deviceOf(self).storage().clear(dataOf(self), value, self->size); });
  };
  return buffer;
}

// It is a buffer of the CPU backend but for who owns its memory.
ggml_backend_buffer_i hostBuffer() {
  ggml_backend_buffer_t plain = ggml_backend_cpu_buffer_from_ptr(nullptr, 0);
  ggml_backend_buffer_i buffer = plain->iface;
  ggml_backend_buffer_free(plain);
  buffer.free_buffer = [](ggml_backend_buffer_t self) { delete static_cast<Memory*>(self->context); };
  buffer.get_base = [](ggml_backend_buffer_t self) -> void* { return dataOf(self); };
  buffer.clear = [](ggml_backend_buffer_t self, uint8_t value) {
    std::fill_n(dataOf(self), self->size, std::byte{value});
  };
  return buffer;
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t bytes) {
  PluggedDevice& device = PluggedDevice::of(type->device);
  const bool isOnHost = type == &device.hostBuffers;
  ggml_backend_buffer_t buffer = nullptr;
  device.attempt([&] {
    device.placement().checkWeights();
    Memory memory = isOnHost ? device.hardware().allocateOnHost(bytes) : device.hardware().allocate(bytes);
    buffer = ggml_backend_buffer_init(type, isOnHost ? hostBuffer() : deviceBuffer(), new Memory(memory), bytes);
  });
  return buffer;
}

}  // namespace

ggml_backend_buffer_type_i deviceBufferType() {
  ggml_backend_buffer_type_i type{};
  type.get_name = [](ggml_backend_buffer_type_t self) { return PluggedDevice::of(self->device).name.c_str(); };
  type.alloc_buffer = allocate;
  type.get_alignment = [](ggml_backend_buffer_type_t) { return kAlignment; };
  type.get_alloc_size = [](ggml_backend_buffer_type_t self, const ggml_tensor* tensor) {
    PluggedDevice& device = PluggedDevice::of(self->device);
    size_t bytes = ggml_nbytes(tensor);
    if (ggml_is_quantized(tensor->type))
      device.attemptOrBreak([&] { bytes += device.storage().extraBytes(*translate(*tensor).nodes.front()); });
    return bytes;
  };
  return type;
}

ggml_backend_buffer_type_i hostBufferType() {
  ggml_backend_buffer_type_i type = deviceBufferType();
  type.get_name = [](ggml_backend_buffer_type_t self) { return PluggedDevice::of(self->device).hostName.c_str(); };
  type.get_alloc_size = nullptr;
  type.is_host = [](ggml_backend_buffer_type_t) { return true; };
  return type;
}

}  // namespace tenon::ggml
