# Gated linear attention, and RWKV-6's time mixing.
version: 1
op: linear_attention
sources: [linear_attention.tn]
routes:
  - {kernel: step_linear_attention}
