// The plug-in's entry point, and its devices.
#include <algorithm>
#include <cstdio>
#include <ggml-impl.h>

#include "integrations/ggml/plugin/in_place.h"
#include "integrations/ggml/plugin/on_host.h"
#include "integrations/ggml/plugin/plugin.h"
#include "integrations/ggml/plugin/translate.h"

namespace tenon::ggml {
namespace {

using Devices = std::vector<std::unique_ptr<PluggedDevice>>;

// Not through ggml's log, which some of llama.cpp's programs silence.
void say(const std::string& text) { static_cast<void>(std::fprintf(stderr, "tenon: %s\n", text.c_str())); }

bool supports(ggml_backend_dev_t self, const ggml_tensor* op) {
  if (ggml_op_is_empty(op->op)) return true;
  PluggedDevice& device = PluggedDevice::of(self);
  const auto hasSource = [&](auto test) {
    return std::ranges::any_of(op->src, [&](const ggml_tensor* each) { return each && each->buffer && test(*each); });
  };
  // The loader asks with the weights in an empty buffer. A model that is only measured has those too, with a usage.
  const auto isProbed = [](const ggml_tensor& each) {
    return each.buffer->size == 0 && each.data == nullptr && each.buffer->usage == GGML_BACKEND_BUFFER_USAGE_ANY;
  };
  const bool isProbe = hasSource(isProbed) && !writesInPlace(*op);
  // Such a node stays with its weights whatever the answer is, as the token embedding does.
  const bool hasHostWeights = hasSource([&](const ggml_tensor& each) {
    const bool isWeights = isProbed(each) || each.buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    return isWeights && ggml_backend_buffer_is_host(each.buffer);
  });
  bool isSupported = false;
  device.attemptOrBreak([&] {
    const Graph graph = translate(*op);
    const Tensor& node = *graph.nodes.front();
    Placement& placement = device.placement();
    const Target target = targetOf(*op, device);
    if (target == Target::Elsewhere) return placement.noteHostNode(node, op);
    const std::optional<Refusal> refusal = device.refusalOf(node);
    isSupported = !refusal || (target == Target::Here && hostSupports(*op));
    if (!isSupported && target == Target::Here) return placement.noteFatal(node, *refusal);
    if (!isProbe) return hasHostWeights ? placement.noteHostNode(node, op) : placement.noteNode(node, op, refusal);
    if (refusal && !hasHostWeights) placement.noteProbe(node, *refusal);
  });
  return isSupported;
}

void getMemory(ggml_backend_dev_t self, size_t* free, size_t* total) {
  Hardware::Room room{};
  PluggedDevice::of(self).attempt([&] { room = PluggedDevice::of(self).room(); });
  *free = room.free;
  *total = room.total;
}

// A template, since older versions of ggml lack a field.
void setCapabilities(auto& capabilities) {
  capabilities.host_buffer = true;
  if constexpr (requires { capabilities.mmap_support; }) capabilities.mmap_support = true;
}

ggml_backend_device_i deviceFunctions() {
  ggml_backend_device_i device{};
  device.get_name = [](ggml_backend_dev_t self) { return PluggedDevice::of(self).name.c_str(); };
  device.get_description = [](ggml_backend_dev_t self) { return PluggedDevice::of(self).description.c_str(); };
  device.get_memory = getMemory;
  device.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
  device.get_props = [](ggml_backend_dev_t self, ggml_backend_dev_props* properties) {
    properties->name = ggml_backend_dev_name(self);
    properties->description = ggml_backend_dev_description(self);
    properties->type = ggml_backend_dev_type(self);
    const std::string& busId = PluggedDevice::of(self).busId;
    properties->device_id = busId.empty() ? nullptr : busId.c_str();
    setCapabilities(properties->caps);
    getMemory(self, &properties->memory_free, &properties->memory_total);
  };
  device.init_backend = makeBackend;
  device.get_buffer_type = [](ggml_backend_dev_t self) { return &PluggedDevice::of(self).buffers; };
  device.get_host_buffer_type = [](ggml_backend_dev_t self) { return &PluggedDevice::of(self).hostBuffers; };
  device.supports_op = supports;
  device.offload_op = [](ggml_backend_dev_t self, const ggml_tensor* op) {
    PluggedDevice::of(self).isOfferedNodes = true;
    return isWorthOffloading(*op);
  };
  device.supports_buft = [](ggml_backend_dev_t self, ggml_backend_buffer_type_t type) {
    return type == &PluggedDevice::of(self).buffers;
  };
  return device;
}

Devices findDevices(ggml_backend_reg_t registry) {
  // Structs and the numbers of ops differ between versions, and ggml's own check does not see that.
  if (std::string_view(ggml_version()) != TENON_GGML_VERSION) {
    throw std::runtime_error(std::string("it was built for ggml " TENON_GGML_VERSION ", and this program has ggml ") +
                             ggml_version() + "; build it again with the sources of that version");
  }
  const Settings settings = Settings::fromEnvironment();
  std::vector<std::unique_ptr<Hardware>> found;
  while (std::ssize(found) < settings.simulators) found.push_back(simulator());
  if (settings.absentArch != 0) {
    say("TENON_PRECOMPILE is set: the program will end at its first graph on Tenon0, so give it -dev Tenon0 and layers "
        "to run");
    found.push_back(absentGpu(settings.absentArch, settings.absentMultiprocessors));
  }
  if (found.empty()) found = findGpus();
  Devices devices;
  for (std::unique_ptr<Hardware>& hardware : found) {
    PluggedDevice& each = *devices.emplace_back(std::make_unique<PluggedDevice>(std::move(hardware), settings, say));
    each.name = "Tenon" + std::to_string(devices.size() - 1);
    each.hostName = each.name + "_Host";
    each.description = each.hardware().description();
    each.busId = each.hardware().busId();
    each.device = {deviceFunctions(), registry, &each};
    each.buffers = {deviceBufferType(), &each.device, nullptr};
    each.hostBuffers = {hostBufferType(), &each.device, nullptr};
  }
  return devices;
}

ggml_backend_reg_t makeRegistry() {
  static ggml_backend_reg registry{};
  registry.api_version = GGML_BACKEND_API_VERSION;
  registry.iface.get_name = [](ggml_backend_reg_t) { return "Tenon"; };
  registry.iface.get_device_count = [](ggml_backend_reg_t self) {
    return static_cast<Devices*>(self->context)->size();
  };
  registry.iface.get_device = [](ggml_backend_reg_t self, size_t index) {
    return &(*static_cast<Devices*>(self->context))[index]->device;
  };
  try {
    // Never destroyed: ggml may free buffers after this library's statics are gone.
    registry.context = new Devices(findDevices(&registry));
    return &registry;
  } catch (const std::exception& error) {
    say(std::string("error: the plug-in cannot be loaded: ") + error.what());
    return nullptr;
  }
}

}  // namespace
}  // namespace tenon::ggml

extern "C" ggml_backend_reg_t ggml_backend_init() {
  static ggml_backend_reg* const registry = tenon::ggml::makeRegistry();
  return registry;
}
