// The simulator's own check of `stable`. No route file gets this far, so each test swaps a kernel after linking.
#include "tests/kernels/support.h"

namespace tenon {
namespace {

constexpr const char* kSteps = R"(
  kernel fill(x: view<f32>[4], out w: view<f32>[4]) launch grid(1) block(4) { w[thread] = x[thread]; }
  kernel beside(w: view<f32>[4], out t: view<f32>[4]) launch grid(1) block(4) {
    release_next();
    await_previous();
    t[thread] = w[thread];
  }
  kernel after(w: view<f32>[4], out t: view<f32>[4]) launch grid(1) block(4) { t[thread] = w[thread]; }
  motif add(x: view<f32>[4], w: view<f32>[4], t: view<f32>[4], out y: view<f32>[4]) {
    y[thread] = x[thread] + w[thread] + t[thread];
  }
  kernel last(x: view<f32>[4], w: view<f32>[4], t: view<f32>[4], out y: view<f32>[4]) launch grid(1) block(4) {
    add(x, w, t, y);
  }
  kernel early_x(stable x: view<f32>[4], w: view<f32>[4], t: view<f32>[4], out y: view<f32>[4])
    launch grid(1) block(4) { await_previous(); add(x, w, t, y); }
  kernel early_w(x: view<f32>[4], stable w: view<f32>[4], t: view<f32>[4], out y: view<f32>[4])
    launch grid(1) block(4) { await_previous(); add(x, w, t, y); }
  kernel early_t(x: view<f32>[4], w: view<f32>[4], stable t: view<f32>[4], out y: view<f32>[4])
    launch grid(1) block(4) { await_previous(); add(x, w, t, y); }
  kernel never_early(x: view<f32>[4], w: view<f32>[4], stable t: view<f32>[4], out y: view<f32>[4])
    launch grid(1) block(4) { add(x, w, t, y); })";

std::string faultOf(const std::string& second, const std::string& third) {
  Sources sources;
  sources.add("steps.tn", kSteps);
  sources.add("steps.yaml", concat("op: steps\nsources: [steps.tn]\noperands: [x, y]\nroutes: [{before: [fill, ",
                                   second, "], kernel: last}]"));
  LoadedOp loaded(sources, readRoutes(sources, "steps.yaml"));
  Dispatcher dispatcher(loaded.op(), loaded.op().completeTypes({}), 90);
  std::array<float, 8> memory{};
  const std::vector<Argument> request{{.value = reinterpret_cast<int64_t>(memory.data()), .extents = {4}},
                                      {.value = reinterpret_cast<int64_t>(&memory[4]), .extents = {4}}};
  const Choice choice = dispatcher.route(request);
  REQUIRE(choice);
  std::vector<Variant> variants = variantsOf(choice, request);
  variants.back().instance.kernel = third;
  Jit jit(loaded, nullptr);
  const std::optional<Diagnostic> fault = jit.routeFor(*choice.candidate, variants).launch(request);
  return fault ? concat(nameOf(fault->rule), ": ", fault->message) : "";
}

TEST_CASE("the simulator finds a stable operand that a step which may still run writes") {
  CHECK_THAT(faultOf("beside", "early_t"), Catch::StartsWith("data-race: 't' is stable"));
  CHECK_THAT(faultOf("after", "early_t"), Catch::StartsWith("data-race: 't' is stable"));
  CHECK_THAT(faultOf("beside", "early_w"), Catch::StartsWith("data-race: 'w' is stable"));
}

TEST_CASE("a stable operand may have been written by a step that has ended") {
  CHECK_THAT(faultOf("beside", "early_x"), isEmpty());
  CHECK_THAT(faultOf("after", "early_w"), isEmpty());
  CHECK_THAT(faultOf("beside", "never_early"), isEmpty());
}

}  // namespace
}  // namespace tenon
