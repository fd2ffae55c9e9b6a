// The built-in codecs on the tested device: the values that they read, and the round trip through the packed layout.
#include <bit>
#include <numeric>
#include <random>

#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"
#include "tools/data/gguf.h"

namespace tenon {
namespace {

Rig::Load decoder() {
  return fromText(R"(
    use "decoding.tn";
    kernel decode<W in formats>(w: view<W>[N, K], out values: view<f32>[N, K], out packets: view<f32>[N, K])
      where whole_packets(W, w, K), aligned(packets, 16)
      launch grid(N) block(32)
    {
      for k in thread .. K step 32 { values[block.x, k] = read_value(w, block.x, k); }
      for k in 4 * thread .. K step 128 { store(packets[block.x], k, read_values(w, block.x, k)); }
    })");
}

Call callOn(const std::string& operand, const HostTensor& matrix, TypeNames types = {}) {
  return {{{"N", matrix.shape[0]}, {"K", matrix.shape[1]}}, std::move(types), {{operand, matrix}}};
}

void expectValues(Rig& rig, const HostTensor& w, const HostTensor& expected) {
  CAPTURE(w.format->name);
  const Outcome outcome = rig.run(callOn("w", w));
  REQUIRE_THAT(outcome.problem(), isEmpty());
  CHECK_THAT(firstDifference(outcome.outputs.at("values"), expected), isEmpty());
  CHECK_THAT(firstDifference(outcome.outputs.at("packets"), expected), isEmpty());
}

// Any bits at all, so scales may be NaN, infinite or subnormal.
HostTensor arbitrary(const Format& format, const Shape& shape) {
  return makeTensor(format, shape, [&](std::span<std::byte> bytes) {
    std::mt19937 bits(bytes.size());
    for (std::byte& each : bytes) each = static_cast<std::byte>(bits());
    if (format.finish != nullptr) format.finish(bytes);
  });
}

int64_t onesIn(const HostTensor& tensor) {
  return std::accumulate(tensor.bytes.begin(), tensor.bytes.end(), int64_t{0},
                         [](int64_t sum, std::byte each) { return sum + std::popcount(static_cast<uint8_t>(each)); });
}

// Two spans, the second as short as the format allows.
int64_t raggedLength(const Format& format) { return 256 + format.blockValues; }

TEST_CASE("each codec agrees with ggml bit for bit") {
  Rig rig(decoder());
  const GgufFile file("tests/data/codec-vectors.gguf");
  std::vector<std::string> names = kBlockFormats;
  names.insert(names.end(), {"f16", "bf16"});
  for (const std::string& name : names)
    expectValues(rig, file.tensor(name + ".weight"), file.tensor(name + ".decoded"));
}

TEST_CASE("each codec agrees with the host on arbitrary bytes") {
  Rig rig(decoder());
  for (const std::string& name : kBlockFormats) {
    const HostTensor w = arbitrary(*findFormat(name), {32, 1024});
    expectValues(rig, w, convert(w, formatOf(Element::F32)));
  }
}

TEST_CASE("unpacking restores any stored bytes") {
  Rig rig(builtinOp("unpack"));
  for (const std::string& name : packableFormats()) {
    CAPTURE(name);
    const Format& format = *findFormat(name);
    const HostTensor w = arbitrary(format, {19, raggedLength(format)});
    const Outcome outcome = rig.run(callOn("tiles", w, {{"tiles", name + "_packed"}, {"w", name}}));
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK(std::ranges::equal(outcome.outputs.at("w").bytes, w.bytes));
    if (format.tiles.isTiled())
      CHECK(std::ranges::equal(outcome.planes.at("w").bytes, PlacedTensor(w).gatherPlanes().bytes));
  }
}

// The host has no code for these. tests/ggml/plugin holds their codecs to ggml's.
const std::vector<std::string> kSmallFormats{"iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs",
                                             "iq3_s", "q1_0",  "q2_0",    "tq1_0",  "tq2_0"};

TEST_CASE("unpacking restores the formats of few bits") {
  Rig rig(builtinOp("unpack"));
  const auto restored = [&](const HostTensor& w) {
    const std::string name(w.format->name);
    const Outcome outcome = rig.run(callOn("tiles", w, {{"tiles", name + "_packed"}, {"w", name}}));
    REQUIRE_THAT(outcome.problem(), isEmpty());
    return outcome.outputs.at("w");
  };
  for (const std::string& name : kSmallFormats) {
    CAPTURE(name);
    HostTensor w = arbitrary(*findFormat(name), {19, raggedLength(*findFormat(name))});
    // Several bytes have the same digits, and only the least of them comes back.
    if (name == "tq1_0") w = restored(w);
    CHECK(std::ranges::equal(restored(w).bytes, w.bytes));
  }
}

TEST_CASE("the formats of few bits are multiplied rightly, stored and packed") {
  Sources sources(builtinLibrary());
  Packer packer(sources, testedArch());
  Rig rig(mulMatRoutes());
  for (const std::string& name : kSmallFormats) {
    const HostTensor w =
        packer.imitate(randomTensor(formatOf(Element::F32), {20, 512}, 1), *findFormat(name), testedGpu() != nullptr);
    for (const auto& [suffix, tokens] : {std::pair{"", 3}, {"_packed", 1}, {"_packed", 20}}) {
      CAPTURE(name, suffix, tokens);
      Call call = product(name + suffix, 20, 512, tokens);
      call.inputs["w"] = w;
      CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
    }
  }
}

TEST_CASE("packing adds only zeros, and at most 7% to whole tiles") {
  Rig rig(builtinOp("pack"));
  const auto pack = [&](const HostTensor& w, const Placement& placement = {}) {
    Call call = callOn("w", w);
    call.placements["w"] = placement;
    const Outcome outcome = rig.run(call);
    REQUIRE_THAT(outcome.problem(), isEmpty());
    return outcome.outputs.at("tiles");
  };
  for (const std::string& name : packableFormats()) {
    CAPTURE(name);
    const Format& format = *findFormat(name);
    const HostTensor w = arbitrary(format, {19, raggedLength(format)});
    const HostTensor tiles = pack(w);
    CHECK(byteSize(*tiles.format, {4096, 4096}) * 100 <= storedBytes(format, {4096, 4096}) * 107);
    if (format.tiles.isTiled()) continue;
    CHECK(std::ranges::equal(pack(w, {w.shape[1] + format.blockValues, format.blockValues}).bytes, tiles.bytes));
    // Q8_0's codes change their top bit.
    if (name != "q8_0") CHECK(onesIn(tiles) == onesIn(w));
  }
}

TEST_CASE("packing refuses rows that are not whole blocks, and launches nothing for an empty matrix") {
  Rig rig(builtinOp("pack"));
  std::vector<Argument> request = rig.sketch({{{"N", 16}, {"K", 512}}, {{"w", "q4_K"}}});
  CHECK(rig.dispatcher({{"w", "q4_K"}}).route(request));
  request[0].extents[1] = request[1].extents[1] = 480;
  CHECK_FALSE(rig.dispatcher({{"w", "q4_K"}}).route(request));
  for (const auto& [n, k] : {std::pair{0, 256}, {16, 0}}) {
    const Outcome outcome = rig.run({{{"N", n}, {"K", k}}, {{"w", "q4_K"}}});
    CHECK_THAT(outcome.problem(), isEmpty());
    CHECK_FALSE(outcome.isLaunched);
  }
}

TEST_CASE("weights that are made from a codec alone decode to about the size that was asked for") {
  Sources sources(builtinLibrary());
  Packer packer(sources, testedArch());
  for (const std::string& name : packableFormats()) {
    const Format& format = *findFormat(name);
    if (format.element) continue;
    CAPTURE(name);
    const HostTensor made =
        packer.imitate(randomTensor(formatOf(Element::F32), {3, 512}, 1, 0.25), format, testedGpu() != nullptr);
    const std::vector<double> values = decodeTensor(made);
    const double largest = std::abs(std::ranges::max(values, {}, [](double each) { return std::abs(each); }));
    CHECK((largest > 0.05 && largest < 20));
    const std::vector<double> decoded = decodeTensor(*made.decoded);
    CHECK(std::ranges::equal(values, decoded, [&](double a, double b) { return std::abs(a - b) <= 2e-7 * largest; }));
  }
}

}  // namespace
}  // namespace tenon
