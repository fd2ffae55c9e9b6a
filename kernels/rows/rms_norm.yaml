# y = x / sqrt(mean(x * x) + epsilon) * weights, row by row.
version: 1
op: rms_norm
sources: [norms.tn]
batch: [x, y]
admits:
  - where: C == K || C == 0
routes:
  - {kernel: norm_rows}
