// Runs graphs on one stream, and replays those that come again.
#pragma once

#include <map>
#include <unordered_map>

#include "integrations/ggml/forecast.h"
#include "integrations/ggml/schedule.h"

namespace tenon::ggml {

// For one thread at a time.
class Runner {
 public:
  explicit Runner(Device& device) : device_(device) {}
  ~Runner() { promise(0); }

  // Runs a graph to its end, or throws. An `id` other than 0 promises the same graph as the last call with it had, and
  // then `describe` may go uncalled.
  void run(uint64_t id, const std::function<Graph()>& describe);
  bool knows(uint64_t id) const { return known_.contains(id); }

  // Counts the scratch that a graph without memory will need among the hardware's promised bytes.
  // With `compiles`, it also starts on the kernels of that graph and of smaller ones.
  void expect(const Graph& graph, bool compiles = false);
  void awaitForecast() { forecast_.wait(); }
  uint64_t scratchBytes() const { return arenaBytes_; }

  struct Counts {
    int64_t graphs = 0;
    int64_t replays = 0;
    int64_t launches = 0;  // of ops, in the last graph
  };
  const Counts& counts() const { return counts_; }

 private:
  struct Step {
    Launch launch;  // its operands outlive their tensors
    std::shared_ptr<const Plan> plan = {};
    std::vector<tenon_tensor> tensors = {};
  };
  struct Program {
    std::vector<Step> steps;
    uint64_t scratchBytes = 0;
    uint64_t workspaceBytes = 0;
    int64_t runs = 0;
    int64_t lastRun = 0;  // among all graphs
    std::function<void()> replay = {};
  };
  using Forms = std::shared_lock<std::shared_mutex>;

  void start(uint64_t id, const std::function<Graph()>& describe, Forms& forms);
  Program startNew(const Graph& graph, Forms& forms);
  void startAgain(Program& program);
  bool addStep(Program& program, Launch launch);
  void launch(Step& step, const Program& program);
  std::byte* constantsOf(const Operand& operand);
  void growArena(uint64_t bytes, uint64_t keptBytes);
  void promise(uint64_t bytes);
  void evictPrograms();
  void dropPrograms();

  Device& device_;
  Hardware& hardware_ = device_.hardware();
  const Context& context_ = device_.context();
  Storage& storage_ = device_.storage();
  std::unique_ptr<Stream> stream_ = hardware_.makeStream();
  Forecast forecast_{context_};
  Memory arena_;  // scratch at its start, and the workspace at its end
  uint64_t arenaBytes_ = 0;
  uint64_t promisedBytes_ = 0;                                          // beyond those
  std::map<std::string, Memory> constants_;                             // by their bytes
  std::unordered_map<std::string, std::shared_ptr<const Plan>> plans_;  // by fingerprint; layers share them
  std::unordered_map<std::string, Program> programs_;                   // by fingerprint
  std::unordered_map<uint64_t, Program*> known_;                        // by id
  size_t keptBytes_ = 0;
  uint64_t generation_ = 0;
  Counts counts_;
};

}  // namespace tenon::ggml
