// `paged_attention` on each of its kernels, with tables that are right and with tables that are not.
#include <numeric>

#include "tests/kernels/arch.h"
#include "tests/kernels/layer.h"

namespace tenon {
namespace {

constexpr int64_t kGroups = 2;

struct Batch {
  std::vector<double> tokens, lengths;
  int64_t page = 16;
  int64_t head = 64;
  int64_t sharers = 3;
};

// Each sequence has pages of its own, in an order of their own.
Call paged(const Batch& batch, const std::string& cache = "f16") {
  const int64_t count = std::ssize(batch.tokens);
  const int64_t width = static_cast<int64_t>(std::ranges::max(batch.lengths)) / batch.page + 1;
  std::vector<double> pages(count * width);
  for (int64_t b = 0; b < count; ++b) {
    for (int64_t i = 0; i < width; ++i) pages[b * width + i] = static_cast<double>((width - 1 - i) * count + b);
  }
  std::vector<double> starts{0};
  std::partial_sum(batch.tokens.begin(), batch.tokens.end(), std::back_inserter(starts));
  Call call{{{"T", starts.back()},
             {"G", kGroups},
             {"Q", batch.sharers},
             {"D", batch.head},
             {"DV", batch.head},
             {"N", count * width},
             {"L", batch.page},
             {"B", count},
             {"W", width},
             {"H", kGroups},
             {"causal", 1},
             {"window", 0}},
            {{"q", "f16"}, {"y", "f16"}, {"k", cache}, {"v", cache}},
            {{"pages", tensorOf("i32", {count, width}, pages)},
             {"lengths", tensorOf("i32", {count}, batch.lengths)},
             {"starts", tensorOf("i32", {count + 1}, starts)}}};
  const Shape shape{count * width, kGroups, batch.page, batch.head};
  for (const char* name : {"k", "v"})
    call.inputs[name] = tensorOf(cache, shape, decodeTensor(randomTensor(formatOf(Element::F32), shape, name[0])));
  call.multiprocessors = 4;
  return call;
}

Layer pagedLayer() { return Layer("paged_attention", {{"factor", 0.12}, {"cap", 0}, {"max_bias", 0}}); }

const Batch kDecoding{{1, 1, 0, 1}, {700, 1, 50, 129}};
const Batch kMixed{{50, 1, 0, 23}, {300, 90, 7, 23}};

TEST_CASE("paged attention is right in decoding, in prefill and in both at once", "[attention]") {
  const Batch many{std::vector(17, 1.0), {9, 300, 16, 17, 1, 40, 3, 64, 65, 2, 100, 31, 32, 33, 5, 128, 70}};
  const auto [batch, cache, kernel] = GENERATE_COPY(
      table<Batch, std::string, std::string>({{kDecoding, "f16", "attend_token_parts"},
                                              {many, "bf16", "attend_token_parts"},
                                              {{{1, 2}, {40, 70}, 32, 512, 20}, "f16", "attend_token_parts"},
                                              {kDecoding, "q8_0", "attend_pages_decode"},
                                              {many, "f8_e4m3", "attend_pages_decode"},
                                              {{{1, 3}, {200, 41}, 5}, "f16", "attend_pages_decode"},
                                              {kMixed, "f16", "attend_sequences"},
                                              {{{30, 2}, {170, 90}, 48, 256}, "f16", "attend_sequences"},
                                              {kMixed, "f8_e5m2", "attend_sequences"},
                                              {kMixed, "q4_0", "attend_sequences"},
                                              {{{1, 1}, {40, 9}, 16, 96}, "q8_0", "attend_sequences"},
                                              {{{4, 1}, {30, 9}, 3, 20}, "f32", "attend_pages_general"}}));
  CAPTURE(cache, kernel, batch.head);
  Layer layer = pagedLayer();
  Call call = paged(batch, cache);
  if (isHopper()) {
    layer.run(call);
    CHECK(layer.instance().kernel == kernel);
  }
  call.arch = 80;
  call.values["window"] = 70;
  layer.run(call);
}

TEST_CASE("no table, length or start makes paged attention stray", "[attention]") {
  const std::string cache = GENERATE("f16", "q8_0", "f32");
  Call call = paged(GENERATE(kDecoding, kMixed), cache);
  const double tokens = static_cast<double>(call.values.at("T"));
  std::vector<double> pages = decodeTensor(call.inputs.at("pages"));
  for (size_t i = 0; i < pages.size(); i += 3) pages[i] = i % 2 == 0 ? INT32_MAX : i % 4 == 1 ? -1 : INT32_MIN;
  call.inputs["pages"] = tensorOf("i32", call.inputs.at("pages").shape, pages);
  call.inputs["lengths"] = tensorOf("i32", {4}, {INT32_MAX, INT32_MIN, 0, 2});
  CAPTURE(cache, tokens);
  for (const std::vector<double>& starts :
       {std::vector<double>{INT32_MIN, 1, 2, 2, INT32_MAX}, {1, 2, 2, 2, tokens - 1}}) {
    call.inputs["starts"] = tensorOf("i32", {5}, starts);
    pagedLayer().run(call);
  }
}

TEST_CASE("what a page holds past its sequence's end changes no bit", "[attention]") {
  const Batch batch = GENERATE(kDecoding, kMixed);
  Call call = paged(batch, GENERATE("f16", "f8_e5m2"));
  const std::vector<double> clean = pagedLayer().run(call);
  const std::vector<double> pages = decodeTensor(call.inputs.at("pages"));
  const int64_t width = call.values.at("W");
  for (const char* name : {"k", "v"}) {
    HostTensor& cache = call.inputs.at(name);
    std::vector<double> values = decodeTensor(cache);
    for (int64_t row = 0; row < std::ssize(pages) * batch.page; ++row) {
      if (static_cast<double>(row % (width * batch.page)) < batch.lengths[row / batch.page / width]) continue;
      const auto page = static_cast<int64_t>(pages[row / batch.page]);
      values[(page * kGroups * batch.page + row % batch.page) * batch.head] = NAN;
    }
    cache = encodeTensor(*cache.format, cache.shape, values);
  }
  CHECK(pagedLayer().run(call) == clean);
}

TEST_CASE("paged attention is right where a block of codes holds more than an f16", "[attention]") {
  Call call = paged(GENERATE(kDecoding, kMixed), "q8_0");
  std::vector<double> values = decodeTensor(call.inputs.at("v"));
  for (size_t i = 5; i < values.size(); i += 997) values[i] = 2e5;
  call.inputs["v"] = tensorOf("q8_0", call.inputs.at("v").shape, values);
  call.types["q"] = call.types["y"] = "f32";
  CHECK(std::ranges::max(pagedLayer().run(call)) > 100);
}

}  // namespace
}  // namespace tenon
