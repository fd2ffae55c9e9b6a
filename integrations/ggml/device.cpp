// Reads the settings, asks the dispatcher, and keeps errors from being lost.
#include "integrations/ggml/device.h"

#include <algorithm>
#include <cstdlib>
#include <regex>

#include "integrations/ggml/lowering/lowering.h"

namespace tenon::ggml {
namespace {

// The groups of the pattern, in the variable's value; empty ones if it is not set.
std::array<std::string, 2> match(const std::string& name, const char* pattern, const std::string& forms) {
  constexpr size_t kLongest = 64;
  const char* set = std::getenv(name.c_str());
  const std::string value = set != nullptr ? set : "";
  std::smatch groups;
  if (value.empty()) return {};
  if (value.size() > kLongest || !std::regex_match(value, groups, std::regex(pattern, std::regex::icase)))
    throw std::runtime_error(name + " is '" + value + "', and must be " + forms);
  return {groups[1], groups[2]};
}

bool isOn(const std::string& name) { return !match(name, "0|(1)", "0 or 1")[0].empty(); }

}  // namespace

Settings Settings::fromEnvironment() {
  const std::string simulated = match("TENON_DEVICE", "cuda|(sim(,sim)*)", "cuda or sim, or sim,sim for two")[0];
  const auto [arch, count] =
      match("TENON_PRECOMPILE", R"((?:sm_)?([89]\d|1\d\d)(?:,([1-9]\d{0,2}))?)",
            "a compute capability from sm_80 on, or with the GPU's multiprocessors as sm_90,114");
  if (!arch.empty() && !simulated.empty()) throw std::runtime_error("TENON_PRECOMPILE cannot go with TENON_DEVICE=sim");
  return {.simulators = simulated.empty() ? 0 : 1 + static_cast<int>(std::ranges::count(simulated, ',')),
          .absentArch = std::stoi("0" + arch),
          .absentMultiprocessors = std::stoi("0" + count),
          .reportsPlacement = isOn("TENON_PLACEMENT"),
          .isStrict = isOn("TENON_STRICT"),
          .isBatchInvariant = isOn("TENON_BATCH_INVARIANT")};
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
  std::string fingerprint = node.fingerprint();
  if (const std::scoped_lock lock(remembering_); supported_.contains(fingerprint)) return std::nullopt;
  std::optional<Refusal> refusal = ask(node);
  constexpr size_t kMostRemembered = 16384;
  const std::scoped_lock lock(remembering_);
  if (supported_.size() == kMostRemembered) supported_.clear();
  if (!refusal) supported_.insert(std::move(fingerprint));
  return refusal;
}

std::optional<Refusal> Device::ask(const Tensor& node) {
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
