// Orders a graph's nodes so that those which can be fused are neighbours.
#pragma once

struct ggml_cgraph;

namespace tenon::ggml {

// The graph must have no memory yet.
void reorder(ggml_cgraph& graph);

}  // namespace tenon::ggml
