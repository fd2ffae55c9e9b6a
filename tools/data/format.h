// The formats in which a tensor's values are stored: the element types, and ggml's blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "contracts/element.h"

namespace tenon {

// Both work on a run of whole blocks, at any alignment; `values` gives its length.
using Decoder = void (*)(const std::byte* bytes, std::span<double> values);
using Encoder = void (*)(std::span<const double> values, std::byte* bytes);

// Each format exists once, so pointers to formats can be compared.
struct Format {
  std::string_view name;
  int blockValues = 1;
  int blockBytes = 0;
  std::optional<uint32_t> ggmlType = {};
  Decoder decoder = nullptr;
  Encoder encoder = nullptr;
  std::optional<Element> element = {};

  // The size of `values` values, a whole number of blocks that is known to fit in memory.
  int64_t bytesOf(int64_t values) const { return values / blockValues * blockBytes; }

  // Decoding is exact. Encoding rounds floats to nearest even, truncates and saturates integers, and quantizes blocks.
  // Each fails with a usage error if the format has no such function.
  Decoder requireDecoder() const;
  Encoder requireEncoder() const;
};

// Every block size divides this, so a tensor can be worked on in pieces of this many values.
inline constexpr int64_t kPieceValues = 1024;

std::span<const Format> allFormats();
const Format& formatOf(Element element);

// Null if there is none. Names match in any case.
const Format* findFormat(std::string_view name);
const Format* findGgmlFormat(uint32_t type);

}  // namespace tenon
