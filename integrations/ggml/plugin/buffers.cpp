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

// After a failed write the next graph fails. After a failed read there may be none, and the caller would take what
// its memory held before for a result.
void read(ggml_backend_buffer_t buffer, const ggml_tensor* from, void* to, size_t offset, size_t bytes) {
  PluggedDevice& device = deviceOf(buffer);
  const bool isRead = device.attempt([&] {
    device.expectUnbroken();
    device.storage().read(*translate(*from).nodes.front(), to, offset, bytes);
  });
  if (!isRead) GGML_ABORT("%s could not be read from %s", from->name, device.name.c_str());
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
  buffer.get_tensor = read;
  buffer.reset = [](ggml_backend_buffer_t self) {
    deviceOf(self).attemptOrBreak([&] { deviceOf(self).storage().unpack(dataOf(self), self->size); });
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
  ggml_backend_buffer_t buffer = nullptr;
  device.attempt([&] {
    device.expectUnbroken();
    device.placement().checkWeights();
    buffer = ggml_backend_buffer_init(type, deviceBuffer(), new Memory(device.hardware().allocate(bytes)), bytes);
  });
  return buffer;
}

// Pinning only makes copies quicker, and the system may allow little of it.
ggml_backend_buffer_t allocateOnHost(ggml_backend_buffer_type_t type, size_t bytes) {
  PluggedDevice& device = PluggedDevice::of(type->device);
  if (!device.attempt([&] { device.placement().checkWeights(); })) return nullptr;
  try {
    return ggml_backend_buffer_init(type, hostBuffer(), new Memory(device.hardware().allocateOnHost(bytes)), bytes);
  } catch (const std::exception& error) {
    device.say("warning: " + std::to_string(bytes) + " bytes on the host are not pinned: " + error.what());
    return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), bytes);
  }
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
  type.alloc_buffer = allocateOnHost;
  type.get_alloc_size = nullptr;
  type.is_host = [](ggml_backend_buffer_type_t) { return true; };
  return type;
}

}  // namespace tenon::ggml
