// One device of ggml: a GPU or the simulator, with Tenon's context for it.
#pragma once

#include <unordered_set>

#include "integrations/ggml/placement.h"
#include "integrations/ggml/storage.h"

namespace tenon::ggml {

// What the environment's TENON_ variables say.
struct Settings {
  int simulators = 0;
  int absentArch = 0;  // to fill the cache for
  int absentMultiprocessors = 0;
  bool reportsPlacement = false;
  bool isStrict = false;
  bool isBatchInvariant = false;

  // Throws on a value that means nothing.
  static Settings fromEnvironment();
};

// Any thread may make any call.
class Device {
 public:
  Device(std::unique_ptr<Hardware> hardware, const Settings& settings, Placement::Say say);

  Hardware& hardware() { return *hardware_; }
  const Settings& settings() const { return settings_; }
  Placement& placement() { return placement_; }
  // These two start the device, which one that is only listed never is.
  const Context& context() { return started().context; }
  Storage& storage() { return started().storage; }

  // ggml's buffers do not hold the runners' scratch, so what they have yet to allocate is not counted as free.
  Hardware::Room room();

  // Asks the dispatcher about the node's stored form, which is always to be had. It compiles nothing.
  std::optional<Refusal> refusalOf(const Tensor& node);

  // ggml has no way to hear of an error in most calls. This says it, and false tells the caller.
  bool attempt(const std::function<void()>& work);
  // The same for a call after which tensors may be wrong. Each later graph, buffer and backend then fails.
  void attemptOrBreak(const std::function<void()>& work);
  void expectUnbroken() const;

  void say(const std::string& text) const { say_(text); }

 private:
  struct Started {
    Started(Hardware& hardware, const tenon_context_options& options) : context(options), storage(hardware, context) {}

    Context context;
    Storage storage;
  };
  Started& started();
  std::optional<Refusal> ask(const Tensor& node);

  std::unique_ptr<Hardware> hardware_;
  Settings settings_;
  Placement::Say say_;
  Placement placement_;
  std::mutex starting_;
  std::unique_ptr<Started> started_;
  std::mutex remembering_;
  std::unordered_set<std::string> supported_;  // ggml asks about each node of each graph, several times
  std::atomic<bool> isBroken_ = false;
};

}  // namespace tenon::ggml
