// The 8-bit floats and i64, on the tested device.
#include <cmath>
#include <cstring>

#include "tests/kernels/support.h"

namespace tenon {
namespace {

using Longs = std::vector<int64_t>;

template <class Value>
HostTensor rowOf(Element element, const std::vector<Value>& values) {
  return makeTensor(formatOf(element), {std::ssize(values)},
                    [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), values.data(), bytes.size()); });
}

HostTensor run(const std::string& source, const Call& call) {
  const Outcome outcome = Rig(fromText(source)).run(call);
  REQUIRE_THAT(outcome.problem(), isEmpty());
  return outcome.outputs.at("y");
}

Longs longsOf(const HostTensor& tensor) {
  Longs values(valueCount(tensor.shape));
  std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
  return values;
}

constexpr const char* kConvert = R"(
  types small = {f32, f16, f8_e4m3, f8_e5m2};
  kernel convert<X in small, Y in small>(x: view<X>[N], out y: view<Y>[N])
    where multiple_of(N, 4), aligned(x, 16), aligned(y, 16) launch grid(N / 4) block(1)
  {
    if block.x % 2 == 0 {
      store(y, 4 * block.x, cast<Y>(load<4>(x, 4 * block.x)));
    } else {
      for k in 4 * block.x .. 4 * block.x + 4 { y[k] = cast<Y>(x[k]); }
    }
  })";

TEST_CASE("8-bit floats widen exactly, round to even, and saturate") {
  const Element element = GENERATE(Element::E4M3, Element::E5M2);
  const std::string type(nameOf(element));
  std::vector<uint8_t> all(256);
  std::vector<float> values{INFINITY, -INFINITY, 1e30F, -1e-30F};
  for (int bits = 0; bits < 256; ++bits) {
    all[bits] = bits;
    const auto tie = static_cast<float>((decodeElement(element, bits) + decodeElement(element, bits + 1)) / 2);
    values.insert(values.end(), {static_cast<float>(decodeElement(element, bits)), tie, std::nextafter(tie, 0.0F),
                                 std::nextafter(tie, 2 * tie)});
  }
  const HostTensor narrow = rowOf(element, all);
  CHECK_THAT(firstDifference(run(kConvert, {{{"N", 256}}, {{"X", type}, {"Y", "f32"}}, {{"x", narrow}}}),
                             convert(narrow, formatOf(Element::F32))),
             isEmpty());
  for (const int arch : {0, 80}) {
    CHECK_THAT(firstDifference(run(kConvert, {.values = {{"N", 256}},
                                              .types = {{"X", type}, {"Y", "f16"}},
                                              .inputs = {{"x", narrow}},
                                              .arch = arch}),
                               convert(narrow, formatOf(Element::F16))),
               isEmpty());
  }
  const HostTensor wide = rowOf(Element::F32, values);
  CHECK_THAT(firstDifference(run(kConvert, {{{"N", std::ssize(values)}}, {{"X", "f32"}, {"Y", type}}, {{"x", wide}}}),
                             convert(wide, formatOf(element))),
             isEmpty());
}

TEST_CASE("an i64 keeps all of its bits, and wraps") {
  const std::string source = R"(
    kernel each(x: view<i64>[2], step: i64, out y: view<i64>[10]) where aligned(x, 16), aligned(y, 16) launch grid(1) block(32) {
      let pair = load<2>(x, 0);
      let other = shuffle_xor(x[lane % 2], 1);
      if thread != 0 { return; }
      store(y, 0, pair * 3 + step);
      y[2] = x[0] + 0x7fffffffffffffff;
      y[3] = x[1] >> 40 ^ x[0] << 3;
      y[4] = x[1] / 1000;
      y[5] = min(x[0], x[1]) < 0 ? cast<i64>(cast<u32>(x[1])) : 0;
      let words = bitcast<vec<u32, 2>>(x[0]);
      y[6] = bitcast<i64>(vec<u32, 2>(words[1], words[0]));
      y[7] = cast<i64>(cast<f32>(x[0]) * 1e10);
      y[8] = other;
      y[9] = cast<i64>(bitcast<vec<u8, 8>>(x[0])[7]);
    })";
  constexpr int64_t kFirst = 0x1234567800000001;
  constexpr int64_t kSecond = -0x0100000000000003;
  const auto wrap = [](uint64_t bits) { return static_cast<int64_t>(bits); };
  CHECK(longsOf(run(source, {{{"step", 1LL << 60}}, {}, {{"x", rowOf(Element::I64, Longs{kFirst, kSecond})}}})) ==
        Longs{3 * kFirst + (1LL << 60), 3 * kSecond + (1LL << 60), wrap(uint64_t{kFirst} + INT64_MAX),
              (kSecond >> 40) ^ wrap(uint64_t{kFirst} << 3), kSecond / 1000 - 1, 0xfffffffd, 0x0000000112345678,
              INT64_MAX, kSecond, 0x12});
}

}  // namespace
}  // namespace tenon
