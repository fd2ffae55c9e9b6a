// The table of formats, and the host's decoders and encoders.
#include <cmath>
#include <cstring>

#include <llvm/ADT/APFloat.h>

#include "tests/data/support.h"
#include "tools/data/codecs.h"
#include "tools/data/gguf.h"

namespace tenon {
namespace {

using Catch::Contains;

// Random values in each format as ggml 0.21 wrote them, NAME.weight, and as it decodes them, NAME.decoded.
GgufFile codecVectors() { return GgufFile(TENON_SOURCE_DIR "/tests/data/codec-vectors.gguf"); }

TEST_CASE("formats are found by name in any case, by element and by ggml type") {
  CHECK(format("Q4_k").name == "q4_K");
  CHECK(findFormat("q4") == nullptr);
  CHECK(findGgmlFormat(4) == nullptr);
  for (const Format& each : allFormats()) {
    CAPTURE(each.name);
    CHECK(findFormat(each.name) == &each);
    CHECK(each.element == findElement(each.name));
    CHECK(kPieceValues % each.blockValues == 0);
    if (const auto element = each.element) CHECK(&formatOf(*element) == &each);
    if (const auto type = each.ggmlType) CHECK(findGgmlFormat(*type) == &each);
  }
}

TEST_CASE("block sizes and type numbers agree with a file that ggml wrote") {
  const GgufFile file = codecVectors();
  const auto& tensors = file.tensors();
  REQUIRE(tensors.size() == 32);
  for (size_t i = 0; i < tensors.size(); i += 2) {
    const HostTensor weight = file.tensor(tensors[i].name);
    CHECK(tensors[i].name == concat(weight.format->name, ".weight"));
    CHECK((weight.bytes.size() + 31) / 32 * 32 == tensors[i + 1].offset - tensors[i].offset);
  }
}

TEST_CASE("decoders agree with ggml bit for bit") {
  const GgufFile file = codecVectors();
  REQUIRE(file.tensors().size() == 2 * (ggmlFormats().size() + 2));
  for (size_t i = 0; i < file.tensors().size(); i += 2) {
    const HostTensor weight = file.tensor(file.tensors()[i].name);
    CAPTURE(weight.format->name);
    CHECK(identical(convert(weight, format("f32")), file.tensor(concat(weight.format->name, ".decoded"))));
  }
}

TEST_CASE("quantizing loses no more than a format's bits explain") {
  const std::vector<double> values = decodeTensor(randomTensor(format("f32"), {4096}, 1));
  for (const Format& blocks : ggmlFormats()) {
    CAPTURE(blocks.name);
    const std::vector<double> decoded = decodeTensor(encodeTensor(blocks, {4096}, values));
    double squares = 0;
    for (size_t i = 0; i < values.size(); ++i) squares += std::pow(decoded[i] - values[i], 2);
    // The values have a variance of 1, and each further bit halves the error.
    CHECK(std::sqrt(squares / 4096) < 3 * std::exp2(-8.0 * blocks.blockBytes / blocks.blockValues));
  }
}

TEST_CASE("quantizing what ggml quantized changes no value") {
  const std::string name = GENERATE("q4_0", "q8_0");
  const HostTensor decoded = codecVectors().tensor(name + ".decoded");
  CHECK(decodeTensor(convert(decoded, format(name))) == decodeTensor(decoded));
}

TEST_CASE("a format without a codec says so") {
  const HostTensor weight =
      makeTensor(format("q8_K"), {256}, [](auto bytes) { std::ranges::fill(bytes, std::byte{0}); });
  CHECK_THROWS_WITH(convert(weight, format("f32")), Contains("q8_K") && Contains("no decoder"));
  CHECK_THROWS_WITH(randomTensor(format("q8_K"), {256}, 1), Contains("q8_K") && Contains("no encoder"));
}

TEST_CASE("the small floats convert as LLVM's do, at every value and every tie") {
  using llvm::APFloat;
  const auto [element, semantics] =
      GENERATE(table<Element, const llvm::fltSemantics*>({{Element::F16, &APFloat::IEEEhalf()},
                                                          {Element::BF16, &APFloat::BFloat()},
                                                          {Element::E4M3, &APFloat::Float8E4M3FN()},
                                                          {Element::E5M2, &APFloat::Float8E5M2()}}));
  CAPTURE(nameOf(element));
  const int width = 8 * sizeOf(element);
  const double largest = APFloat::getLargest(*semantics).convertToDouble();
  std::vector<double> values{INFINITY,        -INFINITY,      1e300,       -1e-300,
                             largest * 1.001, largest * 1.07, largest * 2, largest * 5};
  for (uint32_t bits = 0; bits < 1U << width; ++bits) {
    const double value = APFloat(*semantics, llvm::APInt(width, bits)).convertToDouble();
    if (std::isnan(value) ? !std::isnan(decodeElement(element, bits)) : decodeElement(element, bits) != value)
      FAIL(bits);
    const double tie = (value + decodeElement(element, bits + 1)) / 2;
    if (!std::isnan(tie))
      values.insert(values.end(), {value, tie, std::nextafter(tie, 0.0), std::nextafter(tie, 2 * tie)});
  }
  for (const double value : values) {
    APFloat rounded(isByteFloat(element) ? std::clamp(value, -largest, largest) : value);
    bool isInexact = false;
    rounded.convert(*semantics, APFloat::rmNearestTiesToEven, &isInexact);
    if (encodeElement(element, value) != rounded.bitcastToAPInt().getZExtValue()) FAIL(value);
  }
  CHECK(std::isnan(decodeElement(element, encodeElement(element, NAN))));
}

TEST_CASE("runs of elements convert as single elements do") {
  const auto element = static_cast<Element>(GENERATE(range(0, kElements)));
  CAPTURE(nameOf(element));
  // Every finite 16-bit float, the tie above it, and the doubles on either side of that.
  std::vector<double> values = {INFINITY, -INFINITY, 1e300, -1e300, 1e-300, 65520, 65519.99, 0x1.ffp127, 0x1.fefp127};
  for (const Element narrow : {Element::F16, Element::BF16}) {
    for (uint32_t bits = 0; bits < 0xffff; ++bits) {
      const double value = decodeElement(narrow, bits);
      const double tie = (value + decodeElement(narrow, bits + 1)) / 2;
      if (!std::isnan(tie)) values.insert(values.end(), {value, tie, tie * (1 - 0x1p-50), tie * (1 + 0x1p-50)});
    }
  }
  const HostTensor tensor = encodeTensor(formatOf(element), {std::ssize(values)}, values);
  const std::vector<double> decoded = decodeTensor(tensor);
  for (size_t i = 0; i < values.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &tensor.bytes[i * sizeOf(element)], sizeOf(element));
    if (bits != encodeElement(element, values[i]) || decoded[i] != decodeElement(element, bits)) FAIL(values[i]);
  }
  const double nan = decodeTensor(encodeTensor(formatOf(element), {}, std::vector<double>{NAN}))[0];
  CHECK((isFloat(element) ? std::isnan(nan) : nan == 0));
}

TEST_CASE("quantizing keeps zeros, and hides no value that it cannot hold") {
  const double extreme = GENERATE(as<double>(), NAN, INFINITY, -1e30);
  for (const Format& blocks : ggmlFormats()) {
    CAPTURE(blocks.name, extreme);
    std::vector<double> values(256);
    CHECK(decodeTensor(encodeTensor(blocks, {256}, values)) == values);
    values[5] = extreme;
    const double decoded = decodeTensor(encodeTensor(blocks, {256}, values))[5];
    // The scales of the e2m1 formats have no NaN, and IQ4's levels no zero to make one of an infinite scale.
    if (!blocks.name.ends_with("fp4"))
      CHECK((blocks.name.starts_with("iq4") ? !std::isfinite(decoded) : std::isnan(decoded)));
  }
}

}  // namespace
}  // namespace tenon
