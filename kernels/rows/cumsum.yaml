# y[r, k] = x[r, 0] + ... + x[r, k].
version: 1
op: cumsum
sources: [sums.tn]
batch: [x, y]
routes:
  - {kernel: accumulate_rows}
