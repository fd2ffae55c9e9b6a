// The FP64 references of the ops between a model's matrix products. docs/layers.md has their formulas and limits.
#pragma once

#include "tools/reference/reference.h"

namespace tenon {

// Null if the op is none of them.
Reference findLayerReference(std::string_view op);

}  // namespace tenon
