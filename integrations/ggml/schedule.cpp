// ggml's allocator lets a result take the memory of its inputs, and a fusion makes more such overlaps. Few of Tenon's
// ops are proved for that. Such a result of any other moves to scratch: for good if only this graph reads it,
// and otherwise until a copy has put it in its place.
#include "integrations/ggml/schedule.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "integrations/ggml/fusion/fusion.h"
#include "integrations/ggml/lowering/attention.h"
#include "integrations/ggml/lowering/lowering.h"
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

// Hands out the first gap that is large enough.
class Scratch {
 public:
  int64_t take(int64_t bytes, size_t now, size_t lastUse) {
    std::erase_if(slots_, [&](const auto& slot) { return slot.second.lastUse < now; });
    bytes = static_cast<int64_t>(aligned(bytes));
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
  Scheduler(const Graph& graph, Device& device, const ScheduleReader& reader)
      : context_(device.context()),
        storage_(device.storage()),
        isBatchInvariant_(device.settings().isBatchInvariant),
        reader_(reader),
        roots_(graph.tensors.size(), graph.memory.get()) {
    std::pmr::unordered_map<const Tensor*, int> uses(graph.tensors.size(), graph.memory.get());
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

  void run() {
    for (size_t first = 0; first < nodes_.size();) first += addNext(first);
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

  // Each layer asks the same.
  bool isSupported(const Request& request) {
    const auto [known, isNew] = answers_.try_emplace(request.fingerprint());
    if (isNew) known->second = !context_.refusal(request.op, request.tensors());
    return known->second;
  }

  // The node's requests, with their packed operands in that form if all of them can take it.
  Requests requestsOf(const Tensor& node) {
    Requests stored = lower(node);
    Requests taken;
    for (const Request& request : stored) {
      std::optional<Request> packed = storage_.withPacked(request);
      if (packed && (std::ranges::equal(packed->operands, request.operands, {}, &Operand::format, &Operand::format) ||
                     isSupported(*packed)))
        taken.push_back(std::move(*packed));
    }
    if (taken.size() == stored.size()) return taken;
    std::vector<const Tensor*> touched;
    for (const Request& request : stored) {
      for (const Operand& operand : request.operands) {
        if (operand.tensor != nullptr && storage_.touchesPacked(*operand.tensor)) touched.push_back(operand.tensor);
      }
    }
    reader_.unpack(touched);
    return stored;
  }

  // Whether the fusion reads none of its nodes' results, and writes each that is needed after it.
  bool isWhole(const Fusion& fusion, size_t first) {
    const std::span run = std::span(nodes_).subspan(first, fusion.nodes);
    return std::ranges::all_of(run, [&](const Tensor* node) {
      bool isWritten = false;
      for (const Operand& operand : fusion.request.operands) {
        if (operand.tensor == nullptr || &operand.tensor->root() != &node->root()) continue;
        if (operand.tensor != node || !operand.isWritten()) return false;
        isWritten = true;
      }
      const Root& root = roots_[&node->root()];
      return isWritten ||
             (std::ranges::count(run, &node->root()) > 0 && !root.escapes && root.lastUse < first + fusion.nodes);
    });
  }

  // Gives the count of nodes that it has done. A refusal of a single node shows when its plan is made.
  size_t addNext(size_t first) {
    for (Fusion& fusion : fusionsAt(std::span(nodes_).subspan(first))) {
      if (!isWhole(fusion, first)) continue;
      if (std::optional<Request> request = storage_.withPacked(std::move(fusion.request));
          request && isSupported(*request)) {
        add(std::move(*request), first, first + fusion.nodes - 1, /*startsResult=*/true);
        return fusion.nodes;
      }
    }
    Requests requests = requestsOf(*nodes_[first]);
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
      const Tensor& beside = *launch.request.operands[other].tensor;
      if (isPlaced || &beside.root() == &result.root()
              ? rangeOf(other).first < rangeOf(index).second && rangeOf(index).first < rangeOf(other).second
              : mayBeGiven(result, beside, first, last)) {
        return true;
      }
    }
    return false;
  }

  // Asks the dispatcher about the launch at its addresses, if the output is just where an input is.
  bool worksInPlace(const Launch& launch, size_t index) const {
    constexpr uintptr_t kScratchAddress = uintptr_t{1} << 60;
    if (context_.signature(launch.request.op).parameters[0]->in_place == nullptr) return false;
    std::vector<tenon_tensor> tensors = launch.request.tensors();
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Home& home = launch.homes[i];
      if (launch.request.operands[i].tensor == nullptr) continue;
      if (!home.scratch && home.data == nullptr) return false;
      tensors[i].data = home.scratch ? std::bit_cast<std::byte*>(kScratchAddress + *home.scratch) : home.data;
    }
    const tenon_tensor& first = tensors.front();
    return first.data == tensors[index].data && first.byte_offset == tensors[index].byte_offset &&
           !context_.refusal(launch.request.op, tensors);
  }

  // A result can move for good only before any of it is written.
  void add(Request request, size_t first, size_t last, bool startsResult) {
    if (!isBatchInvariant_) tellSlices(request);
    Launch launch{std::move(request), {}, describeNode(*nodes_[last]), /*isDependent=*/true};
    std::vector<Launch> copies;
    for (const Operand& operand : launch.request.operands) {
      launch.homes.push_back(homeOf(operand));
      if (operand.role != Role::Stable || operand.tensor == nullptr) continue;
      launch.isDependent &= operand.tensor->root().isWeights && !roots_[&operand.tensor->root()].isWritten;
    }
    for (size_t i = 0; i < launch.homes.size(); ++i) {
      Operand& operand = launch.request.operands[i];
      if (operand.role != Role::Output || !overlapsAnother(launch, i, first, last) || worksInPlace(launch, i)) continue;
      Root& root = roots_[&operand.tensor->root()];
      const auto isOfResult = [&](const Operand& each) { return each.tensor == operand.tensor; };
      const bool isFirstPart = std::ranges::none_of(std::span(launch.request.operands).first(i), isOfResult);
      if (startsResult && isFirstPart && operand.tensor->base == nullptr && operand.tensor->isDense() &&
          !root.escapes && !root.isWatched) {
        root.scratch = scratch_.take(operand.tensor->denseBytes(), first, root.lastUse);
        for (size_t each = i; each < launch.homes.size(); ++each)
          launch.homes[each] = homeOf(launch.request.operands[each]);
        continue;
      }
      const Operand target = std::exchange(operand, operand.denseAs(operand.shape));
      operand.offset = 0;
      const Home temporary{nullptr, scratch_.take(operand.spanBytes(), first, last)};
      for (Request& copy : copyRequests(operand, target))
        copies.push_back({std::move(copy), {temporary, launch.homes[i]}, launch.node, /*isDependent=*/true});
      launch.homes[i] = temporary;
    }
    launch.scratchBytes = scratch_.size();
    reader_.launch(std::move(launch));
    for (Launch& copy : copies) {
      copy.scratchBytes = scratch_.size();
      reader_.launch(std::move(copy));
    }
  }

  const Context& context_;
  const Storage& storage_;
  bool isBatchInvariant_;
  const ScheduleReader& reader_;
  std::vector<const Tensor*> nodes_;  // those that compute
  std::pmr::unordered_map<const Tensor*, Root> roots_;
  std::unordered_map<std::string, bool> answers_;
  Scratch scratch_;
};

}  // namespace

void schedule(const Graph& graph, Device& device, const ScheduleReader& reader) {
  Scheduler(graph, device, reader).run();
}

}  // namespace tenon::ggml
