# RWKV-7's time mixing.
version: 1
op: rwkv7
sources: [rwkv7.tn]
routes:
  - {kernel: step_rwkv7}
