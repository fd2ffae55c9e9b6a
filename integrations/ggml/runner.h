// Runs graphs on one stream, and replays those that come again.
#pragma once

#include <map>
#include <unordered_map>

#include "integrations/ggml/forecast.h"

namespace tenon::ggml {

// For one thread at a time.
class Runner {
 public:
  Runner(Hardware& hardware, const Context& context, Storage& storage)
      : hardware_(hardware), context_(context), storage_(storage), stream_(hardware.makeStream()) {}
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
    std::vector<std::byte*> addresses = {};  // of their data
  };
  struct Program {
    std::vector<Step> steps;
    tenon_launch_options options;
    bool hasRun = false;
    std::function<void()> replay = {};
  };

  Program& programFor(const Graph& graph, std::shared_lock<std::shared_mutex>& forms);
  Program prepare(Schedule schedule);
  void promise(uint64_t bytes);
  std::byte* addressOf(const Operand& operand, const Home& home);
  void start(Program& program);
  void dropPrograms();

  Hardware& hardware_;
  const Context& context_;
  Storage& storage_;
  std::unique_ptr<Stream> stream_;
  Forecast forecast_{context_};
  Memory arena_;  // scratch, and then the workspace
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
