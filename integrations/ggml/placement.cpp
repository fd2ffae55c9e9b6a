// A report says each distinct refusal once for the weights, once for decode and once for prefill. Without one, a line
// sums them up.
#include "integrations/ggml/placement.h"

#include <algorithm>
#include <stdexcept>

#include "integrations/ggml/lowering/understood.h"

namespace tenon::ggml {
namespace {

std::string exampleOf(const Tensor& node, const Refusal& refusal) {
  std::string text = describeNode(node) + "\n" + refusal.reason;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos; ++at) text.insert(at + 1, "    ");
  return text;
}

bool hasLostFlashAttention(const Questions& questions) {
  return !questions.refusedFlashAttention.empty() && !questions.hasFlashAttention && questions.tokens > 0;
}

std::string listOf(const std::set<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

}  // namespace

void Placement::noteNode(const Tensor& node, const void* identity, const std::optional<Refusal>& refusal) {
  const std::scoped_lock lock(mutex_);
  Questions& questions = open_[std::this_thread::get_id()];
  // The rotation before a quantized cache has a hint, and a row for each head.
  if (node.op == "MUL_MAT" && node.sources[0]->isWeights && node.parameters[kProductHint] == 0)
    questions.tokens = std::max(questions.tokens, node.extents[1] * node.extents[2] * node.extents[3]);
  questions.hasFlashAttention |= node.op == "FLASH_ATTN_EXT";
  if (!refusal) return;
  Questions::Refused& refused = questions.refused[refusal->kind];
  if (refused.nodes.empty()) refused = {node.op, exampleOf(node, *refusal), {}};
  refused.nodes.insert(identity);
  if (node.op == "FLASH_ATTN_EXT") questions.refusedFlashAttention = refused.example;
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
  const auto isWeights = [](const Tensor* each) { return each != nullptr && each->isWeights; };
  const auto* const weights = std::ranges::find_if(node.sources, isWeights);
  const std::string_view type = weights != node.sources.end() ? (*weights)->type : node.type;
  refusedWeights_.insert(std::string(node.op) + " in " + std::string(type));
  if (needsRefusals()) sayOnce("weights " + refusal.kind, "weights: refused those of " + exampleOf(node, refusal));
}

std::optional<Questions> Placement::takeQuestions(const Questions& last) {
  const std::scoped_lock lock(mutex_);
  auto entry = open_.extract(std::this_thread::get_id());
  if (!entry) return std::nullopt;
  if (!entry.mapped().hasFlashAttention) entry.mapped().refusedFlashAttention = last.refusedFlashAttention;
  return std::move(entry.mapped());
}

void Placement::checkWeights() const {
  const std::scoped_lock lock(mutex_);
  if (isStrict_ && !refusedWeights_.empty())
    throw std::runtime_error("TENON_STRICT is set, and some weights were refused");
}

void Placement::checkGraph(const Questions& questions) {
  if (!questions.fault.empty()) throw std::runtime_error(questions.fault);
  if (!needsRefusals()) return summarize(questions);
  checkWeights();
  const std::scoped_lock lock(mutex_);
  const std::string phase = questions.tokens > 1 ? "prefill" : questions.tokens == 1 ? "decode" : "other graphs";
  for (const auto& [kind, refused] : questions.refused) {
    const size_t count = refused.nodes.size();
    const std::string nodes = count == 1 ? "" : std::to_string(count) + " nodes like ";
    sayOnce(std::string(phase).append(kind), std::string(phase).append(": refused ").append(nodes + refused.example));
  }
  const bool lacksFlash = hasLostFlashAttention(questions);
  if (lacksFlash) sayOnce("flash", "flash attention: turned off after refusing " + questions.refusedFlashAttention);
  if (reports_ && questions.refused.empty() && questions.tokens > 0) {
    const bool isFirst = refusedWeights_.empty() && !lacksFlash;
    sayOnce(phase, phase + (isFirst ? ": no node was refused" : ": no other node was refused"));
  }
  if (const size_t count = questions.hostProducts.size(); reports_ && count > 0)
    sayOnce(phase + " host", phase + ": products with their weights on the CPU: " + std::to_string(count));
  if (isStrict_ && !questions.refused.empty())
    throw std::runtime_error("TENON_STRICT is set, and a node was refused in " + phase);
  if (isStrict_ && lacksFlash) throw std::runtime_error("TENON_STRICT is set, and flash attention was refused");
}

// It speaks again only for a kind of loss that it has not told yet.
void Placement::summarize(const Questions& questions) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> ops;
  for (const auto& [kind, refused] : questions.refused) ops.emplace(refused.op);
  std::string text;
  bool isNews = false;
  const auto add = [&](const std::string& kind, const std::string& loss) {
    isNews |= said_.insert(kind).second;
    text += loss + "; ";
  };
  if (!ops.empty()) add("nodes", "nodes of " + listOf(ops) + " run on the CPU");
  if (!refusedWeights_.empty()) add("weights", "weights of " + listOf(refusedWeights_) + " stay on the CPU");
  if (hasLostFlashAttention(questions)) add("flash", "flash attention is off");
  if (isNews) say_("warning: " + text + "TENON_PLACEMENT=1 says why");
}

void Placement::sayOnce(const std::string& key, const std::string& text) {
  if (said_.insert(key).second) say_(text);
}

}  // namespace tenon::ggml
