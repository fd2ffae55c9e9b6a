// Packs a GGUF model's feed-forward layers, captures them into a CUDA graph, and replays it with new inputs.
//
// usage: tenon-example-engine MODEL.gguf [--simulate]
#include <cmath>
#include <cstdio>
#include <random>
#include <tenon/tenon.hpp>

#include "device.h"
#include "gguf.h"

namespace {

constexpr int64_t kTokens = 4;
constexpr size_t kMostLayers = 4;

struct Matrix {
  void* data;
  std::string format;
  std::array<int64_t, 2> shape;

  operator tenon_tensor() const { return tenon::tensor(data, format.c_str(), shape); }
};

struct Weights {
  Matrix stored;  // only the check needs it; a real engine would free it
  Matrix packed;
};

// y = down · (silu(gate · x) × (up · x))
struct Layer {
  Weights gate, up, down;
  Matrix x, inner, y;
  tenon::Plan expand, reduce;
};

class Engine {
 public:
  Engine(tenon::Context context, bool isGpu) : tenon_(std::move(context)), device_(isGpu) {
    launch_.stream = device_.stream();
  }

  void load(Gguf& model) {
    for (size_t i = 0; i < kMostLayers; ++i) {
      const auto name = [i](const char* part) { return "blk." + std::to_string(i) + ".ffn_" + part + ".weight"; };
      if (i > 0 && !model.has(name("gate"))) break;
      const Weights gate = loadWeights(model, name("gate"));
      const Weights up = loadWeights(model, name("up"));
      const Weights down = loadWeights(model, name("down"));
      const Matrix x = allocate("f32", {kTokens, gate.stored.shape[1]});
      const Matrix inner = allocate("f32", {kTokens, gate.stored.shape[0]});
      const Matrix y = allocate("f32", {kTokens, down.stored.shape[0]});
      // These compile on other threads, while the next layer is read.
      layers_.push_back({gate, up, down, x, inner, y,
                         tenon_.plan("mul_mat_swiglu", {gate.packed, up.packed, x, inner}, "T", TENON_PLAN_BACKGROUND),
                         tenon_.plan("mul_mat", {down.packed, inner, y}, "T", TENON_PLAN_BACKGROUND)});
    }
    for (const Layer& layer : layers_) {
      for (const tenon::Plan* plan : {&layer.expand, &layer.reduce}) {
        plan->wait();
        launch_.workspace_bytes = std::max(launch_.workspace_bytes, plan->workspaceBytes());
      }
    }
    launch_.workspace = device_.allocate(launch_.workspace_bytes);
    device_.capture([this] {
      for (const Layer& layer : layers_) {
        layer.expand.launch({layer.gate.packed, layer.up.packed, layer.x, layer.inner}, launch_);
        layer.reduce.launch({layer.down.packed, layer.inner, layer.y}, launch_);
      }
    });
  }

  // With new inputs, and NaN in the outputs. Gives the largest relative error of a layer.
  double replayAndCheck() {
    for (const Layer& layer : layers_) {
      std::vector<float> x(countOf(layer.x));
      for (float& value : x) value = std::normal_distribution<float>()(random_);
      write(layer.x, x);
      write(layer.y, std::vector<float>(countOf(layer.y), NAN));
    }
    tenon_.freeze();  // from here on, a kernel that is missing would be an error
    device_.replay();
    tenon_.freeze(false);
    double worst = 0;
    for (const Layer& layer : layers_) worst = std::max(worst, errorOf(layer));
    return worst;
  }

  size_t layers() const { return layers_.size(); }
  tenon_counters counters() const { return tenon_.counters(); }

 private:
  static size_t countOf(const Matrix& matrix) { return matrix.shape[0] * matrix.shape[1]; }

  Matrix allocate(const std::string& format, std::array<int64_t, 2> shape) {
    Matrix matrix{nullptr, format, shape};
    matrix.data = device_.allocate(tenon_.bytesOf(matrix));
    return matrix;
  }

