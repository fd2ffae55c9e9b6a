// ggml's allocator lets a result take the memory of its inputs, and a fusion makes more such overlaps. Tenon's kernels
// are proved only for operands that lie apart. So such a result moves to scratch: for good if only this graph reads it,
// and otherwise until a copy has put it in its place.
#include "integrations/ggml/schedule.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "integrations/ggml/fusion.h"
#include "integrations/ggml/lowering.h"

namespace tenon::ggml {
namespace {

using Role = Operand::Role;

// Hands out the first gap that is large enough.
class Scratch {
 public:
  int64_t take(int64_t bytes, size_t now, size_t lastUse) {
    std::erase_if(slots_, [&](const auto& slot) { return slot.second.lastUse < now; });
    constexpr auto kUnit = static_cast<int64_t>(kAlignment);
    bytes = (bytes + kUnit - 1) / kUnit * kUnit;
    int64_t start = 0;
    for (const auto& [offset, slot] : slots_) {
      if (start + bytes <= offset) break;
      start = offset + slot.bytes;
    }
    slots_[start] = {bytes, lastUse};
    size_ = std::max(size_, start + bytes);
    return start;
  }

  int64_t size() const { return size_; }

 private:
  struct Slot {
    int64_t bytes;
    size_t lastUse;
  };
  std::map<int64_t, Slot> slots_;
  int64_t size_ = 0;
};

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Context& context, const Storage& storage) : context_(context), storage_(storage) {
    std::unordered_map<const Tensor*, int> uses;
    for (const Tensor* node : graph.nodes) {
      for (const Tensor* source : node->sources) {
        if (source == nullptr) continue;
        ++uses[source];
        if (node->computes()) roots_[&source->root()].lastUse = nodes_.size();
      }
      if (!node->computes()) continue;
      roots_[&node->root()].lastUse = nodes_.size();
      roots_[&node->root()].isWritten = true;
      nodes_.push_back(node);
    }
    for (const Tensor* node : graph.nodes)
      roots_[&node->root()].escapes |= node->isOutput || node->uses == 0 || node->uses != uses[node];
    // ggml ends a graph at a node that a callback wants to see, and llama-imatrix's then reads that node's sources.
    for (const Tensor* source : nodes_.empty() ? Tensor().sources : nodes_.back()->sources) {
      if (source != nullptr) roots_[&source->root()].isWatched = true;
    }
  }

  Schedule run() {
    std::vector<const Tensor*> toUnpack;
    for (const Tensor* node : nodes_) {
      for (Request& request : requests_.emplace_back(lower(*node))) takePacked(request, toUnpack);
    }
    if (!toUnpack.empty()) return {{}, 0, std::move(toUnpack)};
    for (size_t first = 0; first < nodes_.size();) first += addNext(first);
    return {std::move(launches_), scratch_.size()};
  }

 private:
  // What the graph does with a tensor that owns memory, and with its views.
  struct Root {
    size_t lastUse = 0;
    bool isWritten = false;
    bool escapes = false;
    bool isWatched = false;
    std::optional<int64_t> scratch = {};
  };

  std::optional<Request> supported(const Request& request) const {
    std::optional<Request> packed = storage_.withPacked(request);
    return packed && !context_.refusal(packed->op, packed->tensors()) ? packed : std::nullopt;
  }

  // Puts the packed operands in their form, or else lists them.
  void takePacked(Request& request, std::vector<const Tensor*>& toUnpack) const {
    std::optional<Request> packed = storage_.withPacked(request);
    if (packed && std::ranges::equal(packed->operands, request.operands, {}, &Operand::format, &Operand::format))
      return;
    if (packed && !context_.refusal(packed->op, packed->tensors())) {
      request = std::move(*packed);
      return;
    }
    for (const Operand& operand : request.operands) {
      if (operand.tensor != nullptr && storage_.touchesPacked(*operand.tensor)) toUnpack.push_back(operand.tensor);
    }
  }

  // Whether the fusion reads none of its nodes' results, and writes each that is needed after it.
  bool isWhole(const Fusion& fusion, size_t first) {
    return std::ranges::all_of(std::span(nodes_).subspan(first, fusion.nodes), [&](const Tensor* node) {
      bool isWritten = false;
      for (const Operand& operand : fusion.request.operands) {
        if (operand.tensor == nullptr || &operand.tensor->root() != &node->root()) continue;
        if (operand.tensor != node || !operand.isWritten()) return false;
        isWritten = true;
      }
      const Root& root = roots_[&node->root()];
      return isWritten || (node->base == nullptr && !root.escapes && root.lastUse < first + fusion.nodes);
    });
  }

