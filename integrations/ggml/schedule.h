// Turns a graph into launches.
#pragma once

#include <span>

#include "integrations/ggml/device.h"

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
  int64_t scratchBytes = 0;  // of the schedule up to here
};

// Gets a schedule as it is made, so that the GPU can start on it.
struct ScheduleReader {
  std::function<void(Launch)> launch;
  // Packed tensors that the next launch cannot use so.
  std::function<void(std::span<const Tensor* const>)> unpack;
};

// Throws if a node is inexpressible. For a graph that has no memory yet, a result is taken to overlap each input that
// ggml's allocator could give it.
void schedule(const Graph& graph, Device& device, const ScheduleReader& reader);

}  // namespace tenon::ggml
