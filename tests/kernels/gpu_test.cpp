// Makes a test program run its kernels on the GPU, and adds the requests that are too large for the simulator.
#include <cstdlib>
#include <iostream>

#include "tests/kernels/support.h"

namespace tenon {

const Gpu* testedGpu() {
  static const std::string reason = Gpu::whyUnavailable();
  if (!reason.empty()) {
    std::cout << "Skipped: " << reason << "\n";
    std::exit(TENON_SKIP_STATUS);
  }
  static const Gpu gpu;
  return &gpu;
}

namespace {

TEST_CASE("the kernels without tensor cores give the simulator's bits") {
  const std::string kernel = GENERATE("mul_mat_general", "mul_mat_vec");
  Rig onGpu(mulMatKernels(kernel));
  Rig simulated(mulMatKernels(kernel), nullptr);
  for (const Call& call : {product("f32", 33, 1284, 9), product("bf16", 33, 92, 9, "f16", "bf16"),
                           product("q4_0", 33, 576, 9), product("q8_0", 33, 576, 9, "bf16", "f16")}) {
    CAPTURE(kernel, call.types.at("w"));
    CHECK_THAT(firstDifference(onGpu.run(call).outputs.at("y"), simulated.run(call).outputs.at("y")), isEmpty());
  }
}

TEST_CASE("no grid axis passes its limit", "[large]") {
  Rig rig(mulMatRoutes());
  // The last two have more tiles of tokens than an axis has blocks.
  for (const Call& call :
       {product("q4_0", 250880, 1024, 3), product("q8_0", 51865, 1024, 9), product("q4_K_packed", 250880, 1024, 3),
        product("bf16", 250880, 92, 2), product("f16", 250880, 90, 1), product("f32", 3, 4, 8 * 65535 + 9),
        product("q4_0", 3, 64, 32 * 65535 + 9, "f16")}) {
    CAPTURE(call.values.at("N"), call.values.at("K"), call.values.at("T"));
    CHECK_THAT(mulMatProblem(rig.run(call)), isEmpty());
  }
}

TEST_CASE("no index wraps when N * K passes 2^31", "[large]") {
  constexpr int64_t kRows = 131072 + 45;
  constexpr int64_t kColumns = 16384;
  Call call = product("bf16", kRows, kColumns, 1);
  call.inputs["w"] = randomTensor(formatOf(Element::BF16), {kRows, kColumns}, 1);
  for (const std::string kernel : {"mul_mat_general", "mul_mat_vec", "mul_mat_mma"})
    CHECK_THAT(mulMatProblem(Rig(mulMatKernels(kernel)).run(call)), isEmpty());
  CHECK_THAT(mulMatProblem(Rig(mulMatRoutes()).run(product("q4_0", kRows, kColumns, 1))), isEmpty());
  CHECK_THAT(mulMatProblem(Rig(mulMatRoutes()).run(product("q4_0_packed", kRows, kColumns, 1))), isEmpty());
}

}  // namespace
}  // namespace tenon
