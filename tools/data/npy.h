// NumPy's .npy files.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tools/data/tensor.h"

namespace tenon {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads versions 1 to 3, in either byte order and either axis order. f64 is rounded to f32, bool becomes u8, and 64-bit
// integers become 32-bit ones if every value fits. The result owns its bytes.
HostTensor readNpy(const std::string& path);
HostTensor parseNpy(std::span<const std::byte> bytes);

// NumPy has neither bf16 nor block formats, so those are saved as f32. A tiled format is saved as its bytes.
void writeNpy(const std::string& path, const HostTensor& tensor);

}  // namespace tenon
