// The input projections as an engine calls them. On a GPU the launches are captured in a graph.
#include "tests/api/support.h"
#include "tools/reference/reference.h"

namespace tenon {
namespace {

constexpr int64_t kK = 512;
constexpr int64_t kRows = 40;  // of each output
constexpr int64_t kSlots = 24;

// Operands on the device, in the order of a request, with what the reference needs of them.
class Layer {
 public:
  explicit Layer(const Context& context) : context_(context) {}

  void addWeights(const std::string& name, const std::string& format) {
    known_[name] = randomOf(format, {2 * kRows, kK}, operands_.size());
    operands_.emplace_back(name, placeWeights(context_, format, known_.at(name)));
  }
  void add(const std::string& name, const char* format, const Shape& shape) {
    operands_.emplace_back(name, Operand(context_, format, shape));
  }
  Operand& operator[](const std::string& name) { return std::ranges::find(operands_, name, &Named::first)->second; }
  void set(const std::string& name, const HostTensor& values) { (*this)[name].write(values.bytes); }
  void randomize(const std::string& name, uint64_t seed) {
    const View view = (*this)[name].all();
    set(name, randomOf(view.format, view.shape, seed));
  }

  std::vector<tenon_tensor> request() {
    views_.clear();
    for (const auto& [name, operand] : operands_) views_.push_back(operand.all());
    return {views_.begin(), views_.end()};
  }

  void check(const std::string& op, NamedTensors all = {}) const {
    for (const auto& [name, operand] : operands_) all[name] = known_.contains(name) ? known_.at(name) : operand.fetch();
    const Comparison comparison = builtinReference(op).check(all);
    INFO(comparison.message);
    CHECK(comparison.passed);
  }

 private:
  using Named = std::pair<std::string, Operand>;

  const Context& context_;
  std::vector<Named> operands_;
  std::vector<View> views_;
  NamedTensors known_;
};

TEST_CASE("attn_input_proj replays rightly with other tokens", "[projections]") {
  static const Context context(testedOptions());
  const int64_t tokens = GENERATE(3, 12, 20);
  Layer layer(context);
  layer.addWeights("query_key", "q4_K_packed");
  layer.addWeights("gate_value", "q6_K_packed");
  layer.add("x", "bf16", {tokens, kK});
  for (const char* name : {"q", "k", "gate", "v"}) layer.add(name, "bf16", {tokens, kRows});
  const Plan plan = context.plan("attn_input_proj", layer.request());
  Memory workspace(plan.workspaceBytes());
  Replay replay(
      [&](void* stream) { plan.launch(layer.request(), launchOptions(workspace, stream, TENON_LAUNCH_DEPENDENT)); });
  for (uint64_t round = 0; round < 2; ++round) {
    layer.randomize("x", 10 + round);
    workspace.poison();
    replay.run();
    layer.check("attn_input_proj");
  }
}

TEST_CASE("gdn_input_proj replays rightly with other slots and counts, and Record leaves the state", "[projections]") {
  static const Context context(testedOptions());
  const bool isRecord = GENERATE(false, true);
  const int64_t width = GENERATE(3, 6, 10);
  CAPTURE(isRecord, width);
  const char* op = isRecord ? "gdn_input_proj_record" : "gdn_input_proj_snapshot";
  Layer layer(context);
  layer.addWeights("qk", "q4_K_packed");
  layer.addWeights("value_z", "q6_K_packed");
  layer.add("x", "bf16", {2, width, kK});
  layer.add("conv", "bf16", {4, 3 * kRows});
  layer.add("state", "bf16", {kSlots, 3, 3 * kRows});
  for (const char* name : {"initial_slot", "valid"}) layer.add(name, "i32", {2});
  isRecord ? layer.add("record", "bf16", {2, width, 3 * kRows}) : layer.add("snapshot_slot", "i32", {2});
  for (const char* name : {"q", "k", "v", "z"}) layer.add(name, "bf16", {2, width, kRows});
  layer.randomize("conv", 1);
  layer.randomize("state", 2);
  const Plan plan = context.plan(op, layer.request());
  Memory workspace(plan.workspaceBytes());
  Replay replay(
      [&](void* stream) { plan.launch(layer.request(), launchOptions(workspace, stream, TENON_LAUNCH_DEPENDENT)); });

  const auto pair = [](double first, double second) {
    return encodeTensor(formatOf(Element::I32), {2}, std::array{first, second});
  };
  for (int round = 0; round < 3; ++round) {
    layer.randomize("x", 10 + round);
    layer.set("initial_slot", pair(round, round == 1 ? -1 : 12));
    layer.set("valid", pair(static_cast<double>(width), 2 - round));
    if (!isRecord) layer.set("snapshot_slot", pair(round, 12 + round));
    for (const char* name : {"q", "k", "v", "z"}) layer[name].poison();
    const HostTensor before = layer["state"].fetch();
    workspace.poison();
    replay.run();
    layer.check(op, {{nameBefore("state"), before}});
    CHECK(std::ranges::equal(layer["state"].fetch().bytes, before.bytes) == isRecord);
  }
}

TEST_CASE("one frozen plan serves every number of requests and of tokens", "[projections]") {
  Context context(testedOptions());
  const auto launch = [&](int64_t count, int64_t width, const auto& use) {
    Layer layer(context);
    layer.addWeights("qk", "q4_0");
    layer.addWeights("value_z", "f16");
    layer.add("x", "f32", {count, width, kK});
    layer.add("conv", "f32", {4, 3 * kRows});
    layer.add("state", "f32", {kSlots, 3, 3 * kRows});
    for (const char* name : {"initial_slot", "valid"}) layer.add(name, "i32", {count});
    layer.add("record", "f32", {count, width, 3 * kRows});
    for (const char* name : {"q", "k", "v", "z"}) layer.add(name, "f32", {count, width, kRows});
    for (uint64_t seed = 0; const char* name : {"x", "conv", "state", "initial_slot", "valid"})
      layer.randomize(name, ++seed);
    use(layer);
  };
  std::optional<Plan> plan;
  launch(3, 4, [&](Layer& layer) { plan = context.plan("gdn_input_proj_record", layer.request(), "B,W"); });
  const Memory workspace(plan->workspaceBytes());
  context.freeze();
  for (const auto& [count, width] : {std::pair{1, 1}, {2, 3}, {3, 4}}) {
    launch(count, width, [&](Layer& layer) {
      plan->launch(layer.request(), launchOptions(workspace));
      layer.check("gdn_input_proj_record");
    });
  }
}

}  // namespace
}  // namespace tenon
