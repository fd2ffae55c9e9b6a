# y[r, 0] = the sum of x[r].
version: 1
op: sum_rows
sources: [sums.tn]
batch: [x, y]
admits:
  - where: K >= 0
routes:
  - {kernel: total_rows}
