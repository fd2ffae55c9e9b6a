# y = x / max(length of x, epsilon), row by row.
version: 1
op: l2_norm
sources: [other_norms.tn]
batch: [x, y]
routes:
  - {kernel: shorten_rows}
