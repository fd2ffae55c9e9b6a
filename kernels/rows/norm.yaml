# y = (x - mean) / sqrt(variance + epsilon) * weights + biases, row by row.
version: 1
op: norm
sources: [other_norms.tn]
batch: [x, y]
routes:
  - {kernel: centre_rows}
