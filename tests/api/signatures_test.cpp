// Listing ops, reading their signatures, working out shapes, and requests that leave operands out.
#include "contracts/text.h"
#include "tests/api/support.h"

namespace tenon {
namespace {

using Catch::Contains;

constexpr const char* kShift = R"(
  op shift<E in {f32, f16}>(x: view<E>[T, K], out y: view<E>[T, K], by: f32 = 0.5, optional extra: view<E>[C, K]);
  kernel shift_values<E in {f32, f16}>(x: view<E>[T, K], out y: view<E>[T, K], by: f32, extra: view<E>[C, K])
    launch grid(T) block(1)
  {
    for k in 0 .. K { y[block.x, k] = x[block.x, k] + cast<E>(by) + (C > 0 ? extra[0, k] : 0); }
  })";

Context withShift() {
  Context context(testedOptions());
  context.load("shift.tn", kShift);
  context.load("shift.yaml", "op: shift\nsources: [shift.tn]\nbatch: [x, extra, y]\nroutes: [{kernel: shift_values}]");
  return context;
}

std::vector<std::string> listOf(const char* const* texts) {
  std::vector<std::string> list;
  for (; *texts != nullptr; ++texts) list.emplace_back(*texts);
  return list;
}

TEST_CASE("a signature has its file and the comments that describe it") {
  Context context(testedOptions());
  context.load("two.tn",
               "// Not this.\n\n// Writes\r\n  //   two.\nkernel two(out y: view<f32>[1]) launch grid(1) block(1) { "
               "y[0] = 2; }");
  CHECK(context.signature("two").doc == std::string("Writes\ntwo."));
  context.load("pair.yaml", "# A pair.\nop: pair\n# Nor this.\nsources: [two.tn]\nroutes: [{kernel: two}]");
  CHECK_THAT(context.signature("pair").doc, Catch::StartsWith("A pair.") && !Contains("Nor"));
  CHECK(context.signature("pair").file == std::string("pair.yaml"));
  CHECK_THAT(context.signature("mul_mat").file, Catch::StartsWith("<tenon>/"));
}

TEST_CASE("a context takes over the loads of another") {
  Context copy(testedOptions());
  copy.copyLoads(withShift());
  CHECK(copy.signature("shift").count == 4);
  CHECK_THAT(failureOf(TENON_INVALID_ARGUMENT, [&] { copy.copyLoads(copy); }).what(), Contains("its own"));
}

TEST_CASE("each op that is listed has a signature") {
  const Context context = withShift();
  const std::vector<std::string_view> ops = context.ops();
  CHECK(std::ranges::is_sorted(ops));
  CHECK(std::ranges::count(ops, "shift") == 1);
  CHECK(std::ranges::count(ops, "rope") == 1);
  for (const std::string_view op : ops) CHECK(context.signature(std::string(op).c_str()).name == op);
  CHECK_THAT(failureOf(TENON_INVALID_ARGUMENT, [&] { context.signature("none"); }).what(),
             Contains("no built-in op") && Contains("yours are shift"));
}

TEST_CASE("a signature has each parameter's types, extents and duties") {
  const Context context = withShift();
  const tenon_signature& product = context.signature("mul_mat_add");
  REQUIRE(product.count == 3);
  CHECK(product.tokens == std::string("T"));
  const tenon_parameter& w = *product.parameters[0];
  CHECK(concat(w.name, ": ", w.type, "[", join(listOf(w.extents)), "]") == "w: W[N, K]");
  CHECK(std::ranges::count(listOf(w.types), "q4_K_packed") == 1);
  CHECK(w.flags == (TENON_READ | TENON_STABLE | TENON_BROADCAST));
  CHECK(product.parameters[2]->flags == (TENON_READ | TENON_WRITTEN | TENON_BATCHED));
  CHECK(context.signature("add").tokens == nullptr);

  const tenon_parameter& by = *context.signature("shift").parameters[2];
  CHECK((by.ndim == 0 && by.flags == (TENON_READ | TENON_OPTIONAL) && by.default_value == 0.5));
}

TEST_CASE("an output's shape follows from the other tensors") {
  const Context context(testedOptions());
  const View open = unplaced("f32", {});
  const View w = unplaced("q4_0", {8, 64});
  CHECK(context.inferShape("mul_mat", {w, unplaced("f16", {5, 3, 64}), open}, 2) == Shape{5, 3, 8});
  const View ids = unplaced("i32", {3, 2});
  CHECK(context.inferShape("mul_mat_id", {unplaced("f16", {4, 8, 64}), unplaced("f32", {3, 64}), ids, open}, 3) ==
        Shape{3, 2, 8});
  CHECK(context.inferShape("sum_rows", {unplaced("f32", {7, 9}), open}, 1) == Shape{7, 1});

  const View x = unplaced("f32", {3, 64});
  const auto shapeOfQ = [&](const View& q) {
    return context.inferShape("attn_input_proj", {w, w, x, q, open, open, open}, 3);
  };
  CHECK(shapeOfQ(unplaced("f32", {-1, 6})) == Shape{3, 6});
  CHECK_THAT(failureOf(TENON_INVALID_ARGUMENT, [&] { shapeOfQ(open); }).what(), Contains("do not tell NQ"));
  CHECK_THAT(
      failureOf(TENON_INVALID_ARGUMENT, [&] { context.inferShape("mul_mat", {w, unplaced("f32", {3, 32}), open}, 2); })
          .what(),
      Contains("K is 64, but x has 32"));
}

TEST_CASE("a file that adds a format gives it to the built-in ops") {
  Context context(testedOptions());
  const auto refusal = [&] {
    return context.refusal("mul_mat",
                           {unplaced("q4_b128_packed", {8, 128}), unplaced("f32", {1, 128}), unplaced("f32", {1, 8})});
  };
  CHECK(refusal());
  context.load("tests/cases/codecs/q4_b128.tn");
  CHECK_FALSE(refusal());
  CHECK(context.bytesOf(unplaced("q4_b128", {8, 128})) == 8 * 66);
}

TEST_CASE("a request may end before the operands that are optional") {
  const Context context = withShift();
  const auto filled = [&](double value) {
    return Operand(context, encodeTensor(*findFormat("f16"), {2, 1, 2}, std::vector(4, value)));
  };
  const Operand x = filled(1);
  const Operand extra = filled(10);
  const Operand y = filled(0);
  const float two = 2;
  const View by{&two, "f32"};
  const Plan plan = context.plan("shift", {x.all(), y.all()});
  plan.launch({x.all(), y.all()});
  CHECK(decodeTensor(y.fetch()) == std::vector(4, 1.5));
  plan.launch({x.all(), y.all(), by});
  CHECK(decodeTensor(y.fetch()) == std::vector(4, 3.0));
  plan.launch({x.all(), y.all(), by, extra.all()});
  CHECK(decodeTensor(y.fetch()) == std::vector(4, 13.0));
  CHECK_THAT(failureOf(TENON_INVALID_ARGUMENT, [&] { plan.launch({x.all()}); }).what(), Contains("the request has 1"));
}

constexpr const char* kNegate = R"(
  op negate(x: view<f32>[T, K], out y: view<f32>[T, K]) where in_place(y, x);
  kernel negate(x: view<f32>[T, K], out y: view<f32>[T, K]) where in_place(y, x) launch grid(T) block(32) {
    for k in lane .. K step 32 { y[block.x, k] = -x[block.x, k]; }
  }
  kernel apart(x: view<f32>[T, K], out y: view<f32>[T, K]) launch grid(T) block(1) {
    for k in 0 .. K { y[block.x, k] = -x[block.x, k]; }
  }
  kernel look(x: view<f32>[T, K]) launch grid(1) block(1) {})";

