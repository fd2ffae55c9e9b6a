// The safe sources of tests/cases give the right values on the tested device.
#include <cmath>

#include "tests/kernels/support.h"

namespace tenon {
namespace {

// One run of a safe case. The operands are read by their row-major index.
class Case {
 public:
  Case(const std::string& file, const Call& call, const std::string& entry = {}, const Values& tuning = {})
      : outcome_(Rig(fromFile("tests/cases/" + file, entry), testedGpu(), tuning).run(call)) {
    INFO(file);
    REQUIRE_THAT(outcome_.problem(), isEmpty());
    for (const auto& [name, tensor] : outcome_.inputs) inputs_[name] = decodeTensor(tensor);
  }

  double operator()(const std::string& input, int64_t index) const { return inputs_.at(input).at(index); }
  const Instance& instance() const { return outcome_.instance; }

  double dot(const std::string& a, int64_t i, const std::string& b, int64_t j, int count, int stepOfB = 1) const {
    double sum = 0;
    for (int k = 0; k < count; ++k) sum += (*this)(a, i + k) * (*this)(b, j + k * stepOfB);
    return sum;
  }

  // The inputs are standard normal and no sum has more than 200 terms, so f32 stays well inside this margin.
  void expect(const std::string& output, const std::function<double(int64_t)>& meaning) const {
    const std::vector<double> values = decodeTensor(outcome_.outputs.at(output));
    REQUIRE_FALSE(values.empty());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      CAPTURE(outcome_.instance.spelling(), i);
      REQUIRE(values[i] == Approx(meaning(i)).epsilon(0).margin(1e-4));
    }
  }

