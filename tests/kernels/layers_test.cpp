// The ops between a model's matrix products, against their references and against known values.
#include <cmath>
#include <numbers>

#include "tests/kernels/layer.h"

namespace tenon {
namespace {

// One length for each width of a patch or block, with ragged ends, and one that needs a second round.
const std::vector<int64_t> kLengths{1, 7, 131, 1000, 2900, 4099, 8200};

TEST_CASE("the ops on two values broadcast rows and columns", "[layers]") {
  Layer layer(GENERATE("add", "mul", "div", "swiglu"));
  for (const int64_t k : kLengths) {
    layer.run({{{"R", 11}, {"K", k}, {"P", 11}, {"C", k}}, {}, {}, {{"a", {k + 3, 1}}, {"y", {k + 1, 0}}}});
    layer.run({{{"R", 11}, {"K", k}, {"P", 1}, {"C", k}}});
  }
  layer.run({{{"R", 3}, {"K", 70}, {"P", 3}, {"C", 1}}, {{"E", "f16"}}, {}, {}, {{"a", {2}}, {"b", {2}}, {"y", {2}}}});
}

TEST_CASE("scale clamps, and keeps NaN", "[layers]") {
  Layer layer("scale", {{"factor", 2}, {"bias", 1}, {"least", -3}, {"most", 4}});
  const std::vector<double> y =
      layer.run({{{"R", 1}, {"K", 4}}, {}, {{"x", tensorOf("f32", {1, 4}, {NAN, -9, 1, 2})}}});
  CHECK(std::isnan(y[0]));
  CHECK(std::vector(y.begin() + 1, y.end()) == std::vector<double>{-3, 3, 4});
  for (const int64_t k : kLengths) layer.run({{{"R", 9}, {"K", k}}});
}

TEST_CASE("copy converts", "[layers]") {
  Layer layer("copy");
  for (const auto& [x, y] : {std::pair{"f32", "f16"}, {"bf16", "f32"}, {"f32", "i32"}, {"i32", "i32"}}) {
    for (const int64_t k : {1, 131, 1100}) layer.run({{{"S", 2}, {"R", 9}, {"K", k}}, {{"x", x}, {"y", y}}});
  }
}

TEST_CASE("get_rows decodes each format, and gives zeros for an id that names no row", "[layers]") {
  Layer layer("get_rows");
  const HostTensor ids = tensorOf("i32", {5}, {-1, 3, 2, 2, 0});
  for (const std::string& type : kBlockFormats)
    CHECK(layer.run({{{"N", 3}, {"K", 512}, {"R", 5}}, {{"w", type}}, {{"ids", ids}}})[512 + 7] == 0);
  for (const int64_t k : kLengths) layer.run({{{"N", 3}, {"K", k}, {"R", 5}}, {{"w", "f16"}}, {{"ids", ids}}});
}

TEST_CASE("set_rows skips ids that name no row, and takes one of the rows that share an id", "[layers]") {
  Layer layer("set_rows");
  const NamedTensors inputs{{"x", tensorOf("f32", {5, 1}, {1, 2, 3, 4, 5})},
                            {"ids", tensorOf("i32", {5, 2}, {2, 0, 0, 1, -1, 0, 3, 0, 2, 0})},
                            {"y", tensorOf("f16", {3, 1}, {7, 8, 9})}};
  const std::vector<double> y = layer.run({{{"R", 5}, {"K", 1}, {"I", 2}, {"N", 3}}, {{"y", "f16"}}, inputs});
  CHECK((y == std::vector<double>{7, 8, 1} || y == std::vector<double>{7, 8, 5}));
  for (const int64_t k : kLengths) layer.run({{{"R", 70}, {"K", k}, {"I", 1}, {"N", 50}}, {{"y", "bf16"}}});
}

TEST_CASE("set_rows and copy quantize, and round as ggml does", "[layers]") {
  using Row = std::vector<double>;
  const auto [format, given, expected] =
      GENERATE(table<std::string, Row, Row>({{"q8_0", {254, 1, -3, 5, -7, 1.01}, {254, 0, -4, 4, -8, 2}},
                                             {"q4_0", {-16, 16, 1, -1, 2.9, -3.1}, {-16, 14, 2, 0, 2, -4}},
                                             {"f8_e4m3", {1e9, 17, 19, -0.3}, {448, 16, 20, -0.3125}},
                                             {"f8_e5m2", {-1e9, 9, 11}, {-57344, 8, 12}}}));
  // In the second half of the second block, after one of zeros.
  const auto padded = [](const Row& values) {
    Row row(64);
    std::ranges::copy(values, row.begin() + 50);
    return row;
  };
  Layer copy("copy");
  Layer setRows("set_rows");
  const TypeNames types{{"y", format}};
  CHECK(copy.run({{{"S", 1}, {"R", 1}, {"K", 64}}, types, {{"x", tensorOf("f32", {1, 1, 64}, padded(given))}}}) ==
        padded(expected));
  const NamedTensors inputs{{"x", tensorOf("f32", {1, 64}, padded(given))}, {"ids", tensorOf("i32", {1, 1}, {0})}};
  CHECK(setRows.run({{{"R", 1}, {"K", 64}, {"I", 1}, {"N", 1}}, types, inputs}) == padded(expected));
  copy.run({{{"S", 2}, {"R", 5}, {"K", 1056}}, {{"x", "bf16"}, {"y", format}}});
  setRows.run({{{"R", 70}, {"K", 1056}, {"I", 1}, {"N", 50}}, types});
}

TEST_CASE("norms are right with and without weights", "[layers]") {
  Layer layer(GENERATE("rms_norm", "add_rms_norm"), {{"epsilon", 1e-5}});
  for (const int64_t k : kLengths) {
    for (const int64_t weights : {k, int64_t{0}}) layer.run({{{"R", 3}, {"K", k}, {"C", weights}}});
  }
}

TEST_CASE("norms are right where squares leave the range of f32", "[layers]") {
  const auto [size, epsilon] = GENERATE(table<double, double>(
      {{3e17, 1e-5}, {1e38, 1e-5}, {1e19, 3e38}, {1e-25, 0}, {1e-42, 0}, {1e-20, 1e-40}, {1e-25, 1e-5}}));
  Layer norm("rms_norm", {{"epsilon", epsilon}});
  Layer addNorm("add_rms_norm", {{"epsilon", epsilon}});
  for (const int64_t k : kLengths) {
    CAPTURE(size, epsilon, k);
    const Values sizes{{"R", 1}, {"K", k}, {"C", 0}};
    const HostTensor row = tensorOf("f32", {1, k}, std::vector(k, size));
    const std::vector<double> y = norm.run({sizes, {}, {{"x", row}}});
    if (epsilon < 1e-9 * size * size) CHECK(y.back() == Approx(1));
    addNorm.run({sizes, {}, {{"a", row}, {"b", row}}});
  }
  norm.run({{{"R", 1}, {"K", 2}, {"C", 0}}, {}, {{"x", tensorOf("f32", {1, 2}, {2e19, 1.2e-18})}}});
}

TEST_CASE("sums and softmaxes of rows are right, and a row that is masked whole gives zeros", "[layers]") {
  Layer sums("sum_rows");
  Layer softMax("soft_max", {{"factor", 3}});
  for (const int64_t k : kLengths) {
    sums.run({{{"R", 3}, {"K", k}}});
    softMax.run({{{"R", 3}, {"K", k}, {"P", 0}}});
    softMax.run({{{"R", 3}, {"K", k}, {"P", 4}}, {{"mask", "f16"}}});
  }
  softMax.run({{{"R", 1}, {"K", 3}, {"P", 0}}, {}, {{"x", tensorOf("f32", {1, 3}, {3000.1, 3000.37, 2999.83})}}});
  const NamedTensors inputs{{"x", tensorOf("f32", {2, 3}, {100, 100, NAN, 1, kInfinity, 3})},
                            {"mask", tensorOf("f32", {2, 3}, {0, 0, -kInfinity, -kInfinity, -kInfinity, -kInfinity})}};
  CHECK(softMax.run({{{"R", 2}, {"K", 3}, {"P", 2}}, {}, inputs}) == std::vector<double>{0.5, 0.5, 0, 0, 0, 0});
}

TEST_CASE("argsort keeps ties in order, and NaN last", "[layers]") {
  Layer layer("argsort");
  const NamedTensors inputs{{"x", tensorOf("f32", {1, 6}, {NAN, 0.0, 2, -0.0, -kInfinity, 2})}};
  CHECK(layer.run({{{"R", 1}, {"K", 6}, {"descending", 0}}, {}, inputs}) == std::vector<double>{4, 1, 3, 2, 5, 0});
  CHECK(layer.run({{{"R", 1}, {"K", 6}, {"descending", 1}}, {}, inputs}) == std::vector<double>{2, 5, 1, 3, 4, 0});
  for (const int64_t k : {32, 33, 200, 1000}) layer.run({{{"R", 2}, {"K", k}, {"descending", k % 2}}});
}

TEST_CASE("long rows are sorted, whole or only their first places", "[layers]") {
  for (const int64_t k : {1025, 3000})
    Layer("argsort").run({{{"R", 2}, {"K", k}, {"descending", k % 2}}, {{"x", "f16"}}});
  Layer first("top_k");
  for (const auto& [k, n] : {std::pair{7, 7}, {900, 1}, {5000, 40}, {34000, 1100}})
    first.run({{{"R", 1}, {"K", k}, {"N", n}, {"descending", 1}}});
}

TEST_CASE("the other norms and running sums are right in each type", "[layers]") {
  const TypeNames types{{"E", GENERATE("f32", "f16", "bf16")}};
  Layer centred("norm", {{"epsilon", 1e-5}});
  Layer unit("l2_norm", {{"epsilon", 1e-6}});
  Layer gated("gated_rms_norm", {{"epsilon", 1e-5}});
  Layer twice("add_rms_norm", {{"epsilon", 1e-5}});
  Layer sums("cumsum");
  for (const int64_t k : {7, 1000, 8200}) {
    centred.run({{{"R", 2}, {"K", k}, {"C", k}, {"B", k % 2 * k}}, types});
    unit.run({{{"R", 2}, {"K", k}}, types});
    gated.run({{{"R", 2}, {"K", k}, {"C", k}}, types});
    twice.run({{{"R", 2}, {"K", k}, {"C", k}, {"I", k}}, types});
    sums.run({{{"R", 2}, {"K", k}}, types});
  }
}

TEST_CASE("a sink takes its share of a softmax, and a slope scales the mask", "[layers]") {
  const NamedTensors inputs{{"x", tensorOf("f32", {1, 2}, {1, 3})},
                            {"mask", tensorOf("f32", {1, 2}, {0, -4})},
                            {"sink", tensorOf("f32", {1}, {1 + std::numbers::ln2})},
                            {"slope", tensorOf("f32", {1}, {0.5})}};
  const std::vector<double> y =
      Layer("soft_max", {{"factor", 1}}).run({{{"R", 1}, {"K", 2}, {"P", 1}, {"H", 1}, {"L", 1}}, {}, inputs});
  CHECK_THAT(y, Catch::Approx(std::vector{0.25, 0.25}));
}

TEST_CASE("windows are pooled, with their padding counted or not", "[layers]") {
  Layer layer("pool");
  for (const int64_t kind : {0, 1, 2})
    layer.run({{{"R", 7},
                {"K", 40},
                {"I", 4},
                {"J", 14},
                {"kind", kind},
                {"rows", 3},
                {"columns", 4},
                {"row_step", 2},
                {"column_step", 3},
                {"row_padding", 1},
                {"column_padding", 2}}});
}

TEST_CASE("sparse attention's keys are scored, and its mask keeps the chosen ones", "[layers]") {
  Layer scores("index_scores");
  for (const char* cache : {"f16", "q8_0"}) scores.run({{{"T", 3}, {"H", 5}, {"D", 64}, {"S", 150}}, {{"k", cache}}});
  Layer kept("keep_chosen");
  kept.run(
      {{{"R", 3}, {"K", 50}, {"N", 9}, {"P", 0}, {"PICKS", 0}, {"BLOCKS", 0}, {"MEMBERS", 0}, {"Z", 0}, {"X", 0}}});
  kept.run(
      {{{"R", 3}, {"K", 1500}, {"N", 9}, {"P", 3}, {"PICKS", 30}, {"BLOCKS", 30}, {"MEMBERS", 4}, {"Z", 3}, {"X", 2}}});
}

TEST_CASE("heads are biased, normed, turned and stored in one launch", "[layers]") {
  Layer layer("rope_and_store", {{"epsilon", 1e-6}, {"factor", 0.5}, {"magnitude", 1.25}});
  const NamedTensors ids{{"key_ids", tensorOf("i64", {3}, {4, -1, 0})},
                         {"value_ids", tensorOf("i64", {3}, {1, 2, 0x1p32})}};
  for (const int64_t on : {0, 1}) {
    layer.run({{{"T", 3},
                {"H", 5},
                {"G", 2},
                {"D", 80},
                {"DV", 48},
                {"N", 5},
                {"ZQ", 5 * on},
                {"ZK", 2 * on},
                {"ZV", 2 * on},
                {"CQ", 80 * on},
                {"CK", 80 * on},
                {"P", 32},
                {"F", 0},
                {"A", 32 * on},
                {"M", 3 * on},
                {"mode", 2 * on}},
               {{"C", "f16"}},
               ids});
  }
}

TEST_CASE("rope turns pairs in both modes, at far positions too", "[layers]") {
  Layer layer("rope", {{"magnitude", 1.25}});
  const int64_t mode = GENERATE(0, 2);
  const NamedTensors far{{"positions", tensorOf("i32", {3}, {131071, 4000, -7})}};
  layer.run({{{"T", 3}, {"H", 5}, {"D", 200}, {"P", 70}, {"F", 0}, {"mode", mode}}, {}, far});
  layer.run({{{"T", 3}, {"H", 1}, {"D", 64}, {"P", 32}, {"F", 33}, {"mode", mode}}, {{"E", "f16"}}});
}

TEST_CASE("rope's angle is right at any position", "[layers]") {
  Layer layer("rope", {{"magnitude", 1}});
  const std::vector<double> positions{131071, 1048575, 16777217, INT32_MAX, INT32_MIN, -33554433};
  const std::vector<double> frequencies{1, 0.75, 0x1.8p-9};
  const std::vector<double> divisors{1, 3, 7};
  const NamedTensors inputs{{"x", tensorOf("f32", {6, 1, 6}, std::vector(36, 1.0))},
                            {"positions", tensorOf("i32", {6}, positions)},
                            {"frequencies", tensorOf("f32", {3}, frequencies)},
                            {"divisors", tensorOf("f32", {3}, divisors)}};
  const std::vector<double> y =
      layer.run({{{"T", 6}, {"H", 1}, {"D", 6}, {"P", 3}, {"F", 3}, {"mode", 0}}, {}, inputs});
  for (size_t i = 0; i < y.size() / 2; ++i) {
    const double angle = positions[i / 3] * frequencies[i % 3] / divisors[i % 3];
    CHECK(y[2 * i] == Approx(std::cos(angle) - std::sin(angle)).margin(5e-5));
  }
}

}  // namespace
}  // namespace tenon
