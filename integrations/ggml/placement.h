// Tells which nodes Tenon refused, and why.
//
// ggml asks about nodes while it probes for weights, while it reserves memory for graphs that never run, and while it
// splits a real one. So a refusal counts only once a part of the graph that it came from is computed.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "integrations/ggml/graph.h"

namespace tenon::ggml {

struct Refusal {
  std::string kind;    // equal for nodes that are refused for one cause
  std::string reason;  // with the values
};

// What was asked about one graph.
struct Questions {
  struct Refused {
    std::string example;
    std::set<const void*> nodes;
  };
  int64_t tokens = 0;
  std::map<std::string, Refused> refused;  // by kind
  std::set<const void*> hostProducts;
};

class Placement {
 public:
  using Say = std::function<void(const std::string&)>;

  Placement(bool reports, bool isStrict, Say say) : reports_(reports), isStrict_(isStrict), say_(std::move(say)) {}

  bool reports() const { return reports_; }
  bool needsRefusals() const { return reports_ || isStrict_; }

  // `identity` tells repeated questions about one node from those about another.
  void noteNode(const Tensor& node, const void* identity, const std::optional<Refusal>& refusal);
  // One that stays on the CPU with its weights, whatever the answer is.
  void noteHostNode(const Tensor& node, const void* identity);
  // ggml cannot move a node that writes to a cache on the device, and aborts. So this is always said.
  void noteFatal(const Tensor& node, const Refusal& refusal);
  // A refused probe keeps its weights on the CPU.
  void noteProbe(const Tensor& node, const Refusal& refusal);
  // Ends this thread's graph, once it has been split. None if nothing was asked since.
  std::optional<Questions> takeQuestions();

  // These throw if a refusal is to fail the run.
  void checkWeights() const;
  void checkGraph(const Questions& questions);

 private:
  void sayOnce(const std::string& key, const std::string& text);

  bool reports_;
  bool isStrict_;
  Say say_;
  mutable std::mutex mutex_;
  std::map<std::thread::id, Questions> open_;
  std::set<std::string> said_;
  bool hasRefusedWeights_ = false;
};

}  // namespace tenon::ggml
