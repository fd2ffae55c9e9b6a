# The input of a gated delta-net layer, with its columns recorded. docs/projections.md has its operands.
version: 1
op: gdn_input_proj_record
sources: [gdn_input_proj.tn, gdn_fused.tn, gdn_convolve.tn]
operands: [qk, value_z, x, conv, state, initial_slot, valid, record, q, k, v, z]
merge: {T: [B, W]}
admits:
  # Beyond this, the workspace's size might not fit 63 bits.
  - where: T <= 1 << 26, B <= 1 << 26, NQ + NK + NV <= 1 << 29
routes:
  - {kernel: gdn_record_decode}
  - before:
      - {call: mul_mat.yaml, as: {w: qk, W: W1, N: NQ + NK, y: first_products}}
      - {call: mul_mat.yaml, as: {w: value_z, W: W2, N: NV + NZ, y: second_products}}
    kernel: gdn_convolve
