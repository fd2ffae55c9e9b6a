// The ops on experts through the API. On a GPU each launch is captured once, and replayed with other inputs.
#include "tools/data/experts.h"

#include "tests/api/support.h"
#include "tools/reference/experts.h"

namespace tenon {
namespace {

void requirePassed(const Comparison& comparison) {
  INFO(comparison.message);
  REQUIRE(comparison.passed);
}

class Replay {
 public:
  explicit Replay(std::function<void(void* stream)> launch) : launch_(std::move(launch)) {
    if (testedGpu() != nullptr) graph_.emplace(stream_.emplace(), [&] { launch_(stream_->handle()); });
  }

  void run() { graph_ ? void(graph_->replayMicroseconds()) : launch_(nullptr); }

 private:
  std::function<void(void*)> launch_;
  std::optional<GpuStream> stream_;
  std::optional<GpuGraph> graph_;
};

TEST_CASE("a frozen plan of mul_mat_id replays with changed ids, and takes x with two axes", "[experts]") {
  const std::string format = GENERATE("q8_0", "q4_K_packed");
  constexpr int64_t kE = 6;
  constexpr int64_t kN = 24;
  constexpr int64_t kK = 256;
  constexpr int64_t kU = 2;
  constexpr int64_t kMost = 11;
  Context context(testedOptions());
  const HostTensor weights = randomOf(format, {kE, kN, kK}, 1);
  const Operand w = placeWeights(context, format, weights);
  const Plan plan = context.plan(
      "mul_mat_id",
      {w.all(), unplaced("f32", {kMost, kK}), unplaced("i32", {kMost, kU}), unplaced("f32", {kMost, kU, kN})}, "T");
  Memory workspace(plan.workspaceBytes());
  context.freeze();
  for (const int64_t tokens : {int64_t{1}, int64_t{3}, kMost}) {
    HostTensor input = randomOf("f32", {tokens, kK}, 2);
    const Operand x(context, input);
    Operand ids(context, "i32", {tokens, kU});
    Operand y(context, "f32", {tokens, kU, kN});
    Replay replay([&](void* stream) {
      plan.launch({w.all(), x.all(), ids.all(), y.all()}, launchOptions(workspace, stream, TENON_LAUNCH_DEPENDENT));
    });
    input.shape = {tokens, 1, kK};
    // The ids name any expert, all one, and some that do not exist.
    for (const int64_t named : {kE, int64_t{1}, 2 * kE}) {
      CAPTURE(format, tokens, named);
      const HostTensor chosen = chooseExperts({tokens, kU}, named, named);
      ids.write(chosen.bytes);
      y.poison();
      workspace.poison();
      replay.run();
      requirePassed(checkMulMatId(weights, input, chosen, y.fetch()));
    }
  }
}

}  // namespace
}  // namespace tenon
