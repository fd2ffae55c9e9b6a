// The formats in which a tensor's values are stored: the element types, ggml's blocks, and tiled matrices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "contracts/element.h"
#include "contracts/signature.h"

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
  // A tiled format's planes. A planar codec's blocks exist only on the host: they hold one piece of each plane.
  Storage tiles = {};
  // Completes a tensor whose blocks are encoded, where they share a scale.
  void (*finish)(std::span<std::byte> bytes) = nullptr;
  const Format* base = nullptr;  // that a layout's format is made of

  // Whether the host knows it only as the bytes of its planes, and has no blocks for it.
  bool isOpaque() const { return blockBytes == 0; }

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
// The format of a source's type. One that the host has no codec for is only bytes to it, and opaque if it is tiled.
const Format* findFormat(const std::string& name, const Storage& storage, const Format* base = nullptr);

}  // namespace tenon