 private:
  Outcome outcome_;
  std::map<std::string, std::vector<double>> inputs_;
};

TEST_CASE("the safe products are right") {
  for (const int warps : {4, 2, 1}) {
    const Case c("lint/safe_mat_vec.tn", {{{"N", 5}, {"K", 92}, {"T", 3}}, {{"E", "bf16"}}}, "", {{"WARPS", warps}});
    c.expect("y", [&](int64_t i) { return c.dot("w", i % 5 * 92, "x", i / 5 * 92, 92); });
  }
  for (const int k : {128, 132}) {
    const Case c("lint/safe_mat_vec.yaml", {{{"N", 5}, {"K", k}, {"T", 3}}});
    CHECK(c.instance().tuning.at("WARPS") == (k <= 128 ? 1 : 4));
    c.expect("y", [&](int64_t i) { return c.dot("w", i % 5 * k, "x", i / 5 * k, k); });
  }
  for (const int tile : {16, 8}) {
    const Case c("lint/safe_tiled_gemm.tn", {{{"M", 19}, {"K", 37}, {"N", 21}}}, "", {{"TILE", tile}});
    c.expect("c", [&](int64_t i) { return c.dot("a", i / 21 * 37, "b", i % 21, 37, 21); });
  }
  const Case c("lint/safe_double_buffer.tn", {{{"K", 200}, {"N", 70}}});
  c.expect("y", [&](int64_t n) { return c.dot("x", 0, "w", n, 200, 70); });
}

TEST_CASE("the safe kernels that move values are right") {
  const Case transpose("lint/safe_swizzled_transpose.tn", {{{"M", 45}, {"N", 70}}, {{"E", "f16"}}});
  transpose.expect("y", [&](int64_t i) { return transpose("x", i % 45 * 70 + i / 45); });

  const std::vector<double> tokens{3, -1, 0, 7, 6};
  const Case embed(
      "lint/safe_embedding_lookup.tn",
      {{{"V", 7}, {"D", 130}, {"T", 5}}, {}, {{"tokens", encodeTensor(formatOf(Element::I32), {5}, tokens)}}});
  embed.expect("y", [&](int64_t i) {
    const auto token = static_cast<int64_t>(tokens[i / 130]);
    return token >= 0 && token < 7 ? embed("table", token * 130 + i % 130) : 0;
  });

  const Case unpack("lint/safe_nibble_unpack.tn", {{{"N", 3}, {"K", 160}}});
  unpack.expect("w", [&](int64_t i) {
    return ((static_cast<int>(unpack("packed", i / 2)) >> 4 * (i % 2) & 15) - 8) * unpack("scales", i / 32);
  });
}

TEST_CASE("the safe kernels over rows are right") {
  const Case smooth("lint/safe_clamped_window.tn", {{{"C", 3}, {"L", 133}}});
  smooth.expect("y", [&](int64_t i) {
    double sum = 0;
    for (int tap = 0; tap < 5; ++tap)
      sum +=
          smooth("taps", i / 133 * 5 + tap) * smooth("x", i - i % 133 + std::clamp<int64_t>(i % 133 + tap - 2, 0, 132));
    return sum;
  });

  const Case add("lint/safe_grid_stride_add.tn", {{{"N", 2055}}});
  add.expect("x", [&](int64_t i) { return add("x", i) + add("delta", i); });

  const Case norm("lint/safe_rms_norm.tn", {{{"T", 2}, {"D", 150}, {"eps", encodeElement(Element::F32, 0.25)}}});
  norm.expect("y", [&](int64_t i) {
    const int64_t row = i - i % 150;
    return norm("x", i) * norm("gain", i % 150) / std::sqrt(norm.dot("x", row, "x", row, 150) / 150 + 0.25);
  });

  const Case rope("lint/safe_rope_pairs.tn", {{{"T", 2}, {"H", 3}, {"D", 70}, {"P", 9}, {"first", 7}}});
  rope.expect("q", [&](int64_t i) {
    const int64_t angle = (7 + i / 210) * 35 + i % 70 / 2;
    return rope("q", i) * rope("cosines", angle) + (i % 2 == 0 ? -1 : 1) * rope("q", i ^ 1) * rope("sines", angle);
  });

  for (const std::string kernel : {"scale_packets", "scale_short"}) {
    const Case scale("lint/safe_scale_rows.tn", {{{"T", 3}, {"D", 516}}}, kernel);
    scale.expect("x", [&](int64_t i) { return scale("x", i) * scale("factors", i / 516); });
  }
}

TEST_CASE("the safe motifs run alone") {
  for (const std::string file : {"lint/safe_mat_vec.tn", "suggest/packet.tn"}) {
    const Case c(file, {{{"K", 256}, {"k", 252}}, {{"E", "f16"}}}, "read_packet");
    c.expect("result", [&](int64_t i) { return c("row", 252 + i); });
  }
  const Case sum("lint/safe_rms_norm.tn", {{{"x", encodeElement(Element::F32, 1.5)}}}, "warp_sum");
  sum.expect("result", [](int64_t) { return 48; });
}

TEST_CASE("a loop ends at its bound, though one more step leaves 32 bits") {
  Rig rig(fromText(R"(
    kernel rounds(first: int, end: int, by: int, out y: view<i32>[1])
      where range(first, -2147483648, 2147483647), range(end, 0, 2147483647), range(by, 1, 2147483647)
      launch grid(1) block(1) {
      var count = 0;
      for i in first .. end step by {
        count += 1;
        if count == 9 { y[0] = cast<i32>(-1); return; }
      }
      y[0] = cast<i32>(count);
    })"));
  for (const auto& [first, end, by, count] : {std::array<int64_t, 4>{INT32_MAX - 5, INT32_MAX, 4, 2},
                                              {5, 9, INT32_MAX, 1},
                                              {INT32_MIN, INT32_MAX, INT32_MAX, 3}}) {
    const Outcome outcome = rig.run({{{"first", first}, {"end", end}, {"by", by}}});
    REQUIRE_THAT(outcome.problem(), isEmpty());
    CHECK(decodeTensor(outcome.outputs.at("y"))[0] == count);
  }
}

}  // namespace
}  // namespace tenon
