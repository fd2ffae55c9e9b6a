// The input projections, fused and composed, against their references and against each other.
#include <cmath>

#include "dispatcher/invariance.h"
#include "tests/kernels/arch.h"
#include "tests/kernels/support.h"

namespace tenon {
namespace {

using Numbers = std::vector<double>;

constexpr const char* kAttn = "attn_input_proj";
constexpr const char* kSnapshot = "gdn_input_proj_snapshot";
constexpr const char* kRecord = "gdn_input_proj_record";
constexpr int64_t kChannels = 21 + 14 + 19;
constexpr int64_t kSlots = 40;

bool haveSameBytes(const HostTensor& a, const HostTensor& b) { return std::ranges::equal(a.bytes, b.bytes); }

HostTensor integers(const Numbers& values) {
  return encodeTensor(formatOf(Element::I32), {std::ssize(values)}, values);
}

// No output ends where a tile of rows does.
Call attention(int64_t tokens, TypeNames types = {}) {
  return {{{"NQ", 21}, {"NK", 14}, {"NG", 19}, {"NV", 30}, {"K", 256}, {"T", tokens}}, std::move(types)};
}

struct Requests {
  int64_t width;
  Numbers initialSlots;
  Numbers counts;
  Numbers snapshotSlots;
};

// It serves both forms, with the same random inputs.
Call deltaNet(const Requests& requests, TypeNames types = {}) {
  Call call{{{"NQ", 21}, {"NK", 14}, {"NV", 19}, {"NZ", 30}, {"K", 256}, {"S", kSlots}}, std::move(types)};
  call.values["B"] = std::ssize(requests.counts);
  call.values["W"] = requests.width;
  call.inputs = {{"initial_slot", integers(requests.initialSlots)},
                 {"valid", integers(requests.counts)},
                 {"snapshot_slot", integers(requests.snapshotSlots)}};
  return call;
}

// Whole requests, each with slots of its own.
Requests plainRequests(int64_t count, int64_t width) {
  Requests requests{width, {}, Numbers(count, static_cast<double>(width)), {}};
  for (int64_t b = 0; b < count; ++b) {
    requests.initialSlots.push_back(static_cast<double>(kSlots - 1 - b));
    requests.snapshotSlots.push_back(static_cast<double>(b * width));
  }
  return requests;
}

// Runs both forms on each route and tuning that accepts the call, and gives Snapshot's outcomes.
std::vector<Outcome> checkBothForms(const Call& call) {
  static Rig snapshot(builtinOp(kSnapshot));
  static Rig record(builtinOp(kRecord));
  const std::vector<Outcome> snapshots = snapshot.runEach(call);
  const std::vector<Outcome> records = record.runEach(call);
  REQUIRE_FALSE(snapshots.empty());
  REQUIRE(snapshots.size() == records.size());
  for (size_t i = 0; i < snapshots.size(); ++i) {
    REQUIRE_THAT(problemOf(kSnapshot, snapshots[i]), isEmpty());
    REQUIRE_THAT(problemOf(kRecord, records[i]), isEmpty());
    for (const char* name : {"q", "k", "v", "z"}) {
      CAPTURE(records[i].instance.spelling(), name);
      CHECK(haveSameBytes(snapshots[i].outputs.at(name), records[i].outputs.at(name)));
    }
  }
  return snapshots;
}

TEST_CASE("attn_input_proj is right on each route and tuning", "[projections]") {
  static Rig rig(builtinOp(kAttn));
  const auto [tokens, candidates] = GENERATE(table<int64_t, size_t>({{1, 5}, {2, 4}, {8, 3}, {16, 2}, {17, 1}}));
  for (const TypeNames& types : {TypeNames{{"X", "bf16"}, {"Y", "bf16"}},
                                 TypeNames{{"W1", "q4_K_packed"}, {"W2", "q6_K_packed"}, {"Y", "f16"}}}) {
    const std::vector<Outcome> outcomes = rig.runEach(placed(attention(tokens, types), {{"k", {.stride = 17}}}));
    CHECK(outcomes.size() >= (isHopper() ? candidates : 1));
    for (const Outcome& outcome : outcomes) CHECK_THAT(problemOf(kAttn, outcome), isEmpty());
  }
}

TEST_CASE("each side takes the kernels that mul_mat would take for it alone", "[projections]") {
  Rig rig(builtinOp(kSnapshot));
  Rig alone(mulMatRoutes());
  const auto stepsOf = [](Rig& own, const Call& call) {
    const Choice choice = own.dispatcher(call.types).route(own.sketch(call));
    REQUIRE(choice);
    return join(choice.candidate->steps, " + ", &Instance::spelling);
  };
  for (const auto& [first, second] :
       {std::pair{"q4_g64_packed", "q8_g32_packed"}, std::pair{"q4_0", "q5_g64_packed"}}) {
    for (const auto& [count, width] : {std::pair{1, 1}, {2, 2}, {5, 2}, {4, 8}, {3, 40}, {2, 300}}) {
      const Call call{
          {{"NQ", 2048}, {"NK", 2048}, {"NV", 6144}, {"NZ", 6144}, {"K", 5120}, {"S", 9}, {"B", count}, {"W", width}},
          {{"qk", first}, {"value_z", second}}};
      const int64_t tokens = int64_t{count} * width;
      CHECK(stepsOf(rig, call) == stepsOf(alone, product(first, 4096, 5120, tokens)) + " + " +
                                      stepsOf(alone, product(second, 12288, 5120, tokens)) +
                                      " + gdn_convolve<Y=f32> + gdn_write_snapshots<Y=f32>");
    }
  }
}

TEST_CASE("the projections take any pair of formats, and empty or ragged sizes", "[projections]") {
  Rig rig(builtinOp(kAttn));
  const TypeNames mixed{{"W1", "nvfp4_swizzled"}, {"W2", "bf16_packed"}, {"X", "f16"}};
  CHECK_THAT(problemOf(kAttn, rig.run(attention(3, mixed))), isEmpty());
  checkBothForms(deltaNet(plainRequests(2, 3), mixed));
  for (const auto& [name, value] : Values{{"K", 0}, {"NQ", 0}, {"NV", 0}, {"NK", 0}}) {
    for (const int64_t k : {value, int64_t{37}}) {
      CAPTURE(name, k);
      const TypeNames dense{{"W1", "f32"}, {"W2", "f16"}};
      Call first = attention(2, dense);
      Call second = deltaNet(plainRequests(2, 2), dense);
      first.values[name] = second.values[name] = k;
      CHECK_THAT(problemOf(kAttn, rig.run(first)), isEmpty());
      checkBothForms(second);
    }
  }
  Call stateless = deltaNet(plainRequests(2, 3));
  stateless.values["S"] = 0;
  checkBothForms(stateless);
  checkBothForms(deltaNet(plainRequests(2, 0)));
  checkBothForms(deltaNet(plainRequests(0, 2)));
}

TEST_CASE("Record and Snapshot are right, and have the same bits, for each split of the tokens", "[projections]") {
  const auto [count, width] =
      GENERATE(table<int64_t, int64_t>({{1, 1}, {1, 7}, {2, 4}, {8, 1}, {5, 2}, {1, 16}, {16, 1}, {2, 17}}));
  const std::string element = count % 2 == 0 ? "f32" : "bf16";
  CAPTURE(count, width, element);
  checkBothForms(deltaNet(plainRequests(count, width), {{"X", element}, {"Y", element}}));
}

TEST_CASE("blocks of several rows of tiles serve both weights", "[projections]") {
  Call call = deltaNet(plainRequests(1, 5), {{"Y", "f16"}});
  for (const auto& [name, rows] : Values{{"NQ", 500}, {"NK", 333}, {"NV", 901}, {"NZ", 450}, {"K", 64}, {"S", 5}})
    call.values[name] = rows;
  call.inputs["initial_slot"] = integers({2});
  checkBothForms(call);
}

TEST_CASE("seven rows of tiles are right, which the warps do not share equally", "[projections]") {
  Call call = attention(1);
  call.values["NV"] = 13000;
  call.values["K"] = 576;
  const Outcome outcome = Rig(builtinOp(kAttn)).run(call);
  CHECK_THAT(problemOf(kAttn, outcome), isEmpty());
  if (isHopper()) CHECK(outcome.instance.kernel == "attn_decode");
}

TEST_CASE("rows longer than shared memory holds are right, with tokens of any scale", "[projections]") {
  constexpr int64_t kLength = 41 * 256 + 64;
  const std::string x = GENERATE("f32", "bf16");
  Call call = deltaNet(plainRequests(3, 1), {{"X", x}});
  call.values["K"] = kLength;
  Numbers values = decodeTensor(randomTensor(formatOf(Element::F32), {3, 1, kLength}, 5));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] *= std::array{0x1p90, 0x1p-100, 0x1p-6}.at(i / kLength);
  call.inputs["x"] = encodeTensor(*findFormat(x), {3, 1, kLength}, values);
  checkBothForms(call);
}

TEST_CASE("tokens past a request's count give zeros and no snapshot, whatever they hold", "[projections]") {
  const int64_t width = GENERATE(2, 3, 6);
  const Numbers counts{static_cast<double>(width - 1), 0, 1, static_cast<double>(width)};
  Call call = deltaNet({width, {30, 31, 32, 33}, counts, {0, 6, 12, 18}});
  Numbers x = decodeTensor(randomTensor(formatOf(Element::F32), {4, width, 256}, 5));
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (static_cast<double>(i / 256 % width) >= counts[i / 256 / width]) x[i] = i % 2 == 0 ? NAN : INFINITY;
  }
  call.inputs["x"] = encodeTensor(formatOf(Element::F32), {4, width, 256}, x);
  for (const Outcome& outcome : checkBothForms(call)) {
    for (const auto& [name, tensor] : outcome.outputs)
      CHECK(std::ranges::all_of(decodeTensor(tensor), [](double value) { return std::isfinite(value); }));
  }
}

