// Encodes and decodes the planar formats' blocks, and moves their pieces to and from planes.
#include "tools/data/planar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include <llvm/Support/Endian.h>
#include <llvm/Support/Parallel.h>

#include "contracts/diagnostic.h"
#include "tools/data/codecs.h"
#include "tools/data/numbers.h"

namespace tenon {
namespace {

constexpr int kPaddedValues = 128;

// Fields lie in value order, lowest bit first, and none crosses a byte.
template <int Bits>
int readField(const std::byte* stream, int index) {
  return std::to_integer<int>(stream[index * Bits / 8] >> (index * Bits % 8)) & ((1 << Bits) - 1);
}

template <int Bits>
void addField(std::byte* stream, int index, int value) {
  stream[index * Bits / 8] |= static_cast<std::byte>((value & ((1 << Bits) - 1)) << (index * Bits % 8));
}

double extremeOf(std::span<const double> values) {
  return *std::ranges::max_element(values, {}, [](double value) { return std::abs(value); });
}

// A block: the low bits, the high bits, the scale.
template <int Bits, int Group>
struct Grouped {
  static constexpr int kGroup = Group;
  static constexpr int kLow = Bits == 8 ? 8 : 4;
  static constexpr int kHigh = Bits - kLow;
  static constexpr int kHighAt = kGroup * kLow / 8;
  static constexpr int kScaleAt = kGroup * Bits / 8;
  static constexpr int kBytes = kScaleAt + 2;
  static constexpr int kSign = 1 << (Bits - 1);

  static double scaleOf(const std::byte* block) {
    double scale = 0;
    decoderOf(Element::F16)(block + kScaleAt, {&scale, 1});
    return scale;
  }

  static void decode(const std::byte* block, std::span<double> values) {
    for (; !values.empty(); values = values.subspan(kGroup), block += kBytes) {
      const double scale = scaleOf(block);
      for (int i = 0; i < kGroup; ++i) {
        const int code = readField<kLow>(block, i) | readField<kHigh>(block + kHighAt, i) << kLow;
        values[i] = scale * ((code ^ kSign) - kSign);
      }
    }
  }

  // The value of the largest magnitude takes the lowest code.
  static void encode(std::span<const double> values, std::byte* block) {
    for (; !values.empty(); values = values.subspan(kGroup), block += kBytes) {
      std::fill_n(block, kBytes, std::byte{0});
      const double wanted = extremeOf(values.first(kGroup)) / -kSign;
      encoderOf(Element::F16)({&wanted, 1}, block + kScaleAt);
      const double scale = scaleOf(block);
      for (int i = 0; i < kGroup; ++i) {
        const double level = std::nearbyint(values[i] / scale);
        const int code = std::isfinite(level) ? static_cast<int>(std::clamp<double>(level, -kSign, kSign - 1)) : 0;
        addField<kLow>(block, i, code);
        addField<kHigh>(block + kHighAt, i, code >> kLow);
      }
    }
  }

  static Format format(std::string_view name) {
    Storage tiles{.blockValues = kGroup, .planes = {{"LOW", 1, kPaddedValues * kLow / 8, 1, kPaddedValues}}};
    if (kHigh > 0) tiles.planes.push_back({"HIGH", 1, kPaddedValues * kHigh / 8, 1, kPaddedValues});
    tiles.planes.push_back({"SCALES", 2, kPaddedValues / kGroup, 1, kPaddedValues});
    return {name, kGroup, kBytes, {}, decode, encode, {}, std::move(tiles)};
  }
};

// A block: the codes, and then an f32 scale whose low byte is the zero point.
template <int Bits, int Group>
struct Shifted {
  static constexpr int kWordAt = Group * Bits / 8;
  static constexpr int kBytes = kWordAt + 4;
  static constexpr int kLargest = (1 << Bits) - 1;

  static double scaleOf(const std::byte* block) {
    return std::bit_cast<float>(llvm::support::endian::read32le(block + kWordAt) & ~0xffU);
  }

  static void decode(const std::byte* block, std::span<double> values) {
    for (; !values.empty(); values = values.subspan(Group), block += kBytes) {
      const int zero = std::to_integer<int>(block[kWordAt]) & ((2 * kLargest) + 1);
      for (int i = 0; i < Group; ++i) values[i] = scaleOf(block) * (readField<Bits>(block, i) - zero);
    }
  }

