# y = silu(gate · x) × (up · x). docs/ops.md has its types and its accuracy.
version: 1
op: mul_mat_swiglu
sources: [fused_ops.tn, fused_decode.tn, finish.tn]
operands: [gate, up, x, y]
batch: [x, y]
broadcast: [gate, up]
admits:
  # Beyond this, the workspace's size would not fit 63 bits.
  - from: mul_mat.yaml
    as: [{w: gate}, {w: up}]
    where: T <= 1 << 28 || N <= 1 << 28
routes:
  - {kernel: mul_mat_swiglu_decode, when: "suits_walk(2 * N, K, TOKENS, ROOM)"}
  - from: mul_mat.yaml
    as: [{w: gate, y: gates}, {w: up, y: ups}]
    after: [finish_swiglu]
