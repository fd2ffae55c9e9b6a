# mul_mat on FP8 weights with scales. docs/fp8.md has its operands.
version: 1
op: mul_mat_scaled
sources: [scaled.tn, choices.tn]
operands: [w, w_scales, x, y]
routes:
  - {before: &stage [stage_scaled], kernel: mul_mat_scaled, when: "fits_a_wave(N, K, T, TOKENS, GROUPS, PARTS), GROUPS > 1"}
  - {before: *stage, kernel: mul_mat_scaled, when: T <= TOKENS || TOKENS == 128, tune: {GROUPS: 2, PARTS: 1}}
  - {before: *stage, kernel: mul_mat_scaled, tune: {GROUPS: 1}}
