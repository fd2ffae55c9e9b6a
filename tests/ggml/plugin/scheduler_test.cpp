// Graphs that ggml's scheduler shares between Tenon and the CPU. They run in the simulator, or on a GPU.
#include <algorithm>

#include "tests/ggml/plugin/support.h"

namespace tenon {
namespace {

using Values = std::vector<float>;

// As a custom op, it is one that Tenon refuses.
void negate(ggml_tensor* y, const ggml_tensor* x, int /*thread*/, int /*threads*/, void* /*data*/) {
  const auto* values = static_cast<const float*>(x->data);
  std::transform(values, values + ggml_nelements(x), static_cast<float*>(y->data), std::negate());
}

class Scheduled {
 public:
  // In a buffer of its own, as weights or a cache are.
  ggml_tensor* kept(ggml_backend_buffer_type_t memory, ggml_backend_buffer_usage usage, ggml_type type, int64_t columns,
                    int64_t rows = 1) {
    ggml_context* own = contexts_.emplace_back(makeContext()).get();
    ggml_tensor* tensor = ggml_new_tensor_2d(own, type, columns, rows);
    ggml_backend_buffer_t buffer = buffers_.emplace_back(ggml_backend_alloc_ctx_tensors_from_buft(own, memory)).get();
    ggml_backend_buffer_set_usage(buffer, usage);
    ggml_backend_buffer_clear(buffer, 0);
    return tensor;
  }

  ggml_tensor* weights(ggml_backend_buffer_type_t memory, const Values& values) {
    ggml_tensor* tensor = kept(memory, GGML_BACKEND_BUFFER_USAGE_WEIGHTS, GGML_TYPE_F32, std::ssize(values));
    setValues(tensor, values);
    return tensor;
  }

  // The result of a node on the device.
  ggml_tensor* onDevice(const Values& values) { return ggml_scale(context(), weights(deviceMemory(), values), 1); }

  ggml_tensor* ids(int32_t id) {
    ggml_tensor* tensor = kept(deviceMemory(), GGML_BACKEND_BUFFER_USAGE_ANY, GGML_TYPE_I32, 1);
    ggml_backend_tensor_set(tensor, &id, 0, sizeof id);
    return tensor;
  }

  ggml_status compute(ggml_tensor* result) {
    ggml_cgraph* graph = ggml_new_graph(context());
    ggml_set_output(result);
    ggml_build_forward_expand(graph, result);
    ggml_backend_sched_reset(scheduler_.get());
    return ggml_backend_sched_graph_compute(scheduler_.get(), graph);
  }

  // A node on the device reads the tensor through a view, which the scheduler takes to be where its root is.
  Values seenThroughView(ggml_tensor* tensor) {
    const int64_t count = ggml_nelements(tensor);
    ggml_tensor* ones = weights(deviceMemory(), Values(count, 1));
    ggml_tensor* result = ggml_mul(context(), ggml_reshape_1d(context(), tensor, count), ones);
    REQUIRE(compute(result) == GGML_STATUS_SUCCESS);
    return valuesOf(result);
  }

  bool isOnTenon(ggml_tensor* node) {
    return ggml_backend_sched_get_tensor_backend(scheduler_.get(), node) == tenon_.get();
  }

  ggml_context* context() { return context_.get(); }

