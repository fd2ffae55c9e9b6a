# y = rms_norm(x) * silu(gates), row by row.
version: 1
op: gated_rms_norm
sources: [norms.tn]
batch: [x, gates, y]
routes:
  - {kernel: norm_and_gate_rows}
