// NumPy's .npy and .npz files.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tools/data/tensor.h"

namespace tenon {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// What the caller knows of pairs of bytes without a type. An array of bfloat16 is that once NumPy has loaded it.
enum class RawPairs : uint8_t { Unknown, Bf16 };

// Reads versions 1 to 3, in either byte order and either axis order. f64 is rounded to f32, bool becomes u8, and 64-bit
// integers become 32-bit ones if every value fits. The result owns its bytes.
HostTensor readNpy(const std::string& path, RawPairs raw = RawPairs::Unknown);
HostTensor parseNpy(std::span<const std::byte> bytes, RawPairs raw = RawPairs::Unknown);
// One array of an archive of `savez` or `savez_compressed`. Without a name, its only one.
HostTensor readNpz(const std::string& path, const std::optional<std::string>& name, RawPairs raw);

// NumPy has neither bf16 nor block formats, so those are saved as f32. A tiled format is saved as its bytes.
void writeNpy(const std::string& path, const HostTensor& tensor);

}  // namespace tenon
