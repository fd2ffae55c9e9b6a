// Turns a graph into launches.
#pragma once

#include "integrations/ggml/storage.h"

namespace tenon::ggml {

// Where the root of an operand's tensor lies: in ggml's memory, or at an offset in the schedule's scratch.
struct Home {
  std::byte* data = nullptr;
  std::optional<int64_t> scratch = {};
};

struct Launch {
  Request request;
  std::vector<Home> homes;  // one for each operand
  std::string node;         // for messages
  // Whether it may start before the launch before it has ended.
  bool isDependent;
};

struct Schedule {
  std::vector<Launch> launches;
  int64_t scratchBytes = 0;
  // Packed tensors that some node cannot use so. Until they are unpacked, there are no launches.
  std::vector<const Tensor*> toUnpack = {};
};

// Throws if a node is inexpressible. For a graph that has no memory yet, a result is taken to overlap each input that
// ggml's allocator could give it.
Schedule scheduleOf(const Graph& graph, const Context& context, const Storage& storage);

}  // namespace tenon::ggml
