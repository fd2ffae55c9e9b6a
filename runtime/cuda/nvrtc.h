// Compiles CUDA C++ with NVRTC, which is loaded at first use and needs no GPU.
#pragma once

#include <cstdint>
#include <string>

namespace tenon {

// `Report` is a cubin whose log also has what `ptxas -v` prints.
enum class CudaOutput : uint8_t { Ptx, Cubin, Report };

struct CudaBinary {
  std::string bytes;
  std::string log;  // the compiler's warnings
  int release = 0;  // of NVRTC: 1208 for 12.8
};

// `arch` is 80, 86, 89, 90, 100 or 120. Floats are IEEE: nothing is contracted, approximated or flushed to zero.
// Throws `Error` if NVRTC is missing or rejects the source. Any number of threads may call it at once.
CudaBinary compileCuda(const std::string& source, int arch, CudaOutput output);

// Tells releases of NVRTC apart, without loading it where its path is known. Empty if there is no NVRTC.
const std::string& nvrtcIdentity();
// Whether there is an NVRTC, and it is not known to be too new for this machine's driver.
bool nvrtcSuitsDriver();
// Throws an `Error` that names both versions if the driver is too old for the cubins of that release.
void expectDriverRuns(int release);

}  // namespace tenon
