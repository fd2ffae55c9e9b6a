// The FP64 reference of mul_mat: y[t, n] = Σₖ w[n, k] · x[t, k], over exactly decoded w[N, K] and x[T, K].
#pragma once

#include "tools/data/tensor.h"
#include "tools/reference/comparison.h"

namespace tenon {

// The limits of a product, and those where both of its operands are f32.
inline constexpr Tolerance kProductTolerance = {.norm = 4e-3, .output = 2e-2};
inline constexpr Tolerance kF32ProductTolerance = {.norm = 1e-5, .output = 1e-4};
// Which of the two holds for the products of x with each of `weights`.
Tolerance toleranceOf(std::span<const HostTensor> weights, const HostTensor& x);

// Checks every output of y[T, N], which is f32, f16 or bf16. ‖y − ref‖ / ‖ref‖ may be 4e-3, and each output may be off
// by 2e-2 · √Σₖ (w · x)²; where w and x are both f32, 1e-5 and 1e-4. A narrower y adds its rounding to both.
// x and y may have the same one or two batch axes, and w any whose extents divide theirs.
Comparison checkMulMat(const HostTensor& w, const HostTensor& x, const HostTensor& y);

// The fused forms. An addend may add only the rounding of an f32 sum to an output's limit. For silu(gate · x) * (up ·
// x), the limit is what the two products' limits allow.
Comparison checkMulMatAdd(const HostTensor& w, const HostTensor& x, const HostTensor& before, const HostTensor& y);
Comparison checkMulMatBias(const HostTensor& w, const HostTensor& x, const HostTensor& bias, const HostTensor& y);
Comparison checkMulMatSwiglu(const HostTensor& gate, const HostTensor& up, const HostTensor& x, const HostTensor& y);

// A value, and the scale of the error that it may have: for a product, the root of the sum of its squared terms.
struct Expected {
  double value = 0;
  double scale = 0;
};

// The element of an output, which must be f32, f16 or bf16. `name` stands for it in the error.
Element floatElementOf(std::string_view name, const HostTensor& output);

// The products of w[N, K] with each row of x[..., K], by token and then by row of w.
std::vector<Expected> listProducts(const HostTensor& w, const HostTensor& x);
// The SiLU of a value that may be off by `share` of its scale.
Expected siluOf(Expected input, double share);

}  // namespace tenon
