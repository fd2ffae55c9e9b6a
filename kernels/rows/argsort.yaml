# y[r] = the indices of x[r], in the order of their values.
version: 1
op: argsort
sources: [sort.tn]
batch: [x, y]
admits:
  - where: range(descending, 0, 1), K <= 1024
routes:
  - {kernel: sort_rows}