  void write(const Matrix& matrix, const std::vector<float>& values) {
    device_.copy(matrix.data, values.data(), values.size() * sizeof(float));
  }

  std::vector<float> read(const Matrix& matrix) {
    std::vector<float> values(countOf(matrix));
    device_.copy(values.data(), matrix.data, values.size() * sizeof(float));
    return values;
  }

  Weights loadWeights(Gguf& model, const std::string& name) {
    const Gguf::Matrix& entry = model.matrix(name);
    Matrix stored{nullptr, entry.format, entry.shape};
    const std::string bytes = model.bytesOf(entry, tenon_.bytesOf(stored));
    stored.data = device_.allocate(bytes.size());
    device_.copy(stored.data, bytes.data(), bytes.size());
    // f32 has no packed form.
    if (tenon_.refusal("pack", {stored, Matrix{nullptr, entry.format + "_packed", entry.shape}}))
      return {stored, stored};
    const Matrix packed = allocate(entry.format + "_packed", entry.shape);
    tenon_.run("pack", {stored, packed}, launch_);
    return {stored, packed};
  }

  // The same layer from the stored weights, one product at a time, with the activation on the host.
  double errorOf(const Layer& layer) {
    const auto multiply = [&](const Weights& w, const Matrix& x, const Matrix& y) {
      tenon_launch_options options = launch_;
      options.workspace_bytes = tenon_.route("mul_mat", {w.stored, x, y}).workspace_bytes;
      options.workspace = device_.allocate(options.workspace_bytes);
      tenon_.run("mul_mat", {w.stored, x, y}, options);
      return read(y);
    };
    const std::vector<float> found = read(layer.y);
    const std::vector<float> gates = multiply(layer.gate, layer.x, layer.inner);
    std::vector<float> inner = multiply(layer.up, layer.x, layer.inner);
    for (size_t i = 0; i < inner.size(); ++i) inner[i] *= gates[i] / (1 + std::exp(-gates[i]));
    write(layer.inner, inner);
    const std::vector<float> expected = multiply(layer.down, layer.inner, layer.y);
    double distance = 0;
    double length = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      distance = std::hypot(distance, found[i] - expected[i]);
      length = std::hypot(length, expected[i]);
    }
    return std::isnan(distance / length) ? INFINITY : distance / length;
  }

  tenon::Context tenon_;  // first, so that it outlives the graph
  Device device_;
  tenon_launch_options launch_ = tenon::sized<tenon_launch_options>();
  std::vector<Layer> layers_;
  std::mt19937 random_{std::random_device()()};
};

Engine start(bool isSimulated) {
  if (!isSimulated) {
    try {
      return {tenon::Context(), true};
    } catch (const tenon::Exception& failure) {
      if (failure.status() != TENON_DEVICE_ERROR) throw;
      std::printf("no GPU: %s\n", failure.what());
    }
  }
  std::puts("running in the simulator");
  auto options = tenon::sized<tenon_context_options>();
  options.flags = TENON_SIMULATE;
  return {tenon::Context(options), false};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || (argc == 3 && std::string(argv[2]) != "--simulate")) {
    std::fprintf(stderr, "usage: %s MODEL.gguf [--simulate]\n", argv[0]);
    return 2;
  }
  Gguf model(argv[1]);
  Engine engine = start(argc == 3);
  engine.load(model);
  const tenon_counters counters = engine.counters();
  std::printf("%zu layers: %lu kernels compiled, %lu from the cache\n", engine.layers(), counters.compilations,
              counters.cache_hits);
  bool isRight = true;
  for (int replay = 1; replay <= 3; ++replay) {
    const double error = engine.replayAndCheck();
    std::printf("replay %d: relative error %.1e\n", replay, error);
    // Three products on each side may each be off by 4e-3.
    isRight = isRight && error <= 2e-2;
  }
  std::puts(isRight ? "all replays are right" : "WRONG");
  return isRight ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
