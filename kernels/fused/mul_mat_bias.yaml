# y = w · x + bias. docs/ops.md has its types and its accuracy.
version: 1
op: mul_mat_bias
sources: [fused_ops.tn, fused_decode.tn, finish.tn]
operands: [w, x, bias, y]
batch: [x, y]
broadcast: [w]
admits:
  # Beyond this, the workspace's size would not fit 63 bits.
  - from: mul_mat.yaml
    where: T <= 1 << 28 || N <= 1 << 28
routes:
  - {kernel: mul_mat_bias_decode, when: "suits_walk(N, K, TOKENS, ROOM)"}
  - from: mul_mat.yaml
    as: {y: products}
    after: [finish_bias]
