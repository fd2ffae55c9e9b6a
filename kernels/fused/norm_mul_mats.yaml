# add_rms_norm, and three products of its result. docs/ops.md has its operands.
version: 1
op: norm_mul_mats
sources: [normed_ops.tn, normed_decode.tn]
admits:
  - where: norm_operands(K, C, I)
routes:
  # Each wave of blocks does the norm again.
  - {kernel: norm_mul_mats_decode, when: &few_waves N0 + N1 + N2 <= 32 * TILE_ROWS * multiprocessors}
  - {kernel: norm_mixed_mats_decode, when: *few_waves}
  - {before: &norm [{call: add_rms_norm.yaml, as: {R: T, y: normed}}], kernel: mul_mats_decode, when: N1 + N2 > 0}
  - {before: *norm, kernel: mixed_mats_decode, when: N1 + N2 > 0}
  - kernel: add_and_norm_rows
    as: {R: T, y: normed}
    after:
      - {call: mul_mat.yaml, as: {w: w0, W: W0, N: N0, x: normed, y: y0}}
      - {call: mul_mat.yaml, as: {w: w1, W: W1, N: N1, x: normed, y: y1}}
      - {call: mul_mat.yaml, as: {w: w2, W: W2, N: N2, x: normed, y: y2}}