  static void encode(std::span<const double> values, std::byte* block) {
    for (; !values.empty(); values = values.subspan(Group), block += kBytes) {
      std::fill_n(block, kBytes, std::byte{0});
      const auto [least, most] = std::ranges::minmax(values.first(Group));
      const double wanted = (std::max(most, 0.0) - std::min(least, 0.0)) / kLargest;
      encoderOf(Element::F32)({&wanted, 1}, block + kWordAt);
      const auto codeOf = [scale = scaleOf(block)](double value, int zero) {
        const double code = std::nearbyint(value / scale) + zero;
        return std::isfinite(code) ? static_cast<int>(std::clamp<double>(code, 0, kLargest)) : zero;
      };
      const int zero = codeOf(-least, 0);
      block[kWordAt] = static_cast<std::byte>(zero);
      for (int i = 0; i < Group; ++i) addField<Bits>(block, i, codeOf(values[i], zero));
    }
  }

  static Format format(std::string_view name) {
    Storage tiles{.blockValues = Group,
                  .planes = {{"LOW", 1, kPaddedValues * Bits / 8, 1, kPaddedValues},
                             {"GROUPS", 4, kPaddedValues / Group, 1, kPaddedValues}}};
    return {name, Group, kBytes, {}, decode, encode, {}, std::move(tiles)};
  }
};

// A block: the codes, the group's scale, the tensor's scale.
struct Swizzled {
  static constexpr int kGroup = 16;
  static constexpr int kScaleAt = 8;
  static constexpr int kTensorAt = 9;
  static constexpr int kBytes = 13;
  static constexpr int kTileRows = 128;
  static constexpr int kTileGroups = 4;
  static constexpr std::array<double, 8> kLevels{0, 0.5, 1, 1.5, 2, 3, 4, 6};
  static constexpr int kOne = 0x38;
  static constexpr int kLargest = 0x7e;

  static int toE4m3(double value) { return std::isnormal(value) ? static_cast<int>(encodeFloat(kE4M3, value)) : 0; }

  static float tensorScaleOf(const std::byte* block) {
    float scale = 0;
    std::memcpy(&scale, block + kTensorAt, sizeof scale);
    return scale;
  }

  static void setScales(std::byte* block, int group, float tensor) {
    block[kScaleAt] = static_cast<std::byte>(group);
    std::memcpy(block + kTensorAt, &tensor, sizeof tensor);
  }

  static void decode(const std::byte* block, std::span<double> values) {
    for (; !values.empty(); values = values.subspan(kGroup), block += kBytes) {
      const double scale = numbers::fromScaleByte(std::to_integer<int>(block[kScaleAt])) * tensorScaleOf(block);
      for (int i = 0; i < kGroup; ++i) {
        const int code = readField<4>(block, i);
        values[i] = (code >= 8 ? -scale : scale) * kLevels[code % 8];
      }
    }
  }

  // Until `finish`, each block has its whole scale in the place of the tensor's.
  static void encode(std::span<const double> values, std::byte* block) {
    for (; !values.empty(); values = values.subspan(kGroup), block += kBytes) {
      std::fill_n(block, kBytes, std::byte{0});
      const auto scale = static_cast<float>(std::abs(extremeOf(values.first(kGroup))) / kLevels.back());
      setScales(block, kOne, scale);
      for (int i = 0; i < kGroup; ++i) {
        const double twice = 2 * std::abs(values[i]) / scale;
        int code = 0;
        while (code < 7 && twice > kLevels[code] + kLevels[code + 1]) ++code;
        addField<4>(block, i, values[i] < 0 ? code + 8 : code);
      }
    }
  }

