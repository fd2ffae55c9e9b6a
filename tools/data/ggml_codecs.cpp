// The blocks of ggml's formats, for the host. The files in motifs/codecs describe them in words.
#include "tools/data/block_codec.h"
#include "tools/data/codecs.h"

namespace tenon {
namespace {

using namespace blocks;
using namespace numbers;

using Wanted = std::span<const Scaling>;

double halfAt(const std::byte* bytes) { return fromF16(load<uint16_t>(bytes)); }

int nearest(double value, int least, int most) {
  return std::isnan(value) ? 0 : static_cast<int>(std::lround(std::clamp<double>(value, least, most)));
}

// One f16 scale, or that and an f16 offset.

Scaling readScale(const std::byte* block, int /*group*/) { return {halfAt(block)}; }
void writeScale(Wanted wanted, std::byte* block) { store(block, toF16(wanted[0].scale)); }

Scaling readOffset(const std::byte* block, int /*group*/) { return {halfAt(block), -halfAt(block + 2)}; }
void writeOffset(Wanted wanted, std::byte* block) {
  writeScale(wanted, block);
  store(block + 2, toF16(-wanted[0].minimum));
}

// Small integers times an f16 that the block shares.

// Stores and returns the f16 of which the largest of the groups' `part` is `steps` times.
double writeShared(Wanted wanted, double Scaling::* part, int steps, std::byte* bytes) {
  double largest = 0;
  for (const Scaling& each : wanted) {
    if (std::isnan(each.*part) || std::abs(each.*part) > std::abs(largest)) largest = each.*part;
  }
  store(bytes, toF16(largest / steps));
  return halfAt(bytes);
}

template <int Shared, Split Steps>
Scaling readSigned(const std::byte* block, int group) {
  const int steps = Steps.get(block, group);
  return {halfAt(block + Shared) * (Steps.low.bits == 8 ? static_cast<int8_t>(steps) : steps - (Steps.count() / 2))};
}

template <int Shared, Split Steps>
void writeSigned(Wanted wanted, std::byte* block) {
  constexpr int kHalf = Steps.count() / 2;
  const double shared = writeShared(wanted, &Scaling::scale, -kHalf, block + Shared);
  for (int group = 0; group < std::ssize(wanted); ++group)
    Steps.put(block, group,
              nearest(wanted[group].scale / shared, -kHalf, kHalf - 1) + (Steps.low.bits == 8 ? 0 : kHalf));
}

// Steps of the scale (part 0) and of the minimum (part 1).
struct Q2Steps {
  static constexpr int kShared = 80;
  static constexpr int kMost = 15;
  static constexpr Layers kNibbles{0, 16, 4};

  static int get(const std::byte* block, int group, int part) { return kNibbles.get(block, (16 * part) + group); }
  static void put(std::byte* block, int group, int part, int steps) { kNibbles.put(block, (16 * part) + group, steps); }
};

struct Q4Steps {
  static constexpr int kShared = 0;
  static constexpr int kMost = 63;

