// The planar formats on the host, where each group of values is a block with one piece of every plane.
#pragma once

#include "tools/data/tensor.h"

namespace tenon {

// Two's-complement codes of 4, 5, 6 or 8 bits, and an f16 scale for each group.
std::vector<Format> planarFormats();
// e2m1 codes, an e4m3 scale for each 16, and an f32 scale for the tensor, which each block repeats.
Format swizzledFormat(std::string_view name);

// A tensor of a tiled format as the bytes that a kernel sees, in a u8 tensor with one axis. Padding is zero.
HostTensor toPlanes(const HostTensor& tensor);
// The reverse. Fails unless there are as many bytes as the shape takes.
HostTensor fromPlanes(const Format& format, const Shape& shape, std::span<const std::byte> bytes);

}  // namespace tenon
