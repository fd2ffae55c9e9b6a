# Two products over one x, each split by rows into two outputs. docs/projections.md has its types and its accuracy.
version: 1
op: attn_input_proj
sources: [attn_input_proj.tn, attn_fused.tn, attn_split.tn]
operands: [query_key, gate_value, x, q, k, gate, v]
admits:
  # Beyond this, the workspace's size might not fit 63 bits.
  - where: T <= 1 << 26
routes:
  - {kernel: attn_decode}
  - before:
      - {call: mul_mat.yaml, as: {w: query_key, W: W1, N: NQ + NK, y: first_products}}
      - {call: mul_mat.yaml, as: {w: gate_value, W: W2, N: NG + NV, y: second_products}}
    kernel: attn_split
