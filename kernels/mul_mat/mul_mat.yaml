# y[t, n] = sum over k of w[n, k] * x[t, k]. docs/ops.md has its formats and its accuracy.
version: 1
op: mul_mat
sources: [mma.tn, mat_vec.tn, general.tn]
batch: [x, y]
broadcast: [w]
admits:
  - types: {W: [formats]}
    where: multiple_of(K, W.BLOCK)
routes:
  # Small blocks spread a short matrix more evenly, but each reads all of x. That pays where both are narrow, and as long
  # as all blocks are resident at once: three on each of 132 multiprocessors.
  - kernel: mul_mat_mma
    types: {X: [halves]}
    when: T <= 8, N <= 3 * 132 * 16, K >= 2048, W.UNITS * sizeof(W.Unit) < W.BLOCK
    tune: {TOKENS: 8, CHUNK: 1024}
  - {kernel: mul_mat_mma, types: {W: [block_formats]}, when: T <= 8, tune: {TOKENS: 8, CHUNK: 512, BYTES: 16}}
  - {kernel: mul_mat_mma, when: T <= 8, tune: {TOKENS: 8, CHUNK: 256}}
  - {kernel: mul_mat_mma, types: {W: [quantized]}, when: T <= 8, tune: {TOKENS: 8, CHUNK: 512}}
  - {kernel: mul_mat_mma, when: T <= 16, tune: {TOKENS: 16}}
  - {kernel: mul_mat_mma, tune: {TOKENS: 32}}
  - {kernel: mul_mat_vec, when: T <= 1 && K <= 256, tune: {TOKENS: 1, WARPS: 1}}
  - {kernel: mul_mat_vec, when: T <= 1, tune: {TOKENS: 1, WARPS: 4}}
  - {kernel: mul_mat_vec, when: K <= 1024, tune: {TOKENS: 8, WARPS: 1}}
  - {kernel: mul_mat_vec, tune: {TOKENS: 8, WARPS: 4}}
  - {kernel: mul_mat_general}
