// A short fingerprint of a run's outputs.
#pragma once

#include <span>
#include <string>

#include "tools/data/tensor.h"

namespace tenon {

// FNV-1a 64 over the tensors' bytes, one tensor after the other, as 16 hexadecimal digits.
std::string witnessOf(std::span<const HostTensor> tensors);

}  // namespace tenon
