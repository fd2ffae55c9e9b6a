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
  - {kernel: mul_mat_decode, when: "T <= 1, suits_twenty_warps(W, K)", tune: {TOKENS: 1, WARPS: 20}}
  - {kernel: mul_mat_decode, when: T <= 1, tune: {TOKENS: 1, WARPS: 16}}
  - {kernel: mul_mat_decode, when: "T <= 2, suits_twenty_warps(W, K)", tune: {TOKENS: 2, WARPS: 20}}
  - {kernel: mul_mat_decode, when: T <= 2, tune: {TOKENS: 2, WARPS: 16}}
  - {kernel: mul_mat_decode, when: "T <= 4, suits_twelve_warps(N, K)", tune: {TOKENS: 4, WARPS: 12}}
  - {kernel: mul_mat_decode, when: T <= 4, tune: {TOKENS: 4}}
  - {kernel: mul_mat_decode, when: "T <= 8, suits_twelve_warps(N, K)", tune: {TOKENS: 8, WARPS: 12}}
  - {kernel: mul_mat_decode, when: T <= 8, tune: {TOKENS: 8}}
  - {before: [stage_fragments], kernel: mul_mat_sixteen, when: T <= 16}
  - before: [stage_spans]
    kernel: mul_mat_split
    after: [sum_parts]
    when: T <= 32, fills_better(ceil_div(N, 64), 3 * multiprocessors, ceil_div(N, 64), 2 * multiprocessors)
    tune: {TOKENS: 32, RESIDENT: 3}
  - before: [stage_spans]
    kernel: mul_mat_split
    after: [sum_parts]
    when: T <= 32
    tune: {TOKENS: 32, WARPS: 4, RESIDENT: 2}
  - before: [stage_spans]
    kernel: mul_mat_split
    after: [sum_parts]
    when: fills_better(ceil_div(T, 64) * ceil_div(N, 192), multiprocessors,
                       ceil_div(T, 64) * ceil_div(N, 64), 2 * multiprocessors)
    tune: {TOKENS: 64, WARPS: 12}
  - before: [stage_spans]
    kernel: mul_mat_split
    after: [sum_parts]
    when: T <= 64 || ceil_div(T, 64) * ceil_div(N, 64) <= 2 * multiprocessors
    tune: {TOKENS: 64, WARPS: 4}
  # The times are microseconds for a wave of blocks at K = 5120.
  - before: [stage_tokens]
    kernel: mul_mat_tiled
    when: >-
      no_slower(N, T, 256, 128, 60, 176, 128, 44), no_slower(N, T, 256, 128, 60, 128, 192, 51),
      no_slower(N, T, 256, 128, 60, 128, 128, 36)
    tune: {TOKENS: 256}
  - before: [stage_tokens]
    kernel: mul_mat_tiled
    when: no_slower(N, T, 176, 128, 44, 128, 192, 51), no_slower(N, T, 176, 128, 44, 128, 128, 36)
    tune: {TOKENS: 176}
  - before: [stage_tokens]
    kernel: mul_mat_tiled
    when: no_slower(N, T, 128, 192, 51, 128, 128, 36)
    tune: {TOKENS: 128, WARPS: 12}
  - {before: [stage_tokens], kernel: mul_mat_tiled, tune: {TOKENS: 128, WARPS: 8}}
  # For GPUs without wgmma. Those with less shared memory have no room for mul_mat_sixteen.
  - {before: [stage_fragments], kernel: mul_mat_sixteen, when: T <= 48 && arch != 90}
  - {kernel: mul_mat_decode, when: T <= 32 && arch != 90, tune: {TOKENS: 8}}
  - {before: [stage_tokens], kernel: mul_mat_tiled, when: arch != 90, tune: {HOPPER: 0}}
  - {kernel: mul_mat_packed_general}
