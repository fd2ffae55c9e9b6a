# y[t, n] = sum over k of w[n, k] * x[t, k]. docs/ops.md has its formats and its accuracy.
version: 1
op: mul_mat
sources: [mma.tn, mat_vec.tn, general.tn]
admits:
  - types: {W: [formats]}
    where: multiple_of(K, W.BLOCK)
routes:
  - {kernel: mul_mat_mma, when: T <= 8, tune: {TOKENS: 8}}
  - {kernel: mul_mat_mma, when: T <= 16, tune: {TOKENS: 16}}
  - {kernel: mul_mat_mma, tune: {TOKENS: 32}}
  - {kernel: mul_mat_vec, when: T <= 1 && K <= 256, tune: {TOKENS: 1, WARPS: 1}}
  - {kernel: mul_mat_vec, when: T <= 1, tune: {TOKENS: 1, WARPS: 4}}
  - {kernel: mul_mat_vec, when: K <= 1024, tune: {TOKENS: 8, WARPS: 1}}
  - {kernel: mul_mat_vec, tune: {TOKENS: 8, WARPS: 4}}
  - {kernel: mul_mat_general}