Context withNegate(const std::string& routes, const std::string& op = "negate") {
  Context context(testedOptions());
  context.load("negate.tn", kNegate);
  context.load("negate.yaml", concat("op: ", op, "\nsources: [negate.tn]\nbatch: [x, y]\nroutes: ", routes).c_str());
  return context;
}

TEST_CASE("an output in place has just its input's address and layout") {
  const Context context = withNegate("[{kernel: negate}]");
  CHECK(context.signature("negate").parameters[0]->in_place == std::string("y"));
  CHECK(context.signature("negate").parameters[1]->in_place == nullptr);
  const Operand x(context, encodeTensor(*findFormat("f32"), {2, 1, 2}, std::vector<double>{1, 2, 3, 4}));
  context.plan("negate", {x.all(), x.all()}).launch({x.all(), x.all()});
  CHECK(decodeTensor(x.fetch()) == std::vector<double>{-1, -2, -3, -4});

  const auto* base = static_cast<const float*>(pretended(0));
  const auto isRefused = [&](const View& input, const View& output) {
    return context.refusal("negate", {input, output}).has_value();
  };
  const View rows{base, "f32", {2, 4, 8}, {64, 16, 1}};
  CHECK_FALSE(isRefused(rows, rows));
  CHECK(isRefused(rows, {base + 1, "f32", rows.shape, rows.strides}));
  CHECK(isRefused(rows, {base, "f32", rows.shape, {64, 8, 1}}));
  CHECK(isRefused(rows, {base, "f32", rows.shape, {128, 16, 1}}));
}

TEST_CASE("an output is in place only if every route allows it") {
  const View rows{pretended(0), "f32", {4, 8}};
  const std::string mixed = "[{kernel: negate, when: K > 4}, {kernel: apart}]";
  CHECK(withNegate(mixed, "undeclared").refusal("undeclared", {rows, rows}));
  CHECK_FALSE(withNegate("[{kernel: negate}]", "undeclared").refusal("undeclared", {rows, rows}));
  CHECK_FALSE(
      withNegate("[{before: [{kernel: apart, as: {y: held}}], kernel: look, after: [{kernel: apart, as: {x: held}}]}]")
          .refusal("negate", {rows, rows}));
  for (const std::string& routes : {mixed, std::string("[{kernel: negate, after: [look]}]")})
    CHECK_THAT(failureOf(TENON_BAD_SOURCE, [&] { withNegate(routes); }).what(), Contains("has in_place(y, x)"));
}

}  // namespace
}  // namespace tenon
