// Every type of weights against ggml's own decoding.
#include <cmath>
#include <random>

#include "tests/ggml/plugin/support.h"

namespace tenon {
namespace {

TEST_CASE("arbitrary bytes of each type decode to ggml's values", "[scheduler]") {
  // Enough to meet each entry of the largest codebook.
  constexpr int64_t kValues = 1 << 18;
  const ggml_backend_ptr backend(ggml_backend_dev_init(deviceNamed("Tenon0"), nullptr));
  std::mt19937 bits(GENERATE(1U));
  int tested = 0;
  for (int number = 0; number < GGML_TYPE_COUNT; ++number) {
    const auto type = static_cast<ggml_type>(number);
    const ggml_to_float_t decode = ggml_get_type_traits(type)->to_float;
    if (decode == nullptr) continue;
    CAPTURE(ggml_type_name(type));
    const ggml_context_ptr context = makeContext();
    ggml_tensor* w = ggml_new_tensor_1d(context.get(), type, kValues);
    ggml_tensor* id = ggml_new_tensor_1d(context.get(), GGML_TYPE_I32, 1);
    ggml_cgraph* graph = ggml_new_graph(context.get());
    ggml_build_forward_expand(graph, ggml_get_rows(context.get(), w, id));
    const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors_from_buft(context.get(), deviceMemory()));
    ggml_backend_buffer_clear(buffer.get(), 0);
    std::vector<uint8_t> bytes(ggml_nbytes(w));
    std::ranges::generate(bytes, std::ref(bits));
    ggml_backend_tensor_set(w, bytes.data(), 0, bytes.size());
    REQUIRE(ggml_backend_graph_compute(backend.get(), graph) == GGML_STATUS_SUCCESS);

    std::vector<float> expected(kValues);
    decode(bytes.data(), expected.data(), kValues);
    const auto areAlike = [](float a, float b) { return a == b || (!std::isfinite(a) && !std::isfinite(b)); };
    CHECK(std::ranges::equal(valuesOf(ggml_graph_node(graph, -1)), expected, areAlike));
    ++tested;
  }
  CHECK(tested >= 25);
}

}  // namespace
}  // namespace tenon
