# mul_mat for a caller who lets it round the activations to FP8. docs/fp8.md says where it does.
version: 1
op: mul_mat_rounded
sources: [scaled_ops.tn, rounded.tn, choices.tn]
batch: [x, y]
broadcast: [w]
admits:
  - from: mul_mat.yaml
routes:
  - {before: &stage [stage_rounded], kernel: mul_mat_rounded, when: "T > 192, no_slower(N, T, 128, 2, 176, 2)", tune: {TOKENS: 128}}
  - {before: *stage, kernel: mul_mat_rounded, when: T > 192, tune: {TOKENS: 176}}
  - from: mul_mat.yaml