  static int get(const std::byte* block, int group, int part) {
    const int own = load<uint8_t>(block + 4 + (4 * part) + (group % 4));
    return group < 4 ? own & 63 : (load<uint8_t>(block + 8 + group) >> 4 * part & 15) | own >> 6 << 4;
  }
  static void put(std::byte* block, int group, int part, int steps) {
    block[4 + (4 * part) + (group % 4)] |= static_cast<std::byte>(group < 4 ? steps : steps >> 4 << 6);
    if (group >= 4) block[8 + group] |= static_cast<std::byte>((steps & 15) << 4 * part);
  }
};

template <class Steps>
Scaling readPairs(const std::byte* block, int group) {
  return {halfAt(block + Steps::kShared) * Steps::get(block, group, 0),
          halfAt(block + Steps::kShared + 2) * Steps::get(block, group, 1)};
}

template <class Steps>
void writePairs(Wanted wanted, std::byte* block) {
  for (int part = 0; part < 2; ++part) {
    const auto member = part == 0 ? &Scaling::scale : &Scaling::minimum;
    const double shared = writeShared(wanted, member, Steps::kMost, block + Steps::kShared + (2 * part));
    for (int group = 0; group < std::ssize(wanted); ++group)
      Steps::put(block, group, part, nearest(wanted[group].*member / shared, 0, Steps::kMost));
  }
}

// Scales of one byte. They are halved, since the table has e2m1's values doubled.

Scaling readExponent(const std::byte* block, int /*group*/) { return {std::ldexp(1.0, load<uint8_t>(block) - 128)}; }
void writeExponent(Wanted wanted, std::byte* block) {
  const double scale = std::clamp(std::abs(wanted[0].scale) * 1.5, 0x1p-128, 0x1p126);
  block[0] = static_cast<std::byte>(std::isnan(scale) ? 0 : std::ilogb(scale) + 128);
}

Scaling readE4m3(const std::byte* block, int group) { return {fromScaleByte(load<uint8_t>(block + group)) / 2}; }
void writeE4m3(Wanted wanted, std::byte* block) {
  // An f16 of 2^-8 times the value has the same exponent field, and seven more bits of fraction.
  for (int group = 0; group < std::ssize(wanted); ++group)
    block[group] = static_cast<std::byte>(std::min((toF16(std::abs(wanted[group].scale) / 128) + 64) >> 7, 0x7e));
}

constexpr Table kUneven = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
constexpr Table kE2m1 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

constexpr Split kQ3Steps{{96, 8, 4}, {104, 4, 2}};
constexpr Split kQ6Steps{{192, 16, 8}};
constexpr Split kXsSteps{{4, 1, 4}, {2, 1, 2}};

// clang-format off
//                   values, bytes, group, codes, least level, table, minimum
constexpr Block kQ40{32, 18, 32, {{2, 16, 4}}, -8, nullptr, false, readScale, writeScale};
constexpr Block kQ41{32, 20, 32, {{4, 16, 4}}, 0, nullptr, true, readOffset, writeOffset};
constexpr Block kQ50{32, 22, 32, {{6, 16, 4}, {2, 1, 1}}, -16, nullptr, false, readScale, writeScale};
constexpr Block kQ51{32, 24, 32, {{8, 16, 4}, {4, 1, 1}}, 0, nullptr, true, readOffset, writeOffset};
constexpr Block kQ80{32, 34, 32, {{2, 32, 8}}, -127, nullptr, false, readScale, writeScale};
constexpr Block kQ2K{256, 84, 16, {{16, 32, 2}}, 0, nullptr, true, readPairs<Q2Steps>, writePairs<Q2Steps>};
constexpr Block kQ3K{256, 110, 16, {{32, 32, 2}, {0, 32, 1}}, -4, nullptr, false,
                     readSigned<108, kQ3Steps>, writeSigned<108, kQ3Steps>};
constexpr Block kQ4K{256, 144, 32, {{16, 32, 4}}, 0, nullptr, true, readPairs<Q4Steps>, writePairs<Q4Steps>};
constexpr Block kQ5K{256, 176, 32, {{48, 32, 4}, {16, 32, 1}}, 0, nullptr, true,
                     readPairs<Q4Steps>, writePairs<Q4Steps>};
constexpr Block kQ6K{256, 210, 16, {{0, 64, 4}, {128, 32, 2}}, -32, nullptr, false,
                     readSigned<208, kQ6Steps>, writeSigned<208, kQ6Steps>};
constexpr Block kIq4Nl{32, 18, 32, {{2, 16, 4}}, -127, &kUneven, false, readScale, writeScale};
constexpr Block kIq4Xs{256, 136, 32, {{8, 16, 4}}, -127, &kUneven, false,
                       readSigned<0, kXsSteps>, writeSigned<0, kXsSteps>};
constexpr Block kMxfp4{32, 17, 32, {{1, 16, 4}}, -12, &kE2m1, false, readExponent, writeExponent};
constexpr Block kNvfp4{64, 36, 16, {{4, 8, 4}}, -12, &kE2m1, false, readE4m3, writeE4m3};
// clang-format on

}  // namespace

std::span<const Format> ggmlFormats() {
  static const std::vector<Format> kFormats = {
      describe<kQ40>("q4_0", 2),     describe<kQ41>("q4_1", 3),      describe<kQ50>("q5_0", 6),
      describe<kQ51>("q5_1", 7),     describe<kQ80>("q8_0", 8),      describe<kQ2K>("q2_K", 10),
      describe<kQ3K>("q3_K", 11),    describe<kQ4K>("q4_K", 12),     describe<kQ5K>("q5_K", 13),
      describe<kQ6K>("q6_K", 14),    describe<kIq4Nl>("iq4_nl", 20), describe<kIq4Xs>("iq4_xs", 23),
      describe<kMxfp4>("mxfp4", 39), describe<kNvfp4>("nvfp4", 40),
  };
  return kFormats;
}

}  // namespace tenon
