// Refusals, errors, loading, freezing and the growth of structs, in the simulator.
#include <fstream>

#include "tests/api/support.h"

namespace tenon {
namespace {

using Catch::Contains;
using Lines = std::vector<std::string>;

std::string invalidBecause(const std::function<void()>& work) { return failureOf(TENON_INVALID_ARGUMENT, work).what(); }

std::string fillWith(const char* value) {
  return concat("kernel fill(out y: view<f32>[N]) specialize N launch grid(N) block(1) { y[block.x] = ", value, "; }");
}

double filledBy(const Plan& plan, const Operand& y) {
  plan.launch({y.all()});
  return decodeTensor(y.fetch()).front();
}

TEST_CASE("a refusal has each predicate with its values and its place, and nothing is compiled") {
  const Context context(testedOptions());
  const auto ask = [&](const char* format, int64_t k) {
    return context.refusal("mul_mat", {unplaced(format, {8, k}), unplaced("f16", {2, k}), unplaced("f32", {2, 8})});
  };
  CHECK_FALSE(ask("q4_K", 512));
  CHECK_FALSE(ask("Q4_K", 512));

  const Exception ragged = ask("q4_K", 576).value();
  CHECK_THAT(ragged.failures()->predicate, Contains("multiple_of(K, "));
  CHECK_THAT(listFailures(ragged).front(), Contains("K = 576"));
  CHECK_THAT(ragged.failures()->file, Contains("mul_mat.yaml"));
  CHECK(ragged.failures()->line > 0);
  CHECK_THAT(ragged.what(), Contains("mul_mat does not accept this request") && Contains("K = 576"));
  CHECK_THAT(listFailures(ask("q8_K", 512).value()).at(0), Contains("w in {") && Contains("w = q8_K"));

  CHECK(context.counters().refusals == 2);
  CHECK(context.counters().compilations == 0);
}

TEST_CASE("what a request cannot express is refused by name") {
  const Context context(testedOptions());
  const auto why = [&](const View& w, const View& x) {
    return listFailures(context.refusal("mul_mat", {w, x, unplaced("f32", {2, 8})}).value());
  };
  const View w = unplaced("q4_0", {8, 64});
  const View x = unplaced("f32", {2, 64});
  CHECK(why(w, {nullptr, "f32", {2, 64}, {1, 2}}) == Lines{"stride(x, 1) == 1: stride(x, 1) = 2"});
  CHECK(why(w, {nullptr, "f32", {2, 64}, {-64, 1}}) == Lines{"stride(x, 0) >= 0: stride(x, 0) = -64"});
  CHECK(why({nullptr, "q4_0", {8, 64}, {80, 1}}, x) == Lines{"multiple_of(stride(w, 0), 32): stride(w, 0) = 80"});
  CHECK(why({nullptr, "q4_0_packed", {8, 64}, {96, 1}}, x) == Lines{"stride(w, 0) == 64: stride(w, 0) = 96"});
  CHECK(why(w, unplaced("f32", {64})) == Lines{"ndim(x) >= 2: ndim(x) = 1"});
  CHECK(why(w, unplaced("f32", {3, 1, 1, 2, 64})) == Lines{"extent(x, 0) == 1: extent(x, 0) = 3"});
  CHECK(why(w, unplaced("f32", {-2, 64})) == Lines{"range(extent(x, 0), 0, 2147483647): extent(x, 0) = -2"});
}

TEST_CASE("a launch checks again what its plan could not know") {
  Context context(testedOptions());
  context.load(kRowSumsRoutes);
  const Operand x(context, randomOf("f32", {8, 64}, 1));
  const Operand y(context, "f32", {8});
  const Plan plan = context.plan("row_sums", {x.all(), y.all()});
  const Memory workspace(plan.workspaceBytes() + 256);
  const auto launch = [&](const View& in, const View& out) { plan.launch({in, out}, launchOptions(workspace)); };
  const auto launchWith = [&](void* start, uint64_t bytes) {
    plan.launch({x.all(), y.all()}, launchOptions(start, bytes));
  };
  const auto refusal = [&](const View& in, const View& out) {
    return listFailures(failureOf(TENON_REFUSED, [&] { launch(in, out); })).at(0);
  };

  CHECK_THAT(refusal({x.data() + 2, "f32", {8, 4}}, y.all()), Contains("aligned(x, 4)"));
  CHECK_THAT(refusal(x.all(), {x.data() + 8, "f32", {8}}), Contains("no overlap of the written view y with x"));
  CHECK_THAT(refusal(x.all(), y.first(7)), Contains("== T"));
  CHECK_THAT(invalidBecause([&] { launch({x.data(), "f16", {8, 64}}, y.all()); }),
             Contains("has the type f32, not f16"));
  CHECK_THAT(invalidBecause([&] { launch(unplaced("f32", {8, 64}), y.all()); }), Contains("the data of x is null"));
  CHECK_THAT(invalidBecause([&] { plan.launch({x.all()}); }), Contains("takes the tensors x, y"));

  const std::string needed = concat("needs a workspace of ", plan.workspaceBytes(), " bytes");
  CHECK_THAT(invalidBecause([&] { plan.launch({x.all(), y.all()}); }), Contains(needed));
  CHECK_THAT(invalidBecause([&] { launchWith(workspace.data(), plan.workspaceBytes() - 1); }), Contains(needed));
  CHECK_THAT(invalidBecause([&] { launchWith(workspace.data() + 16, plan.workspaceBytes()); }),
             Contains("multiple of 256"));
  CHECK_THAT(invalidBecause([&] { launchWith(x.data() + 1024, plan.workspaceBytes()); }), Contains("overlaps x"));
  CHECK_THAT(invalidBecause([&] { launchWith(x.data() - 256, plan.workspaceBytes()); }), Contains("overlaps x"));
  CHECK(context.counters().launch_hits == 0);
  launchWith(workspace.data(), plan.workspaceBytes());
  CHECK(context.counters().launch_hits == 1);

  const View view = x.all();
  tenon_tensor elsewhere = view;
  elsewhere.device = {TENON_DEVICE_CUDA, 0};
  CHECK_THAT(invalidBecause([&] { plan.launch({elsewhere, y.all()}); }), Contains("x must be on the host"));
}

TEST_CASE("an empty request succeeds without a kernel, data or a workspace") {
  Context context(testedOptions());
  context.freeze();
  const View w = unplaced("q4_0", {0, 64});
  context.run("mul_mat_swiglu", {w, w, View{pretended(0), "f32", {3, 64}}, unplaced("f32", {3, 0})});
  context.run("mul_mat", {View{pretended(0), "q4_0", {8, 64}}, unplaced("f32", {0, 64}), unplaced("f32", {0, 8})});
  CHECK(context.counters().compilations == 0);
}

TEST_CASE("in a frozen context a miss names its kernel, and compiles nothing") {
  Context context(testedOptions());
  context.load("fill.tn", fillWith("1.0").c_str());
  const Operand y(context, "f32", {4});
  const Plan plan = context.plan("fill", {y.all()});
  context.freeze();
  CHECK(filledBy(plan, y) == 1);
  CHECK(filledBy(context.plan("fill", {y.all()}), y) == 1);
  CHECK_THAT(failureOf(TENON_FROZEN, [&] { plan.launch({y.first(3)}); }).what(), Contains("fill for N=3"));
  for (const uint64_t flags : {uint64_t{0}, uint64_t{TENON_PLAN_BACKGROUND}})
    CHECK_THAT(failureOf(TENON_FROZEN, [&] { context.plan("fill", {y.first(2)}, nullptr, flags); }).what(),
               Contains("N=2"));
  CHECK(context.counters().compilations == 1);
  context.freeze(false);
  plan.launch({y.first(3)});
  CHECK(context.counters().compilations == 2);
}

TEST_CASE("a plan prepares all smaller values of its varying dimensions") {
  Context context(testedOptions());
  context.load("shapes.tn", R"(
    kernel even(out y: view<f32>[B, W]) where multiple_of(W, 2) specialize B, W launch grid(B, W) block(1) {
      y[block.x, block.y] = 0.0;
    }
    kernel twice(x: view<f32>[N], out y: view<f32>[2 * N]) launch grid(2 * N) block(1) { y[block.x] = x[block.x / 2]; })");
  const View y = unplaced("f32", {3, 4});
  CHECK(context.plan("even", {y}, " B, W", TENON_PLAN_BACKGROUND).wait());
  CHECK(context.counters().compilations == 3 * 2);
  CHECK_THAT(invalidBecause([&] { context.plan("even", {y}, "T"); }), Contains("no dimension of even, which has B, W"));
  CHECK_THAT(invalidBecause([&] { context.plan("even", {y}, "B,B"); }), Contains("varies twice"));
  CHECK_THAT(invalidBecause([&] { context.plan("even", {unplaced("f32", {2048, 1024})}, "B,W"); }), Contains("limit"));
  CHECK_THAT(invalidBecause([&] { context.plan("twice", {unplaced("f32", {2}), unplaced("f32", {4})}, "N"); }),
             Contains("an extent of 2 * N"));
}

TEST_CASE("a contract that outgrows the dispatcher's frame still gives its launch the right numbers") {
  Context context(testedOptions());
  // One contract cannot be that long, so it is spread over motifs.
  std::string motifs;
  std::string calls;
  for (int i = 0; i < 8; ++i) {
    motifs += concat("motif part", i, "(n: int) where n != 5");
    for (int factor = 2; factor < 120; ++factor) motifs += concat(", n * ", 1000 * i + factor, " != 1");
    motifs += " {}\n";
    calls += concat("part", i, "(N); ");
  }
  context.load("long.tn", concat(motifs, "kernel count(out y: view<f32>[N]) launch grid(N) block(1) { ", calls,
                                 "y[block.x] = cast<f32>(N - block.x); }")
                              .c_str());
  const Operand y(context, "f32", {3});
  context.run("count", {y.all()});
  CHECK(decodeTensor(y.fetch()) == std::vector{3.0, 2.0, 1.0});
  CHECK(context.refusal("count", {unplaced("f32", {5})}));
}

TEST_CASE("a load replaces an op except in existing plans, and one that fails changes nothing") {
  std::optional<Context> context(testedOptions());
  const Operand y(*context, "f32", {1});
  context->load("fill.tn", fillWith("1.0").c_str());
  const Plan first = context->plan("fill", {y.all()});
  context->load("./fill.tn", ("\xef\xbb\xbf\r\n" + fillWith("2.0") + "\r\n").c_str());
  CHECK_THAT(failureOf(TENON_BAD_SOURCE, [&] { context->load("fill.tn", fillWith("3.0 +").c_str()); }).what(),
             Contains("fill.tn:1:") && Contains("[syntax]"));
  context->load("routes.yaml", "op: routed\nsources: [fill.tn]\nroutes: [{kernel: fill}]\n");
  const Plan second = context->plan("fill", {y.all()});
  const Plan routed = context->plan("routed", {y.all()});
  context.reset();
  CHECK(filledBy(first, y) == 1);
  CHECK(filledBy(second, y) == 2);
  CHECK(filledBy(routed, y) == 2);
}

TEST_CASE("a file that cannot be loaded gives the reason") {
  Context context(testedOptions());
  const TemporaryFolder folder;
  const std::string motifs = folder.path() / "motifs.tn";
  std::ofstream(motifs) << "motif one() -> f32 { return 1.0; }";
  const auto why = [&](const char* path, const char* text = nullptr) -> std::string {
    return failureOf(TENON_BAD_SOURCE, [&] { context.load(path, text); }).what();
  };
  CHECK_THAT(why((folder.path() / "missing.tn").c_str()), Contains("cannot read") && Contains("missing.tn"));
  CHECK_THAT(why(motifs.c_str()), Contains("has no kernel"));
  CHECK_THAT(why("a.yaml", "op: a\nsources: [none.tn]\nroutes: [{kernel: a}]"), Contains("no file 'none.tn'"));
  CHECK_THAT(why("a.yaml", "{{{"), Contains("a.yaml:1"));
  CHECK_THAT(invalidBecause([&] { context.load("model.gguf"); }), Contains("does not end in"));

  // A body is first read for the types of a request.
  context.load("fill.tn", fillWith("N").c_str());
  CHECK_THAT(failureOf(TENON_BAD_SOURCE, [&] { context.refusal("fill", {unplaced("f32", {1})}); }).what(),
             Contains("[type]"));
}

TEST_CASE("saved tunings take the shapes that they name, and leave the others to the built-in routes") {
  Context context(testedOptions());
  const auto kernelsAt = [&](int64_t n) -> std::string {
    return context.route("mul_mat", {unplaced("q4_0", {n, 1024}), unplaced("f32", {1, 1024}), unplaced("f32", {1, n})})
        .kernels;
  };
  const std::string builtin = kernelsAt(64);
  context.load("tuned.yaml", R"(
op: mul_mat
sources: [general.tn]
operands: [w, x, y]
admits: [{from: mul_mat.yaml}]
routes:
  - {kernel: mul_mat_general, when: N == 48}
  - {from: mul_mat.yaml}
)");
  CHECK_THAT(kernelsAt(48), Contains("mul_mat_general<"));
  CHECK_THAT(builtin, !Contains("mul_mat_general"));
  CHECK(kernelsAt(64) == builtin);
}

TEST_CASE("the simulator's fault is an error with its line") {
  Context context(testedOptions());
  context.load("past.tn", "kernel past(out y: view<f32>[N]) launch grid(N) block(1) {\n  y[block.x + 1] = 0.0;\n}");
  const Operand y(context, "f32", {2});
  CHECK_THAT(failureOf(TENON_FAULT, [&] { context.run("past", {y.all()}); }).what(),
             Contains("past.tn:2:") && Contains("[out-of-bounds]"));
}

TEST_CASE("the simulated architecture is the one that contracts see") {
  const auto takes = [](int arch) {
    tenon_context_options options = testedOptions();
    options.simulated_arch = arch;
    Context context(options);
    context.load("new.tn", "kernel one(out y: view<f32>[1]) where arch >= 90 launch grid(1) block(1) { y[0] = 1.0; }");
    return !context.refusal("one", {unplaced("f32", {1})});
  };
  CHECK(takes(0));
  CHECK_FALSE(takes(86));
  CHECK_THAT(invalidBecause([&] { takes(75); }), Contains("it takes 80, 86"));
}

TEST_CASE("the size of a tensor") {
  const Context context(testedOptions());
  CHECK(context.bytesOf(unplaced("bf16", {3, 5})) == 30);
  CHECK(context.bytesOf(unplaced("q6_K", {2, 3, 512})) == 12 * 210);
  CHECK(context.bytesOf(unplaced("Q4_0_packed", {17, 288})) == 32 * 512 / 32 * 18);
  CHECK(context.bytesOf(unplaced("q4_0_packed", {0, 288})) == 0);
  CHECK_THAT(invalidBecause([&] { context.bytesOf(unplaced("q4_0", {1, 40})); }), Contains("whole blocks"));
  CHECK_THAT(invalidBecause([&] { context.bytesOf(unplaced("q9", {1})); }), Contains("'q9' is no element type"));
  CHECK_THAT(invalidBecause([&] { context.bytesOf(unplaced("f32", {INT32_MAX, INT32_MAX})); }), Contains("63 bits"));
}

// As the header of a later version might declare it.
template <class Struct>
struct Grown {
  Struct known;
  uint64_t added = 0;
};

TEST_CASE("a struct of a later version works while its new fields are zero") {
  Context context(testedOptions());
  context.load(kRowSumsRoutes);
  const View x = unplaced("f32", {3, 4});
  const View y = unplaced("f32", {3});
  std::array<Grown<tenon_tensor>, 2> tensors{{{x}, {y}}};
  for (auto& each : tensors) each.known.size = sizeof each;
  Grown<tenon_route> route{{sizeof route, nullptr, 0}, 7};
  const auto ask = [&] { detail::call(tenon_supports, context.get(), "row_sums", &tensors[0].known, 2, &route.known); };
  ask();
  CHECK(route.known.workspace_bytes == 512);
  CHECK(route.known.size == sizeof route);
  CHECK(route.added == 0);

  tensors[1].added = 1;
  CHECK_THAT(invalidBecause(ask), Contains("sets a field that Tenon"));
  tensors[0].known.size = 0;
  CHECK_THAT(invalidBecause(ask), Contains("set it to sizeof(tenon_tensor)"));
  CHECK_THAT(invalidBecause([] { const Context unknown(testedOptions(1U << 20)); }), Contains("does not know"));
}

TEST_CASE("null pointers and unknown names are errors, also with no place for the error") {
  const Context context(testedOptions());
  const View view = unplaced("f32", {1, 1});
  const std::array<tenon_tensor, 3> request{view, view, view};
  auto counters = sized<tenon_counters>();
  tenon_plan* plan = nullptr;
  uint64_t bytes = 0;
  const std::vector<tenon_status> statuses{
      tenon_context_create(nullptr, nullptr, nullptr),
      tenon_load(nullptr, "a.tn", "", nullptr),
      tenon_load(context.get(), nullptr, "", nullptr),
      tenon_freeze(nullptr, 1, nullptr),
      tenon_read_counters(nullptr, &counters, nullptr),
      tenon_read_counters(context.get(), nullptr, nullptr),
      tenon_tensor_bytes(context.get(), nullptr, &bytes, nullptr),
      tenon_tensor_bytes(context.get(), request.data(), nullptr, nullptr),
      tenon_supports(nullptr, "mul_mat", request.data(), 3, nullptr, nullptr),
      tenon_supports(context.get(), nullptr, request.data(), 3, nullptr, nullptr),
      tenon_supports(context.get(), "mul_mat", nullptr, 3, nullptr, nullptr),
      tenon_supports(context.get(), "mul_mat", request.data(), SIZE_MAX, nullptr, nullptr),
      tenon_plan_create(nullptr, "mul_mat", request.data(), 3, nullptr, &plan, nullptr),
      tenon_plan_create(context.get(), "mul_mat", request.data(), 3, nullptr, nullptr, nullptr),
      tenon_plan_wait(nullptr, 0, nullptr),
      tenon_launch(nullptr, request.data(), 3, nullptr, nullptr),
      tenon_run(nullptr, "mul_mat", request.data(), 3, nullptr, nullptr)};
  CHECK(statuses == std::vector<tenon_status>(statuses.size(), TENON_INVALID_ARGUMENT));
  tenon_context_destroy(nullptr);
  tenon_plan_destroy(nullptr);
  tenon_error_destroy(nullptr);
  CHECK_THAT(invalidBecause([&] { context.refusal("matmul", request); }), Contains("'matmul'") && Contains("mul_mat"));
}

TEST_CASE("each context has its own log, which ends with it") {
  const auto logTo = [](Lines& lines) {
    tenon_context_options options = testedOptions();
    options.log = [](void* data, int32_t, const char* message) { static_cast<Lines*>(data)->emplace_back(message); };
    options.log_data = &lines;
    Context context(options);
    context.load("fill.tn", fillWith("1.0").c_str());
    return context;
  };
  Lines lines;
  Lines others;
  std::optional<Context> context = logTo(lines);
  const Context other = logTo(others);
  const Operand y(other, "f32", {3});
  const Plan plan = context->plan("fill", {y.all()});
  CHECK(context->plan("fill", {y.first(2)}, nullptr, TENON_PLAN_BACKGROUND).wait());
  context.reset();
  plan.launch({y.first(1)});
  CHECK(lines == Lines{"compiling fill", "compiling fill"});
  CHECK(others.empty());
}

}  // namespace
}  // namespace tenon
