// The table of formats. To give one a decoder or an encoder, write it in codecs.cpp and name it in the format's row.
#include "tools/data/format.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/StringRef.h>

#include "contracts/diagnostic.h"
#include "tools/data/codecs.h"

namespace tenon {
namespace {

Format dense(Element element, std::optional<uint32_t> ggmlType) {
  return {nameOf(element), 1, sizeOf(element), ggmlType, decoderOf(element), encoderOf(element), element};
}

}  // namespace

Decoder Format::requireDecoder() const {
  if (decoder == nullptr) failUsage("cannot read values of type ", name, ": it has no decoder on the host");
  return decoder;
}

Encoder Format::requireEncoder() const {
  if (encoder == nullptr) failUsage("cannot make values of type ", name, ": it has no encoder on the host");
  return encoder;
}

std::span<const Format> allFormats() {
  static const std::vector<Format> kFormats = {
      dense(Element::F32, 0),
      dense(Element::F16, 1),
      dense(Element::BF16, 30),
      dense(Element::I8, 24),
      dense(Element::U8, {}),
      dense(Element::I16, 25),
      dense(Element::U16, {}),
      dense(Element::I32, 26),
      dense(Element::U32, {}),
      // name, values and bytes of a block, type in GGUF files
      {"q4_0", kQ4Block.values, kQ4Block.bytes, 2, decodeQ4, encodeQ4},
      {"q4_1", 32, 20, 3},
      {"q5_0", 32, 22, 6},
      {"q5_1", 32, 24, 7},
      {"q8_0", kQ8Block.values, kQ8Block.bytes, 8, decodeQ8, encodeQ8},
      {"q8_1", 32, 36, 9},
      {"q2_K", 256, 84, 10},
      {"q3_K", 256, 110, 11},
      {"q4_K", 256, 144, 12},
      {"q5_K", 256, 176, 13},
      {"q6_K", 256, 210, 14},
      {"q8_K", 256, 292, 15},
      {"iq2_xxs", 256, 66, 16},
      {"iq2_xs", 256, 74, 17},
      {"iq3_xxs", 256, 98, 18},
      {"iq1_s", 256, 50, 19},
      {"iq4_nl", 32, 18, 20},
      {"iq3_s", 256, 110, 21},
      {"iq2_s", 256, 82, 22},
      {"iq4_xs", 256, 136, 23},
      {"i64", 1, 8, 27},
      {"f64", 1, 8, 28},
      {"iq1_m", 256, 56, 29},
      {"tq1_0", 256, 54, 34},
      {"tq2_0", 256, 66, 35},
      {"mxfp4", 32, 17, 39},
      {"nvfp4", 64, 36, 40},
      {"q1_0", 128, 18, 41},
      {"q2_0", 64, 18, 42},
  };
  return kFormats;
}

const Format& formatOf(Element element) { return *std::ranges::find(allFormats(), element, &Format::element); }

const Format* findFormat(std::string_view name) {
  for (const Format& format : allFormats()) {
    if (llvm::StringRef(format.name).equals_insensitive(name)) return &format;
  }
  return nullptr;
}

const Format* findGgmlFormat(uint32_t type) {
  for (const Format& format : allFormats()) {
    if (format.ggmlType == type) return &format;
  }
  return nullptr;
}

}  // namespace tenon
