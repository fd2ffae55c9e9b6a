// Says each distinct refusal once for the weights, once for decode and once for prefill.
#include "integrations/ggml/placement.h"

#include <stdexcept>

namespace tenon::ggml {
namespace {

std::string exampleOf(const Tensor& node, const Refusal& refusal) {
  std::string text = describeNode(node) + "\n" + refusal.reason;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos; ++at) text.insert(at + 1, "    ");
  return text;
}

}  // namespace

void Placement::noteNode(const Tensor& node, const void* identity, const std::optional<Refusal>& refusal) {
  const std::scoped_lock lock(mutex_);
  Questions& questions = open_[std::this_thread::get_id()];
  if (node.op == "MUL_MAT" && node.sources[0]->isWeights)
    questions.tokens = std::max(questions.tokens, node.extents[1] * node.extents[2] * node.extents[3]);
  if (!refusal) return;
  Questions::Refused& refused = questions.refused[refusal->kind];
  if (refused.nodes.empty()) refused.example = exampleOf(node, *refusal);
  refused.nodes.insert(identity);
}

void Placement::noteHostNode(const Tensor& node, const void* identity) {
  noteNode(node, identity, std::nullopt);
  const std::scoped_lock lock(mutex_);
  if (node.op.starts_with("MUL_MAT")) open_[std::this_thread::get_id()].hostProducts.insert(identity);
}

void Placement::noteFatal(const Tensor& node, const Refusal& refusal) {
  const std::scoped_lock lock(mutex_);
  sayOnce("fatal " + refusal.kind, "error: refused a node that cannot leave the device: " + exampleOf(node, refusal));
}

void Placement::noteProbe(const Tensor& node, const Refusal& refusal) {
  const std::scoped_lock lock(mutex_);
  hasRefusedWeights_ = true;
  sayOnce("weights " + refusal.kind, "weights: refused those of " + exampleOf(node, refusal));
}

std::optional<Questions> Placement::takeQuestions() {
  const std::scoped_lock lock(mutex_);
  auto entry = open_.extract(std::this_thread::get_id());
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

void Placement::checkWeights() const {
  const std::scoped_lock lock(mutex_);
  if (isStrict_ && hasRefusedWeights_) throw std::runtime_error("TENON_STRICT is set, and some weights were refused");
}

void Placement::checkGraph(const Questions& questions) {
  if (!needsRefusals()) return;
  checkWeights();
  const std::scoped_lock lock(mutex_);
  const std::string phase = questions.tokens > 1 ? "prefill" : questions.tokens == 1 ? "decode" : "other graphs";
  for (const auto& [kind, refused] : questions.refused) {
    const size_t count = refused.nodes.size();
    const std::string nodes = count == 1 ? "" : std::to_string(count) + " nodes like ";
    sayOnce(std::string(phase).append(kind), std::string(phase).append(": refused ").append(nodes + refused.example));
  }
  if (reports_ && questions.refused.empty() && questions.tokens > 0)
    sayOnce(phase, phase + (hasRefusedWeights_ ? ": no other node was refused" : ": no node was refused"));
  if (const size_t count = questions.hostProducts.size(); reports_ && count > 0)
    sayOnce(phase + " host", phase + ": products with their weights on the CPU: " + std::to_string(count));
  if (isStrict_ && !questions.refused.empty())
    throw std::runtime_error("TENON_STRICT is set, and a node was refused in " + phase);
}

void Placement::sayOnce(const std::string& key, const std::string& text) {
  if (said_.insert(key).second) say_(text);
}

}  // namespace tenon::ggml
