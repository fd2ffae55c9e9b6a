# y[t, n] = sum over k of w[n, k] * x[t, k]. docs/ops.md has its formats and its accuracy.
version: 1
op: mul_mat
sources:
  [mul_mat.tn, mma.tn, mat_vec.tn, general.tn, decode.tn, sixteen.tn, split.tn, tiled.tn, packed_general.tn, choices.tn]
batch: [x, y]
broadcast: [w]
admits:
  - types: {W: [formats, packed]}
    where: multiple_of(K, W.BLOCK)
routes:
  # Converting f32 activations in a launch of its own pays, except for few tokens on weights that need no decoding.
  - before: &stage [stage_halves]
    kernel: mul_mat_mma_staged
    when: T <= 8, suits_small_blocks(W, N, K)
    tune: {TOKENS: 8, CHUNK: 1024}
  - {before: *stage, kernel: mul_mat_mma_staged, types: {W: [block_formats]}, when: T <= 8, tune: {TOKENS: 8}}
  - {before: *stage, kernel: mul_mat_mma_staged, when: "range(T, 9, 16)", tune: {TOKENS: 16}}
  - {before: *stage, kernel: mul_mat_mma_staged, when: T > 8, tune: {TOKENS: 32}}
  - kernel: mul_mat_mma
    types: {X: [halves]}
    when: T <= 8, suits_small_blocks(W, N, K)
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

  # Packed weights.
  - {kernel: mul_mat_decode, when: "T <= 8, suits_walk(N, K, TOKENS, ROOM)"}
  - {before: [stage_fragments], kernel: mul_mat_sixteen, when: T <= 16}
  # The tunings are in the order of a block's work, so the first whose blocks all run at once ends first.
  - {before: &tokens [stage_tokens], kernel: mul_mat_split, when: "fits_a_wave(N, K, T, TOKENS, GROUPS, PARTS)"}
  - {before: *tokens, kernel: mul_mat_tiled, when: "fits_a_wave(N, K, T, TOKENS, GROUPS, 1), GROUPS > 1"}
  - {before: *tokens, kernel: mul_mat_tiled, when: T <= TOKENS, tune: {GROUPS: 4}}
  - {before: *tokens, kernel: mul_mat_tiled, when: "no_slower(N, T, 176, 2, 128, 2), no_slower(N, T, 176, 2, 128, 3)", tune: {TOKENS: 176}}
  - {before: *tokens, kernel: mul_mat_tiled, when: "no_slower(N, T, 128, 3, 128, 2)", tune: {TOKENS: 128, GROUPS: 3}}
  - {before: *tokens, kernel: mul_mat_tiled, tune: {TOKENS: 128, GROUPS: 2}}
  - {before: *tokens, kernel: mul_mat_tiled, when: arch != 90, tune: {ROOM: 99}}
  - {kernel: mul_mat_packed_general}
