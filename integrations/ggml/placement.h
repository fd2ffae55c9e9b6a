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
    std::string_view op;
    std::string example;
    std::set<const void*> nodes;
  };
  int64_t tokens = 0;
  std::map<std::string, Refused> refused;  // by kind
  std::set<const void*> hostProducts;
  bool hasFlashAttention = false;
  // From the backend's last graph that had flash attention. llama.cpp tries one, and goes without if that is refused.
  std::string refusedFlashAttention;
  // Why the graph cannot be right as it was split.
  std::string fault;
};

class Placement {
 public:
  using Say = std::function<void(const std::string&)>;

  Placement(bool reports, bool isStrict, Say say) : reports_(reports), isStrict_(isStrict), say_(std::move(say)) {}

  bool reports() const { return reports_; }

  // `identity` tells repeated questions about one node from those about another.
  void noteNode(const Tensor& node, const void* identity, const std::optional<Refusal>& refusal);
  // One that stays on the CPU with its weights or its target, whatever the answer is.
  void noteHostNode(const Tensor& node, const void* identity);
  // ggml cannot move a node that writes to a cache on the device, and aborts. So this is always said.
  void noteFatal(const Tensor& node, const Refusal& refusal);
  // A refused probe keeps its weights on the CPU.
  void noteProbe(const Tensor& node, const Refusal& refusal);
  // Ends this thread's graph, once it has been split. None if nothing was asked since the backend's `last`.
  std::optional<Questions> takeQuestions(const Questions& last);

  // These throw if the run is to fail.
  void checkWeights() const;
  void checkGraph(const Questions& questions);

 private:
  bool needsRefusals() const { return reports_ || isStrict_; }
  void summarize(const Questions& questions);
  void sayOnce(const std::string& key, const std::string& text);

  bool reports_;
  bool isStrict_;
  Say say_;
  mutable std::mutex mutex_;
  std::map<std::thread::id, Questions> open_;
  std::set<std::string> said_;
  std::set<std::string> refusedWeights_;  // as "MUL_MAT in iq3_s"
};

}  // namespace tenon::ggml