TEST_CASE("snapshots may land on the slot that they start from, on another request's, or on each other",
          "[projections]") {
  const int64_t width = GENERATE(1, 3, 5, 18);
  const Numbers whole(3, static_cast<double>(width));
  checkBothForms(deltaNet({width, {0, 18, 36}, whole, {0, 18, 36}}));
  checkBothForms(deltaNet({width, {7, 1, 1}, whole, {1, 7, 2}}));
  checkBothForms(deltaNet({width, {5, 5, 6}, whole, {5, 5, 5}}, {{"Y", "bf16"}}));
}

TEST_CASE("no slot or count leads outside the state", "[projections]") {
  const int64_t width = GENERATE(2, 4, 5);
  checkBothForms(deltaNet({width, {-1, kSlots, INT32_MAX, INT32_MIN}, {9, 9, 9, 9}, {3, kSlots - 1, kSlots, -1}}));
  checkBothForms(deltaNet({width, {0, 1, 2, 3}, {-1, INT32_MIN, INT32_MAX, 2}, {4, 9, INT32_MAX, INT32_MIN}}));
}

TEST_CASE("a request in one call has the bits that it has token by token", "[projections]") {
  constexpr int64_t kWidth = 9;
  Rig rig([](Sources& sources) { return batchInvariant(builtinOp(kSnapshot)(sources)); });
  const TypeNames types = GENERATE(TypeNames{{"Y", "bf16"}}, TypeNames{{"W1", "q8_0"}, {"Y", "f16"}});
  const Outcome together = rig.run(deltaNet({kWidth, {20}, {kWidth}, {0}}, types));
  REQUIRE_THAT(problemOf(kSnapshot, together), isEmpty());
  HostTensor state = together.inputs.at("state");
  const auto token = [](HostTensor tensor, int64_t t) {
    tensor.shape = {kWidth, 1, tensor.shape.back()};
    HostTensor one = matrixOf(tensor, t);
    one.shape.insert(one.shape.begin(), 1);
    return one;
  };
  for (int64_t t = 0; t < kWidth; ++t) {
    Call call = deltaNet({1, {static_cast<double>(t == 0 ? 20 : t - 1)}, {1}, {static_cast<double>(t)}}, types);
    call.inputs["x"] = token(together.inputs.at("x"), t);
    call.inputs["state"] = state;
    const Outcome alone = rig.run(call);
    REQUIRE_THAT(alone.problem(), isEmpty());
    for (const char* name : {"q", "k", "v", "z"})
      CHECK_THAT(firstDifference(alone.outputs.at(name), token(together.outputs.at(name), t)), isEmpty());
    state = alone.outputs.at("state");
  }
  CHECK_THAT(firstDifference(state, together.outputs.at("state")), isEmpty());
}

