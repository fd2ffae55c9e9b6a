// Runs a node that Tenon refuses, but that writes to the device's memory and so cannot be left to ggml.
#pragma once

#include <ggml.h>

namespace tenon::ggml {

bool hostSupports(const ggml_tensor& node);

// ggml's CPU backend computes it on copies of its tensors, and those that it changes are written back. Throws.
void runOnHost(ggml_tensor& node);

}  // namespace tenon::ggml
