# The product of FP8 weights and FP8 activations, each with scales. docs/fp8.md has its operands.
version: 1
op: mul_mat_f8
sources: [scaled.tn, choices.tn]
admits:
  - where: arch >= 89, scaled_weights(w, N, K, R, C), scaled_tokens(x, T, K, S, B)
routes:
  - {kernel: mul_mat_f8, when: "fits_a_wave(N, K, T, TOKENS, GROUPS, PARTS), GROUPS > 1"}
  - {kernel: mul_mat_f8, when: T <= TOKENS && TOKENS <= 128, tune: {GROUPS: 2, PARTS: 1}}
  - {kernel: mul_mat_f8, when: "no_slower(N, T, 176, 2, 128, 2), no_slower(N, T, 176, 2, 128, 3)", tune: {TOKENS: 176}}
  - {kernel: mul_mat_f8, when: "no_slower(N, T, 128, 3, 128, 2)", tune: {TOKENS: 128, GROUPS: 3}}
  - {kernel: mul_mat_f8, tune: {TOKENS: 128, GROUPS: 2, PARTS: 1}}
  - {kernel: mul_mat_f8, tune: {GROUPS: 1}}
