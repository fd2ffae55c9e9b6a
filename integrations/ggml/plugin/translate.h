// Describes ggml's tensors and graphs to the rest of the backend.
#pragma once

#include <ggml.h>

#include "integrations/ggml/graph.h"

namespace tenon::ggml {

// Of its nodes, those from `first` up to `end`.
Graph translate(const ggml_cgraph& graph, int first, int end);
// The tensor is the only node. Its sources have none of their own.
Graph translate(const ggml_tensor& tensor);

}  // namespace tenon::ggml
