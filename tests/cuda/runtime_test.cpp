// NVRTC and the driver, as far as they can be tested without a GPU.
#include <catch2/catch.hpp>

#include "contracts/diagnostic.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/nvrtc.h"

namespace tenon {
namespace {

using Catch::Contains;

constexpr const char* kScale = R"(extern "C" __global__ void scale(float* x) { x[0] = x[0] * x[1] + x[2] / x[3]; })";

TEST_CASE("NVRTC writes a cubin for each architecture") {
  const CudaBinary binary = compileCuda(kScale, GENERATE(80, 86, 89, 90, 100, 120), CudaOutput::Cubin);
  CHECK(binary.bytes.starts_with("\177ELF"));
  CHECK(binary.log.empty());
}

TEST_CASE("floats are neither contracted, approximated nor flushed") {
  const std::string ptx = compileCuda(kScale, 90, CudaOutput::Ptx).bytes;
  CHECK_THAT(ptx, Contains(".target sm_90") && Contains("mul.rn.f32") && Contains("div.rn.f32"));
  CHECK_THAT(ptx, !Contains("fma.") && !Contains(".ftz"));
  CHECK(ptx.find('\0') == std::string::npos);
}

TEST_CASE("a failed compilation names the call and the cause") {
  CHECK_THROWS_WITH(compileCuda("int x = missing;", 80, CudaOutput::Cubin),
                    Contains("nvrtcCompileProgram") && Contains("\"missing\" is undefined"));
  CHECK_THROWS_WITH(compileCuda(kScale, 7, CudaOutput::Cubin), Contains("does not know sm_7;"));
}

TEST_CASE("a GPU either opens or says why it does not") {
  const std::string reason = Gpu::whyUnavailable();
  if (reason.empty()) {
    CHECK(Gpu().arch() >= 80);
    CHECK_THROWS_WITH(Gpu(-1), Contains("there is no GPU -1"));
  } else {
    CHECK_THAT(reason, Contains("no NVIDIA driver") || Contains("no device") || Contains("older than sm_80") ||
                           Contains("cuInit failed"));
    CHECK_THROWS_WITH(Gpu(), reason);
  }
}

}  // namespace
}  // namespace tenon