  // Gives the count of nodes that it has done. A refusal of a single node shows when its plan is made.
  size_t addNext(size_t first) {
    for (const Fusion& fusion : fusionsAt(std::span(nodes_).subspan(first))) {
      if (!isWhole(fusion, first)) continue;
      if (std::optional<Request> request = supported(fusion.request)) {
        add(std::move(*request), first, first + fusion.nodes - 1, /*startsResult=*/true);
        return fusion.nodes;
      }
    }
    std::vector<Request>& requests = requests_[first];
    for (size_t i = 0; i < requests.size(); ++i) add(std::move(requests[i]), first, first, /*startsResult=*/i == 0);
    return 1;
  }

  Home homeOf(const Operand& operand) {
    if (operand.tensor == nullptr) return {};
    return {operand.tensor->root().data, roots_[&operand.tensor->root()].scratch};
  }

  // ggml gives a node the memory of a source of its shape that nothing else needs, and any memory that an earlier node
  // of a fusion was the last to read.
  bool mayBeGiven(const Tensor& result, const Tensor& input, size_t first, size_t last) {
    if (&result.root() == &input.root()) return true;
    if (result.base != nullptr || input.root().isWeights || input.root().data != nullptr) return false;
    const size_t lastUse = roots_[&input.root()].lastUse;
    return lastUse <= last && (first < last || input.extents == result.extents);
  }

  bool overlapsAnother(const Launch& launch, size_t index, size_t first, size_t last) {
    const Tensor& result = *launch.request.operands[index].tensor;
    const bool isPlaced = result.root().data != nullptr || launch.homes[index].scratch.has_value();
    const auto rangeOf = [&](size_t i) {
      const Home& home = launch.homes[i];
      const int64_t start =
          home.scratch.value_or(std::bit_cast<int64_t>(home.data)) + launch.request.operands[i].offset;
      return std::pair(start, start + launch.request.operands[i].spanBytes());
    };
    for (size_t other = 0; other < launch.homes.size(); ++other) {
      if (other == index || launch.request.operands[other].tensor == nullptr) continue;
      if (launch.homes[other].scratch.has_value() != launch.homes[index].scratch.has_value()) continue;
      if (isPlaced ? rangeOf(other).first < rangeOf(index).second && rangeOf(index).first < rangeOf(other).second
                   : mayBeGiven(result, *launch.request.operands[other].tensor, first, last)) {
        return true;
      }
    }
    return false;
  }

  // A result can move for good only before any of it is written.
  void add(Request request, size_t first, size_t last, bool startsResult) {
    Launch launch{std::move(request), {}, describeNode(*nodes_[last]), /*isDependent=*/true};
    std::vector<Launch> copies;
    for (const Operand& operand : launch.request.operands) {
      launch.homes.push_back(homeOf(operand));
      if (operand.role != Role::Stable || operand.tensor == nullptr) continue;
      launch.isDependent &= operand.tensor->root().isWeights && !roots_[&operand.tensor->root()].isWritten;
    }
    for (size_t i = 0; i < launch.homes.size(); ++i) {
      Operand& operand = launch.request.operands[i];
      if (operand.role != Role::Output || !overlapsAnother(launch, i, first, last)) continue;
      Root& root = roots_[&operand.tensor->root()];
      if (startsResult && operand.tensor->base == nullptr && operand.tensor->isDense() && !root.escapes &&
          !root.isWatched) {
        launch.homes[i].scratch = root.scratch = scratch_.take(operand.tensor->denseBytes(), first, root.lastUse);
        continue;
      }
      const Operand target = std::exchange(operand, operand.denseAs(operand.shape));
      operand.offset = 0;
      const Home temporary{nullptr, scratch_.take(operand.spanBytes(), first, last)};
      copies.push_back({copyRequest(operand, target), {temporary, launch.homes[i]}, launch.node, /*isDependent=*/true});
      launch.homes[i] = temporary;
    }
    launches_.push_back(std::move(launch));
    std::ranges::move(copies, std::back_inserter(launches_));
  }

  const Context& context_;
  const Storage& storage_;
  std::vector<const Tensor*> nodes_;            // those that compute
  std::vector<std::vector<Request>> requests_;  // of each of them alone, on stored weights
  std::unordered_map<const Tensor*, Root> roots_;
  Scratch scratch_;
  std::vector<Launch> launches_;
};

}  // namespace

Schedule scheduleOf(const Graph& graph, const Context& context, const Storage& storage) {
  return Scheduler(graph, context, storage).run();
}

}  // namespace tenon::ggml