  static void finish(std::span<std::byte> bytes) {
    float largest = 0;
    for (size_t at = 0; at < bytes.size(); at += kBytes) largest = std::max(largest, tensorScaleOf(&bytes[at]));
    const auto tensor = static_cast<float>(largest / numbers::fromScaleByte(kLargest));
    for (size_t at = 0; at < bytes.size(); at += kBytes)
      setScales(&bytes[at], toE4m3(double{tensorScaleOf(&bytes[at])} / tensor), tensor);
  }
};

// Calls `visit(offset in the blocks, offset in the planes, size)` for each piece, from several threads. Of a piece
// that the whole tensor shares, it visits every copy, or else only the first.
template <class Visit>
void forEachPieceOfMatrix(const Format& format, const Shape& shape, bool withCopies, Visit visit) {
  const int64_t groups = shape[1] / format.blockValues;
  int64_t inBlock = 0;
  for (size_t index = 0; index < format.tiles.planes.size() && groups > 0; ++index) {
    const Tiling& plane = format.tiles.planes[index];
    const int64_t start = format.tiles.offsetOf(index, shape[0], shape[1]).value_or(0);
    const int64_t rowBytes = plane.rowUnitsOf(shape[1]) * plane.unitBytes;
    const int64_t tileBytes = int64_t{plane.units} * plane.unitBytes;
    const bool isShared = plane.rows == kMaxExtent;
    const int64_t size = isShared ? tileBytes : tileBytes * format.blockValues / plane.rows / plane.values;
    const auto inPlane = [&](int64_t n, int64_t group) -> int64_t {
      if (plane.rows != Swizzled::kTileRows) return isShared ? 0 : (n * rowBytes) + (group * size);
      const int64_t tile = (n / Swizzled::kTileRows * rowBytes) + (group / Swizzled::kTileGroups * tileBytes);
      return tile + (n % 32 * 16) + (n % Swizzled::kTileRows / 32 * 4) + (group % Swizzled::kTileGroups);
    };
    const int64_t most = isShared && !withCopies ? 1 : kMaxExtent;
    llvm::parallelFor(0, std::min(shape[0], most), [&](size_t row) {
      const auto n = static_cast<int64_t>(row);
      for (int64_t group = 0; group < std::min(groups, most); ++group)
        visit((((n * groups) + group) * format.blockBytes) + inBlock, start + inPlane(n, group), size);
    });
    inBlock += size;
  }
}

// The same for each matrix of a tensor.
template <class Visit>
void forEachPiece(const Format& format, const Shape& shape, bool withCopies, Visit visit) {
  if (valueCount(shape) == 0) return;
  const Shape matrix(shape.end() - 2, shape.end());
  const int64_t size = byteSize(format, matrix);
  const int64_t pitch = tiledSize(format, {1, matrix[0], matrix[1]});
  for (int64_t i = 0; i < valueCount(shape) / valueCount(matrix); ++i) {
    forEachPieceOfMatrix(format, matrix, withCopies, [&](int64_t inBlocks, int64_t inPlanes, int64_t bytes) {
      visit((i * size) + inBlocks, (i * pitch) + inPlanes, bytes);
    });
  }
}

}  // namespace

std::vector<Format> planarFormats() {
  return {Grouped<4, 64>::format("q4_g64"), Grouped<4, 128>::format("q4_g128"), Grouped<5, 64>::format("q5_g64"),
          Grouped<6, 64>::format("q6_g64"), Grouped<8, 32>::format("q8_g32"),   Shifted<4, 32>::format("q4_z32"),
          Shifted<4, 64>::format("q4_z64"), Shifted<8, 32>::format("q8_z32")};
}

Format swizzledFormat(std::string_view name) {
  using S = Swizzled;
  Storage tiles{.blockValues = S::kGroup,
                .planes = {{"LOW", 1, S::kGroup / 2, 1, S::kGroup},
                           {"SCALES", 1, S::kTileRows * S::kTileGroups, S::kTileRows, S::kTileGroups * S::kGroup},
                           {"TENSOR", sizeof(float)}}};
  return {name, S::kGroup, S::kBytes, {}, S::decode, S::encode, {}, std::move(tiles), S::finish};
}

HostTensor toPlanes(const HostTensor& tensor) {
  const Format& format = *tensor.format;
  const Shape size{tiledSize(format, tensor.shape)};
  if (format.isOpaque()) return {&formatOf(Element::U8), size, tensor.bytes, tensor.owner};
  return makeTensor(formatOf(Element::U8), size, [&](std::span<std::byte> planes) {
    std::ranges::fill(planes, std::byte{0});
    forEachPiece(format, tensor.shape, /*withCopies=*/false, [&](int64_t inBlocks, int64_t inPlanes, int64_t bytes) {
      std::memcpy(&planes[inPlanes], &tensor.bytes[inBlocks], bytes);
    });
  });
}

HostTensor fromPlanes(const Format& format, const Shape& shape, std::span<const std::byte> bytes) {
  if (const int64_t size = tiledSize(format, shape); size != std::ssize(bytes))
    failUsage(describe(format, shape), " takes ", size, " bytes, not ", bytes.size());
  return makeTensor(format, shape, [&](std::span<std::byte> blocks) {
    if (format.isOpaque()) {
      std::ranges::copy(bytes, blocks.begin());
      return;
    }
    forEachPiece(format, shape, /*withCopies=*/true, [&](int64_t inBlocks, int64_t inPlanes, int64_t size) {
      std::memcpy(&blocks[inBlocks], &bytes[inPlanes], size);
    });
  });
}

}  // namespace tenon
