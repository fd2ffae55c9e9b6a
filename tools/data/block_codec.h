// Makes the host's decoder and encoder of a block format from a description of its block.
#pragma once

#include <array>

#include "tools/data/format.h"
#include "tools/data/numbers.h"

namespace tenon::blocks {

// From byte `first` on, runs of `length` bytes are filled in layers: `length` fields take the lowest `bits` of each
// byte, the next `length` the bits above those, and so on.
struct Layers {
  int first = 0;
  int length = 1;
  int bits = 0;

  int byteOf(int i) const { return first + (i / (8 / bits * length) * length) + (i % length); }
  int bitOf(int i) const { return i / length % (8 / bits) * bits; }
  int get(const std::byte* block, int i) const {
    return bits == 0 ? 0 : static_cast<int>(block[byteOf(i)] >> bitOf(i)) & ((1 << bits) - 1);
  }
  // The field must be zero.
  void put(std::byte* block, int i, int value) const {
    if (bits != 0) block[byteOf(i)] |= static_cast<std::byte>((value & ((1 << bits) - 1)) << bitOf(i));
  }
};

// Numbers whose low and high bits lie apart.
struct Split {
  Layers low;
  Layers high = {};

  constexpr int count() const { return 1 << (low.bits + high.bits); }
  int get(const std::byte* block, int i) const { return low.get(block, i) | high.get(block, i) << low.bits; }
  void put(std::byte* block, int i, int value) const {
    low.put(block, i, value);
    high.put(block, i, value >> low.bits);
  }
};

// A value is scale * level - minimum.
struct Scaling {
  double scale = 0;
  double minimum = 0;
};

using Table = std::array<int8_t, 16>;

struct Block {
  int values;
  int bytes;
  int group;  // values that share a Scaling
  Split codes;
  int least = 0;  // the level of code 0; where a code is a whole byte, it is the level itself
  const Table* table = nullptr;
  bool hasMinimum = false;
  Scaling (*read)(const std::byte* block, int group);
  // Stores the nearest that it can to each group's wanted Scaling, in a block of zeros.
  void (*write)(std::span<const Scaling> wanted, std::byte* block);

  int levelOf(int code) const {
    if (table != nullptr) return (*table)[code];
    return codes.low.bits == 8 ? static_cast<int8_t>(code) : least + code;
  }

  int nearestCode(double level) const {
    if (table != nullptr) {
      const auto distance = [level](int each) { return std::abs(each - level); };
      return static_cast<int>(std::ranges::min_element(*table, {}, distance) - table->begin());
    }
    // Counted from `least`, a level is not negative, so truncation rounds it down.
    const auto raised = static_cast<int>(std::clamp<double>(level + (0.5 - least), 0, codes.count() - 1));
    return codes.low.bits == 8 ? raised + least : raised;
  }

  // Without a minimum, the value farthest from zero gets the level `least`, so scales have either sign.
  Scaling wantedFor(std::span<const double> run) const {
    double low = 0;
    double high = 0;
    bool anyNan = false;
    for (const double value : run) {
      low = std::min(low, value);
      high = std::max(high, value);
      anyNan |= std::isnan(value);
    }
    if (anyNan) return {NAN};
    if (hasMinimum) return {(high - low) / (codes.count() - 1), -low};
    return {(high > -low ? high : low) / least};
  }
};

template <const Block& B>
void decode(const std::byte* block, std::span<double> values) {
  for (size_t first = 0; first < values.size(); first += B.values, block += B.bytes) {
    for (int group = 0; group < B.values / B.group; ++group) {
      const auto [scale, minimum] = B.read(block, group);
      for (int i = group * B.group; i < (group + 1) * B.group; ++i)
        values[first + i] = (scale * B.levelOf(B.codes.get(block, i))) - minimum;
    }
  }
}

// It does not search for better scales, as ggml's quantizers do. Where scales are f16, a block that holds a NaN or an
// infinity, or that they cannot reach, has no finite value; other scales saturate.
template <const Block& B>
void encode(std::span<const double> values, std::byte* block) {
  for (size_t first = 0; first < values.size(); first += B.values, block += B.bytes) {
    std::array<Scaling, B.values / B.group> wanted;
    for (size_t group = 0; group < wanted.size(); ++group)
      wanted[group] = B.wantedFor(values.subspan(first + (group * B.group), B.group));
    std::fill_n(block, B.bytes, std::byte{0});
    B.write(wanted, block);
    for (int group = 0; group < B.values / B.group; ++group) {
      const auto [scale, minimum] = B.read(block, group);
      const bool isUsable = scale != 0 && std::isfinite(scale + minimum + wanted[group].scale);
      const double inverse = 1 / scale;
      for (int i = group * B.group; i < (group + 1) * B.group; ++i)
        B.codes.put(block, i, B.nearestCode(isUsable ? (values[first + i] + minimum) * inverse : 0));
    }
  }
}

template <const Block& B>
Format describe(std::string_view name, uint32_t ggmlType) {
  return {.name = name,
          .blockValues = B.values,
          .blockBytes = B.bytes,
          .ggmlType = ggmlType,
          .decoder = decode<B>,
          .encoder = encode<B>};
}

}  // namespace tenon::blocks
