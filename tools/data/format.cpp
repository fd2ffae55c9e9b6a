// The table of formats. To give one a decoder or an encoder, move its row to ggml_codecs.cpp.
#include "tools/data/format.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <vector>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "contracts/diagnostic.h"
#include "tools/data/codecs.h"
#include "tools/data/planar.h"

namespace tenon {
namespace {

Format dense(Element element, std::optional<uint32_t> ggmlType) {
  return {nameOf(element), 1, sizeOf(element), ggmlType, decoderOf(element), encoderOf(element), element};
}

std::vector<Format> withCodedFormats(std::vector<Format> formats) {
  llvm::append_range(formats, planarFormats());
  formats.push_back(swizzledFormat("nvfp4_swizzled"));
  formats.insert(formats.end(), ggmlFormats().begin(), ggmlFormats().end());
  return formats;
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
  static const std::vector<Format> kFormats = withCodedFormats({
      dense(Element::F32, 0),
      dense(Element::F16, 1),
      dense(Element::BF16, 30),
      dense(Element::I8, 24),
      dense(Element::U8, {}),
      dense(Element::I16, 25),
      dense(Element::U16, {}),
      dense(Element::I32, 26),
      dense(Element::U32, {}),
      dense(Element::I64, 27),
      dense(Element::E4M3, 43),
      dense(Element::E5M2, {}),
      // name, values and bytes of a block, type in GGUF files
      {"q8_1", 32, 36, 9},
      {"q8_K", 256, 292, 15},
      {"iq2_xxs", 256, 66, 16},
      {"iq2_xs", 256, 74, 17},
      {"iq3_xxs", 256, 98, 18},
      {"iq1_s", 256, 50, 19},
      {"iq3_s", 256, 110, 21},
      {"iq2_s", 256, 82, 22},
      {"f64", 1, 8, 28},
      {"iq1_m", 256, 56, 29},
      {"tq1_0", 256, 54, 34},
      {"tq2_0", 256, 66, 35},
      {"q1_0", 128, 18, 41},
      {"q2_0", 64, 18, 42},
  });
  return kFormats;
}

const Format& formatOf(Element element) { return *std::ranges::find(allFormats(), element, &Format::element); }

const Format* findFormat(std::string_view name) {
  for (const Format& format : allFormats()) {
    if (llvm::StringRef(format.name).equals_insensitive(name)) return &format;
  }
  return nullptr;
}

const Format* findFormat(const std::string& name, const Storage& storage, const Format* base) {
  const int blockBytes = storage.isTiled() ? 0 : storage.blockUnits * storage.unitBytes;
  // A source may declare a format of its own under a built-in one's name.
  const auto isIt = [&](const Format& format) {
    if (format.name != name || format.blockValues != storage.blockValues || format.base != base) return false;
    if (!storage.isTiled()) return !format.tiles.isTiled() && format.blockBytes == blockBytes;
    return std::ranges::equal(format.tiles.planes, storage.planes, [](const Tiling& a, const Tiling& b) {
      return a.unitBytes * a.units == b.unitBytes * b.units && a.rows == b.rows && a.values == b.values;
    });
  };
  if (const Format* known = findFormat(name); known != nullptr && isIt(*known)) return known;

  static std::mutex mutex;
  static std::list<std::pair<std::string, Format>> others;
  const std::scoped_lock lock(mutex);
  for (const auto& each : others) {
    if (isIt(each.second)) return &each.second;
  }
  auto& [ownName, format] = others.emplace_back(name, Format());
  format = {.name = ownName,
            .blockValues = storage.blockValues,
            .blockBytes = blockBytes,
            .tiles = storage.isTiled() ? storage : Storage{},
            .base = base};
  return &format;
}

const Format* findGgmlFormat(uint32_t type) {
  for (const Format& format : allFormats()) {
    if (format.ggmlType == type) return &format;
  }
  return nullptr;
}

}  // namespace tenon