 private:
  ggml_context_ptr context_ = makeContext();
  std::vector<ggml_context_ptr> contexts_;
  std::vector<ggml_backend_buffer_ptr> buffers_;
  ggml_backend_ptr tenon_{ggml_backend_dev_init(deviceNamed("Tenon0"), nullptr)};
  ggml_backend_ptr cpu_{ggml_backend_dev_init(deviceNamed("CPU"), nullptr)};
  std::array<ggml_backend_t, 2> backends_{tenon_.get(), cpu_.get()};
  ggml_backend_sched_ptr scheduler_{
      ggml_backend_sched_new(backends_.data(), nullptr, 2, GGML_DEFAULT_GRAPH_SIZE, false, true)};
};

TEST_CASE("rows are set in a filled tensor on the device", "[scheduler]") {
  Scheduled in;
  ggml_tensor* filled = ggml_fill(in.context(), ggml_reshape_2d(in.context(), in.onDevice({1, 2, 3, 4}), 2, 2), 9);
  ggml_tensor* changed = ggml_set_rows(in.context(), filled, in.onDevice({5, 6}), in.ids(1));
  CHECK(in.seenThroughView(changed) == Values{9, 9, 5, 6});
  CHECK((in.isOnTenon(filled) && in.isOnTenon(changed)));
}

TEST_CASE("a node that writes in place follows its target to the CPU", "[scheduler]") {
  Scheduled in;
  ggml_tensor* x = in.onDevice({-1, -2, -3, -4});
  // Tenon refuses the one, and the other stays with its weights.
  ggml_tensor* target = GENERATE(true, false)
                            ? ggml_map_custom1(in.context(), x, negate, 1, nullptr)
                            : ggml_mul(in.context(), x, in.weights(ggml_backend_cpu_buffer_type(), {-1}));
  ggml_tensor* rows = ggml_reshape_2d(in.context(), target, 2, 2);
  ggml_tensor* changed = ggml_set_rows(in.context(), rows, in.onDevice({5, 6}), in.ids(0));
  CHECK(in.seenThroughView(ggml_scale_inplace(in.context(), changed, 2)) == Values{10, 12, 6, 8});
  CHECK_FALSE(in.isOnTenon(target));
}

TEST_CASE("weights on the CPU visit the device for a large batch", "[scheduler]") {
  Scheduled in;
  const int64_t tokens = GENERATE(31, 32);
  ggml_tensor* x = ggml_reshape_2d(in.context(), in.onDevice(Values(2 * tokens, 3)), 2, tokens);
  ggml_tensor* y = ggml_mul_mat(in.context(), in.weights(ggml_backend_cpu_buffer_type(), {1, 4}), x);
  CHECK(in.seenThroughView(ggml_neg_inplace(in.context(), y)) == Values(tokens, -15));
  CHECK(in.isOnTenon(y) == (tokens == 32));
}

TEST_CASE("a router's weights include a bias that was added in place", "[scheduler]") {
  Scheduled in;
  ggml_context* context = in.context();
  ggml_tensor* scores = ggml_sigmoid(context, in.onDevice({0, 0, 0}));
  ggml_tensor* biased = ggml_add_inplace(context, scores, in.weights(deviceMemory(), {1, 4, 2}));
  ggml_tensor* ids = ggml_argsort_top_k(context, biased, 2);
  CHECK(in.seenThroughView(ggml_get_rows(context, ggml_reshape_3d(context, biased, 1, 3, 1), ids)) == Values{4.5, 2.5});
}

TEST_CASE("SET and ACC write to device memory", "[scheduler]") {
  Scheduled in;
  ggml_tensor* set = ggml_set_1d_inplace(in.context(), in.onDevice({1, 2, 3, 4}), in.onDevice({7, 8}), 4);
  ggml_tensor* added = ggml_acc_inplace(in.context(), set, in.onDevice({10, 20}), 16, 16, 16, 8);
  CHECK(in.seenThroughView(added) == Values{1, 7, 18, 24});
}

TEST_CASE("a node that Tenon refuses still writes in place to device memory", "[scheduler]") {
  Scheduled in;
  ggml_tensor* x = in.onDevice({1, -2, 3, -4});
  // The scheduler puts a new tensor where the first node that uses it is.
  if (GENERATE(false, true)) x = ggml_cpy(in.context(), x, ggml_new_tensor_1d(in.context(), GGML_TYPE_F32, 4));
  ggml_tensor* doubled =
      ggml_scale_inplace(in.context(), ggml_map_custom1_inplace(in.context(), x, negate, 1, nullptr), 2);
  CHECK(in.seenThroughView(ggml_map_custom1_inplace(in.context(), doubled, negate, 1, nullptr)) ==
        Values{2, -4, 6, -8});
}

TEST_CASE("a quantized cache on the device is written", "[scheduler]") {
  Scheduled in;
  ggml_tensor* cache = in.kept(deviceMemory(), GGML_BACKEND_BUFFER_USAGE_ANY, GGML_TYPE_Q8_0, 32, 3);
  Values row(32, 3);
  row[5] = -127;
  ggml_tensor* changed = ggml_set_rows(in.context(), cache, in.onDevice(row), in.ids(2));
  CHECK(in.seenThroughView(ggml_get_rows(in.context(), changed, in.ids(2))) == row);
  CHECK(in.seenThroughView(ggml_get_rows(in.context(), cache, in.ids(1))) == Values(32, 0));
}

TEST_CASE("a graph stops if weights on the CPU pull a node away from its target, and the next one runs",
          "[scheduler]") {
  Scheduled in;
  ggml_tensor* bias = in.weights(ggml_backend_cpu_buffer_type(), {1, 1});
  CHECK(in.compute(ggml_add_inplace(in.context(), in.onDevice({1, 2}), bias)) == GGML_STATUS_FAILED);
  CHECK(in.seenThroughView(ggml_add(in.context(), in.onDevice({1, 2}), bias)) == Values{2, 3});
}

TEST_CASE("a buffer that held packed weights is reset, and takes a tensor of floats", "[scheduler]") {
  Scheduled in;
  ggml_tensor* packed = in.kept(deviceMemory(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS, GGML_TYPE_Q8_0, 256, 16);
  const std::vector<char> blocks(ggml_nbytes(packed), 1);
  ggml_backend_tensor_set(packed, blocks.data(), 0, blocks.size());
  ggml_backend_buffer_reset(packed->buffer);
  ggml_tensor* floats = ggml_new_tensor_1d(in.context(), GGML_TYPE_F32, 3);
  REQUIRE(ggml_backend_tensor_alloc(packed->buffer, floats, packed->data) == GGML_STATUS_SUCCESS);
  setValues(floats, {1, 2, 3});
  CHECK(in.seenThroughView(floats) == Values{1, 2, 3});
}

}  // namespace
}  // namespace tenon
