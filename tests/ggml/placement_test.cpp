// What is refused, how that is told, and when it fails a run. This file also puts its program on the simulator.
#include <cstdlib>
#include <unistd.h>

#include "tests/ggml/builder.h"

namespace tenon::ggml {

std::unique_ptr<Hardware> testedHardware() { return simulator(); }

namespace {

using Catch::Contains;
using Catch::StartsWith;

// Asks about each node twice, as ggml's scheduler may.
Questions split(Builder& builder, const Questions& last = {}) {
  for (int pass = 0; pass < 2; ++pass) {
    for (const Tensor* node : builder.graph.nodes)
      builder.device.placement().noteNode(*node, node, builder.device.refusalOf(*node));
  }
  builder.graph.nodes.clear();
  return builder.device.placement().takeQuestions(last).value_or(Questions{});
}

// Two layers, whose rope is of a mode that Tenon has or lacks.
Questions splitModel(Builder& builder, int64_t tokens, int32_t mode) {
  for (int layer = 0; layer < 2; ++layer) {
    Tensor& q = builder.product(builder.weights("q4_0", {32, 8}), builder.input("f32", {32, 1, tokens}));
    builder.node("ROPE", {8, 1, tokens}, {&q, &builder.input("i32", {tokens})}).parameters = {0, 8, mode};
  }
  return split(builder);
}

TEST_CASE("a refusal has the dispatcher's predicate, or says what Tenon has no op for") {
  Builder builder;
  const auto reasonFor = [&](const Tensor& node) { return builder.device.refusalOf(node).value_or(Refusal{}).reason; };
  Tensor& x = builder.input("f32", {256, 4});
  CHECK_THAT(reasonFor(builder.node("ADD", {256, 4}, {&x, &builder.input("f32", {256, 3})})),
             Contains("do not repeat"));
  CHECK_THAT(reasonFor(builder.product(builder.weights("q4_0", {128, 4}), x)), Contains("K = 128"));
  CHECK_THAT(reasonFor(builder.product(builder.weights("q8_K", {256, 4}), x)), Contains("q8_K"));
  CHECK(reasonFor(builder.node("IM2COL", {256, 4}, {&x})) == "Tenon has no op for IM2COL");
  CHECK(reasonFor(builder.node("ADD", {256, 4}, {&x, &builder.input("f32", {256})})).empty());
  CHECK(reasonFor(builder.node("IM2COL", {256, 0}, {&x})).empty());
  CHECK(builder.device.context().counters().compilations == 0);
}

TEST_CASE("each distinct refusal is told once for decode and once for prefill, when its graph runs") {
  Builder builder({.reportsPlacement = true});
  splitModel(builder, 512, 5);
  CHECK(builder.said.empty());
  for (const int64_t tokens : {1, 7, 1, 9}) builder.device.placement().checkGraph(splitModel(builder, tokens, 4));
  REQUIRE(builder.said.size() == 2);
  CHECK_THAT(builder.said[0],
             StartsWith("decode: refused 2 nodes like ROPE(f32[8], i32[1])") && Contains("the mode 4"));
  CHECK_THAT(builder.said[1], StartsWith("prefill: refused 2 nodes like ROPE(f32[7, 1, 8]"));
}

TEST_CASE("a graph without a refusal is told as such, and passes a strict run") {
  Builder builder({.reportsPlacement = true, .isStrict = true});
  builder.device.placement().checkGraph(splitModel(builder, 1, 2));
  CHECK(builder.said == std::vector<std::string>{"decode: no node was refused"});
}

TEST_CASE("products that stay with weights on the CPU are counted, and are no refusal") {
  Builder builder({.reportsPlacement = true, .isStrict = true});
  const Tensor& product = builder.product(builder.weights("q4_0", {32, 8}), builder.input("f32", {32}));
  builder.device.placement().noteHostNode(product, &product);
  builder.device.placement().checkGraph(builder.device.placement().takeQuestions({}).value_or(Questions{}));
  CHECK(builder.said.back() == "decode: products with their weights on the CPU: 1");
}

TEST_CASE("a strict run fails on a refused node, and on refused weights") {
  Builder builder({.isStrict = true});
  Placement& placement = builder.device.placement();
  CHECK_THROWS_WITH(placement.checkGraph(splitModel(builder, 3, 4)), Contains("TENON_STRICT") && Contains("prefill"));
  CHECK_THAT(builder.said.at(0), Contains("the mode 4"));

  CHECK_NOTHROW(placement.checkWeights());
  const Tensor& probe = builder.product(builder.weights("q8_K", {256, 4}), builder.input("f32", {256, 512}));
  placement.noteProbe(probe, builder.device.refusalOf(probe).value_or(Refusal{}));
  CHECK_THAT(builder.said.at(1), StartsWith("weights: refused"));
  CHECK_THROWS_WITH(placement.checkWeights(), Contains("TENON_STRICT"));
  CHECK_THROWS(placement.checkGraph({}));
}

TEST_CASE("without a report, one line says what has left the device") {
  Builder builder;
  Placement& placement = builder.device.placement();
  splitModel(builder, 512, 4);
  placement.checkGraph(splitModel(builder, 1, 2));
  CHECK(builder.said.empty());

  const Tensor& probe = builder.product(builder.weights("q8_K", {256, 4}), builder.input("f32", {256, 512}));
  placement.noteProbe(probe, builder.device.refusalOf(probe).value_or(Refusal{}));
  builder.graph.nodes.clear();
  for (const int64_t tokens : {7, 1}) placement.checkGraph(splitModel(builder, tokens, 4));
  CHECK(builder.said == std::vector<std::string>{"warning: nodes of ROPE run on the CPU; weights of MUL_MAT in q8_K "
                                                 "stay on the CPU; TENON_PLACEMENT=1 says why"});
}

// As llama.cpp's trial of flash attention, which it never runs.
Questions tryFlashAttention(Builder& builder, int64_t head, const Questions& last = {}) {
  Tensor& cache = builder.input("f16", {head, 32});
  builder.node("FLASH_ATTN_EXT", {head}, {&builder.input("f32", {head}), &cache, &cache, &builder.input("f16", {32})});
  return split(builder, last);
}

Questions splitPlainAttention(Builder& builder, const Questions& last) {
  builder.product(builder.weights("f32", {32, 4}), builder.input("f32", {32}));
  return split(builder, last);
}

TEST_CASE("flash attention that was turned off after a refusal is told, and fails a strict run") {
  Builder quiet;
  const Questions refused = tryFlashAttention(quiet, 640);
  quiet.device.placement().checkGraph(splitPlainAttention(quiet, tryFlashAttention(quiet, 64, refused)));
  CHECK(quiet.said.empty());
  const Questions plain = splitPlainAttention(quiet, splitPlainAttention(quiet, refused));
  quiet.device.placement().checkGraph(plain);
  CHECK(quiet.said == std::vector<std::string>{"warning: flash attention is off; TENON_PLACEMENT=1 says why"});

  Builder strict({.isStrict = true});
  CHECK_THROWS_WITH(strict.device.placement().checkGraph(plain), Contains("flash attention was refused"));
  CHECK_THAT(strict.said.at(0), StartsWith("flash attention: turned off") && Contains("D = 640"));
}

TEST_CASE("the host cannot touch the simulator's memory, nor its kernels the host's") {
  const std::unique_ptr<Hardware> hardware = simulator();
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  // The system reports the fault that a load would die of.
  CHECK(write(ends[1], hardware->allocate(16).get(), 16) == -1);
  CHECK(write(ends[1], hardware->allocateOnHost(16).get(), 16) == 16);
  for (const int end : ends) close(end);
  std::byte own{};
  CHECK_THROWS_WITH(hardware->forKernels(&own), Contains("cannot reach"));
}

TEST_CASE("an error that ggml cannot hear of fails the later graphs") {
  Builder builder;
  CHECK_FALSE(builder.device.attempt([] { throw std::runtime_error("no room"); }));
  CHECK_NOTHROW(builder.device.expectUnbroken());
  builder.device.attemptOrBreak([] { throw std::runtime_error("a copy failed"); });
  CHECK_THROWS(builder.device.expectUnbroken());
  CHECK(builder.said == std::vector<std::string>{"error: no room", "error: a copy failed"});
}

TEST_CASE("a setting that means nothing is an error") {
  setenv("TENON_STRICT", "1", /*replace=*/1);
  CHECK(Settings::fromEnvironment().isStrict);
  setenv("TENON_STRICT", "yes", /*replace=*/1);
  CHECK_THROWS_WITH(Settings::fromEnvironment(), "TENON_STRICT is 'yes', and must be 0 or 1");
  unsetenv("TENON_STRICT");
  setenv("TENON_PRECOMPILE", "SM_89,76", /*replace=*/1);
  CHECK((Settings::fromEnvironment().absentArch == 89 && Settings::fromEnvironment().absentMultiprocessors == 76));
  setenv("TENON_PRECOMPILE", "sm_75", /*replace=*/1);
  CHECK_THROWS_WITH(Settings::fromEnvironment(), Contains("must be a compute capability"));
  unsetenv("TENON_PRECOMPILE");
}

}  // namespace
}  // namespace tenon::ggml
