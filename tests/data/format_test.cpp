// The table of formats, and the host's decoders and encoders.
#include <cmath>
#include <cstring>

#include "tests/data/support.h"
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
  const std::string name = GENERATE("f16", "bf16", "q4_0", "q8_0");
  CAPTURE(name);
  const GgufFile file = codecVectors();
  CHECK(identical(convert(file.tensor(name + ".weight"), format("f32")), file.tensor(name + ".decoded")));
}

TEST_CASE("quantizing what ggml quantized changes no value") {
  const std::string name = GENERATE("q4_0", "q8_0");
  const HostTensor decoded = codecVectors().tensor(name + ".decoded");
  CHECK(decodeTensor(convert(decoded, format(name))) == decodeTensor(decoded));
}

TEST_CASE("a format without a codec says so") {
  const HostTensor weight = codecVectors().tensor("q6_K.weight");
  CHECK_THROWS_WITH(convert(weight, format("f32")), Contains("q6_K") && Contains("no decoder"));
  CHECK_THROWS_WITH(randomTensor(format("q6_K"), {256}, 1), Contains("q6_K") && Contains("no encoder"));
}

TEST_CASE("runs of elements convert as single elements do") {
  const auto element = static_cast<Element>(GENERATE(range(0, static_cast<int>(Element::U32) + 1)));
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
    uint32_t bits = 0;
    std::memcpy(&bits, &tensor.bytes[i * sizeOf(element)], sizeOf(element));
    if (bits != encodeElement(element, values[i]) || decoded[i] != decodeElement(element, bits)) FAIL(values[i]);
  }
  const double nan = decodeTensor(encodeTensor(formatOf(element), {}, std::vector<double>{NAN}))[0];
  CHECK((isFloat(element) ? std::isnan(nan) : nan == 0));
}

TEST_CASE("quantizing keeps zeros, and hides no value that it cannot hold") {
  const Format& blocks = format(GENERATE("q4_0", "q8_0"));
  std::vector<double> values(32);
  CHECK(decodeTensor(encodeTensor(blocks, {32}, values)) == values);
  values[5] = GENERATE(as<double>(), NAN, INFINITY, -1e30);
  CHECK(std::isnan(decodeTensor(encodeTensor(blocks, {32}, values))[5]));
}

}  // namespace
}  // namespace tenon
