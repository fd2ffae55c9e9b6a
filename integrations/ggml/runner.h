// Runs graphs on one stream, and replays those that come again.
#pragma once

#include <map>
#include <unordered_map>

#include "integrations/ggml/schedule.h"

namespace tenon::ggml {

// For one thread at a time.
class Runner {
 public:
  Runner(Hardware& hardware, const Context& context, Storage& storage)
      : hardware_(hardware), context_(context), storage_(storage), stream_(hardware.makeStream()) {}

  // Starts a graph, or throws. An `id` other than 0 promises the same graph as the last call with it had, and then
  // `describe` may go uncalled.
  void run(uint64_t id, const std::function<Graph()>& describe);
  Stream& stream() { return *stream_; }

  struct Counts {
    int64_t graphs = 0;
    int64_t replays = 0;
    int64_t launches = 0;  // of ops, in the last graph
  };
  const Counts& counts() const { return counts_; }

 private:
  struct Step {
    Launch launch;  // its operands outlive their tensors
    Plan plan;
    std::vector<tenon_tensor> tensors = {};
  };
  struct Program {
    std::vector<Step> steps;
    tenon_launch_options options;
    bool hasRun = false;
    std::function<void()> replay = {};
  };

  Program& programFor(const Graph& graph);
  Program prepare(const Graph& graph);
  std::byte* addressOf(const Operand& operand, const Home& home);
  void start(Program& program);
  void dropPrograms();

  Hardware& hardware_;
  const Context& context_;
  Storage& storage_;
  std::unique_ptr<Stream> stream_;
  Memory arena_;  // scratch, and then the workspace
  uint64_t arenaBytes_ = 0;
  std::map<std::vector<float>, Memory> constants_;
  std::unordered_map<std::string, Program> programs_;  // by fingerprint
  std::unordered_map<uint64_t, Program*> known_;       // by id
  size_t keptBytes_ = 0;
  uint64_t generation_ = 0;
  Counts counts_;
};

}  // namespace tenon::ggml
