# y = softmax(x * factor + mask), row by row.
version: 1
op: soft_max
sources: [sums.tn]
batch: [x, mask, y]
admits:
  - where: P >= R || P == 0
routes:
  - {kernel: soft_max_rows}
