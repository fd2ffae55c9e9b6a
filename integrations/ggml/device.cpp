// Reads the settings, asks the dispatcher, and keeps errors from being lost.
#include "integrations/ggml/device.h"

#include <cstdlib>

#include "integrations/ggml/lowering.h"

namespace tenon::ggml {
namespace {

// Whether the variable has the second of its two values.
bool choice(const std::string& name, const std::string& no, const std::string& yes) {
  const char* set = std::getenv(name.c_str());
  const std::string value = set != nullptr ? set : "";
  if (value.empty() || value == no || value == yes) return value == yes;
  throw std::runtime_error(name + " is '" + value + "', and must be " + no + " or " + yes);
}

}  // namespace

Settings Settings::fromEnvironment() {
  return {.simulates = choice("TENON_DEVICE", "cuda", "sim"),
          .reportsPlacement = choice("TENON_PLACEMENT", "0", "1"),
          .isStrict = choice("TENON_STRICT", "0", "1"),
          .isBatchInvariant = choice("TENON_BATCH_INVARIANT", "0", "1")};
}

Device::Device(std::unique_ptr<Hardware> hardware, const Settings& settings, Placement::Say say)
    : hardware_(std::move(hardware)),
      settings_(settings),
      say_(std::move(say)),
      placement_(settings.reportsPlacement, settings.isStrict, say_) {}

Device::Started& Device::started() {
  const std::scoped_lock lock(starting_);
  if (started_) return *started_;
  tenon_context_options options = hardware_->contextOptions();
  if (settings_.isBatchInvariant) options.flags |= TENON_BATCH_INVARIANT;
  options.log_data = this;
  options.log = [](void* self, int32_t level, const char* message) {
    if (level >= TENON_LOG_WARNING) static_cast<Device*>(self)->say(message);
  };
  started_ = std::make_unique<Started>(*hardware_, options);
  return *started_;
}

Hardware::Room Device::room() {
  Hardware::Room room = hardware_->room();
  room.free -= std::min<size_t>(room.free, hardware_->promisedBytes);
  return room;
}

std::optional<Refusal> Device::refusalOf(const Tensor& node) {
  if (!node.computes()) return std::nullopt;
  Refusal refusal{std::string(node.op), {}};
  try {
    std::optional<Exception> refused;
    for (const Request& request : lower(node)) {
      if (!refused) refused = context().refusal(request.op, request.tensors());
    }
    if (!refused) return std::nullopt;
    refusal.reason = refused->what();
    for (const tenon_failure* each = refused->failures(); each != nullptr; each = each->next)
      refusal.kind += each->predicate;
  } catch (const Inexpressible& error) {
    refusal.kind += refusal.reason = error.what();
  }
  for (const Tensor* source : node.sources) {
    if (source != nullptr) refusal.kind += source->type;
  }
  return refusal;
}

bool Device::attempt(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    say(std::string("error: ") + error.what());
    return false;
  }
}

void Device::attemptOrBreak(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    // Most later calls would fail for the same cause.
    if (!isBroken_.exchange(true)) say(std::string("error: ") + error.what());
  }
}

void Device::expectUnbroken() const {
  if (isBroken_) throw std::runtime_error("an earlier error has left this device's tensors unknown");
}

}  // namespace tenon::ggml
