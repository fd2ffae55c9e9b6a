// The FP64 reference of mul_mat: y[t, n] = Σₖ w[n, k] · x[t, k], over exactly decoded w[N, K] and x[T, K].
#pragma once

#include "tools/data/tensor.h"
#include "tools/reference/comparison.h"

namespace tenon {

// Checks every output of y[T, N], which is f32, f16 or bf16. ‖y − ref‖ / ‖ref‖ may be 4e-3, and each output may be off
// by 2e-2 · √Σₖ (w · x)²; where w and x are both f32, 1e-5 and 1e-4. A narrower y adds its rounding to both.
Comparison checkMulMat(const HostTensor& w, const HostTensor& x, const HostTensor& y);

}  // namespace tenon
