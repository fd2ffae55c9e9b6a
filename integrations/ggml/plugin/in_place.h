// Keeps a node that writes in place on the device that holds its target.
//
// ggml's scheduler does not. It places such a node like any other and gives it copies of its sources, but the result
// is still a view of the target. The CPU then writes to device memory, or later nodes read a copy from before the
// write. A node that is placed so is a *stray*.
#pragma once

#include "integrations/ggml/plugin/plugin.h"

namespace tenon::ggml {

bool writesInPlace(const ggml_tensor& node);

// Whether a node with its weights on the CPU has enough tokens to pay for their way to the device.
bool isWorthOffloading(const ggml_tensor& node);

// Where the memory that a node writes is, or will be. It is `Free` if it goes wherever the node does.
enum class Target : uint8_t { Free, Here, Elsewhere };
Target targetOf(const ggml_tensor& node, PluggedDevice& device);

// The scheduler can still make strays, where weights on the CPU pull a node from its target. These are all those of the
// graph that the split is a part of.
std::vector<const ggml_tensor*> straysAround(const ggml_cgraph& split);
// Whether the split has the stray or its target.
bool concerns(const ggml_tensor& stray, const ggml_cgraph& split);
std::string describeStray(const ggml_tensor& stray);

}  // namespace tenon::ggml
