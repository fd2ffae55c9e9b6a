// The FP64 references of the ops on experts.
#pragma once

#include "tools/data/tensor.h"
#include "tools/reference/comparison.h"

namespace tenon {

// y[t, u, n] = Σₖ w[ids[t, u], n, k] · x[t, u, k], under the limits of mul_mat. x is [T, U, K], or [T, 1, K] for one
// row that all slots share. A slot whose id names no expert must be zeros.
Comparison checkMulMatId(const HostTensor& w, const HostTensor& x, const HostTensor& ids, const HostTensor& y);

// The router's rows and the matrices of some experts. The shared expert's matrices have two axes, and the others three.
struct Experts {
  HostTensor router;
  HostTensor gate;
  HostTensor up;
  HostTensor down;
};

// For each token, the `used` experts with the largest logits. There are at least that many.
HostTensor routeTokens(const HostTensor& router, const HostTensor& x, int64_t used);

// `ids` must list the largest logits in their order, as far as f32 can tell them apart, and the lower id first where
// they are equal. y is then judged for those experts; docs/experts.md states the limits.
Comparison checkSparseMoe(const Experts& routed, const Experts& shared, const HostTensor& x, const HostTensor& ids,
                          const HostTensor& before, const HostTensor& y);

}  // namespace tenon