TEST_CASE("the references notice one wrong value in any output or in the state", "[projections]") {
  const Call call = deltaNet({3, {30, 31}, {3, 2}, {0, 3}});
  for (const auto& [op, own] : {std::pair{kAttn, attention(3)}, {kSnapshot, call}, {kRecord, call}}) {
    const Outcome right = Rig(builtinOp(op)).run(own);
    REQUIRE_THAT(problemOf(op, right), isEmpty());
    for (const auto& [name, tensor] : right.outputs) {
      // In the state, these are a copied column, a computed one, and a slot that is left alone.
      for (const int64_t at :
           {int64_t{0}, std::min(2 * kChannels, valueCount(tensor.shape) - 2), valueCount(tensor.shape) - 1}) {
        CAPTURE(op, name, at);
        Numbers values = decodeTensor(tensor);
        values[at] += 5;
        Outcome wrong = right;
        wrong.outputs[name] = encodeTensor(*tensor.format, tensor.shape, values);
        CHECK_THAT(problemOf(op, wrong), Catch::Contains("the worst is " + name + "["));
      }
    }
  }
}

TEST_CASE("tokens that are not evenly spaced over the requests are refused", "[projections]") {
  Rig rig(builtinOp(kRecord));
  const Call call = deltaNet(plainRequests(2, 3));
  std::vector<Argument> request = rig.sketch(call);
  REQUIRE(rig.dispatcher().route(request));
  request[2].strides[0] += 256;
  CHECK_FALSE(rig.dispatcher().route(request));
  CHECK_THAT(Outcome{.refusal = rig.dispatcher().explain(request).refusal()}.problem(),
             Catch::Contains("stride(x, 0) == W * stride(x, 1)"));
}

}  // namespace
}  // namespace tenon
