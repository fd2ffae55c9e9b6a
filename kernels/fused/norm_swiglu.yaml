# add_rms_norm, and mul_mat_swiglu of its result. docs/ops.md has its operands.
version: 1
op: norm_swiglu
sources: [normed_ops.tn, normed_decode.tn]
admits:
  - where: norm_operands(K, C, I)
routes:
  - {kernel: norm_swiglu_decode}
  - kernel: add_and_norm_rows
    as: {R: T, y: normed}
    after: [{call: mul_mat_swiglu.yaml, as: {x: normed}}]
