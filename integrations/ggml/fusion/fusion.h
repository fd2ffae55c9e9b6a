// Finds runs of nodes that one request can do.
#pragma once

#include <span>

#include "integrations/ggml/request.h"

namespace tenon::ggml {

struct Fusion {
  size_t nodes;
  Request request;
};

// Those that start at the first of these computing nodes, the longest first. The caller must check that nothing else
// needs the results that a fusion leaves unwritten, and that Tenon takes its request.
std::vector<Fusion> fusionsAt(std::span<const Tensor* const> nodes);

}  // namespace tenon::ggml
